"""`check`: whether rules keep the promises on which the algorithms rely, tried on a sample of real records."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Prefix

from erbench.core.threads import on_all_cores
from erbench.errors import InputError
from erbench.features import Batch
from erbench.features.laws.contract import check_feature
from erbench.features.laws.icar import check_pair
from erbench.features.laws.verdict import Verdict
from erbench.rules import RulesLike, load_rules
from erbench.source import Data, Source
from erbench.splitting.match_graph import Groups
from erbench.tables import ReadOptions
from erbench.tables.cells import trim

MOST_SAMPLED = 3000
_NEIGHBOURS = 4
_TRIED_FOR_A_RUN = 20


@dataclass(frozen=True)
class CheckReport:
    """What `check` found: a verdict for each feature and law, and the number of records that it sampled from."""

    records: int
    verdicts: list[Verdict]

    @property
    def passed(self) -> bool:
        """Whether no law has a counter-example. A law that applied to no case counts as kept."""
        return not any(verdict.counter_example for verdict in self.verdicts)


def check(
    data: Data,
    rules: RulesLike,
    *,
    sample: int = 300,
    seed: int = 0,
    encoding: str | None = None,
    sheet: str | None = None,
) -> CheckReport:
    """Test each feature for reflexivity, symmetry and indexes that lose no match, or a `pair` for ICAR.

    Each gets its own sample of records. Of the counter-examples in it, the shortest is reported.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `rules`: a rule file's path, or a mapping of the same shape.
    - `sample`: about how many records to draw, up to 3,000. All their pairs are compared.
    - `seed`: another seed draws another sample.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.

    >>> people = pa.table({"id": [1, 2, 3], "mail": ["eva@kiss.example", "bo@kim.example", "EVA@kiss.example"]})
    >>> report = check(people, {"features": {"mail": ["mail"]}})
    >>> report.records, report.passed
    (3, True)
    """
    if not 1 <= sample <= MOST_SAMPLED:
        raise InputError(f"sample: give a number from 1 to {MOST_SAMPLED:,}. All its pairs are compared.")
    source = Source(data, load_rules(rules), ReadOptions(encoding, sheet))
    rule_set, batches = source.counted_rules(), list(source.batches())
    verdicts: list[Verdict] = []
    for feature in rule_set.all_features:
        verdicts += check_feature(feature, [*_sampled(batches, feature.columns, sample, seed), rule_set.no_records()])
    if pair := rule_set.pair:
        drawn = _sampled(batches, pair.columns(), sample, seed)
        ids = [record for batch in drawn for record in batch.ids(rule_set.id, len(source.inputs) > 1).to_pylist()]
        cells = [record for batch in drawn for record in batch.records(pair.columns())]
        verdicts += check_pair(pair, dict(zip(ids, cells, strict=True)))
    return CheckReport(len(source), verdicts)


def _sampled(batches: list[Batch], columns: tuple[str, ...], size: int, seed: int) -> list[Batch]:
    """Records drawn at random from a large file hardly ever match, and would test nothing.

    So they are drawn in runs of close neighbours, in the order of each column read forwards and backwards.
    """
    starts = np.cumsum([0, *map(len, batches)])
    if starts[-1] <= size:
        return batches
    rng, drawn = np.random.default_rng(seed), []
    for column in columns:
        coded = pc.utf8_lower(pa.concat_arrays([trim(batch.texts(column)) for batch in batches])).dictionary_encode()
        for keys, sorted_rows in on_all_cores(partial(_sorted, coded), (False, True)):
            # Neighbours that are equal, for equalities, and neighbours that are only alike, for the measures.
            for rows in (sorted_rows.items, sorted_rows.items[sorted_rows.starts]):
                if len(rows) < 2:
                    continue
                runs = -(-size // (4 * _NEIGHBOURS * len(columns)))
                tried = np.unique(rng.integers(len(rows) - 1, size=_TRIED_FOR_A_RUN * runs))
                pairs = zip(
                    *(keys.take(coded.indices.take(rows[at])).to_pylist() for at in (tried, tried + 1)), strict=True
                )
                unlike = np.array([len(one) + len(other) - 2 * Prefix.similarity(one, other) for one, other in pairs])
                best = tried[np.lexsort((rng.random(len(tried)), unlike))[:runs]]
                drawn += [rows[first : first + _NEIGHBOURS] for first in best]
    rows = np.unique(np.concatenate([np.empty(0, np.int64), *drawn]))
    return [
        batch.take((rows[(start <= rows) & (rows < start + len(batch))] - start).astype(np.int32))
        for start, batch in zip(starts, batches, strict=False)
    ]


def _sorted(coded: pa.DictionaryArray, backwards: bool) -> tuple[pa.Array, Groups]:
    """The distinct texts, read in one direction, and the rows of each in their order. Only those texts are sorted."""
    keys = pc.utf8_reverse(coded.dictionary) if backwards else coded.dictionary
    ranks = pc.rank(keys).take(coded.indices.drop_null()).to_numpy() - 1
    return keys, Groups(ranks.astype(np.int64), np.flatnonzero(np.asarray(coded.is_valid())), len(keys))
