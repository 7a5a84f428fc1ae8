"""`model`: two records share one of a saved model's keys, and its probability reaches its threshold."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Flags, Indices, Scores
from erbench.entities.candidates import PAIRS_AT_ONCE, Side
from erbench.features.batch import Batch
from erbench.features.conditions.cell_kinds import CountingKinds, column_label
from erbench.features.conditions.date import Date
from erbench.features.feature import Keys, Plan, Values
from erbench.features.fields import Field, FieldPart
from erbench.model.blocking_keys import KeyMaker
from erbench.model.evidence import Agreement
from erbench.model.levels import LEVEL_NAMES
from erbench.model.logits import log_odds, probability
from erbench.model.matcher import Matcher, in_order, key_digests
from erbench.model.pairs import Pairs
from erbench.model.roles.field_table import FieldTable
from erbench.model.saved_model import SavedModel
from erbench.values.dates import KINDS, Dates, as_iso


@dataclass(frozen=True)
class ModelCondition(CountingKinds):
    """The condition that a saved model takes two records for one entity, at a probability of `least` or more.

    A record's one value is the text of all its fields. Dates are read as under `date`, and nothing else is counted.
    """

    saved: SavedModel
    least: float
    kinds = KINDS
    pair_cost = 20

    @classmethod
    def of(cls, saved: SavedModel, least: float | None, salt: str = "") -> "ModelCondition":
        """The condition on the model's own columns. With no `least`, it has the model's threshold."""
        pool = tuple(Field((FieldPart(column),)) for column in saved.model.columns)
        return cls(pool, saved, least or saved.model.threshold, salt=salt)

    @property
    def matcher(self) -> Matcher:
        """The model, ready to be applied."""
        return self.saved.matcher

    @property
    def demand(self) -> str:
        return f"a key of {self.saved.name} in common, and a probability of {self.least:g}"

    @property
    def needs_totals(self) -> bool:
        return bool(self.saved.model.dates)

    def count(self, batch: Batch) -> Digests:
        return self._dates.count(batch) if self.needs_totals else super().count(batch)

    def reading(self, field: Field, source: str) -> Hashable:
        return field in self._dates.pool and self._dates.reading(field, source)

    def cells(self, batch: Batch, columns: Sequence[str]) -> pl.DataFrame:
        """Some columns of a batch as the model sees them: trimmed, with nulls for missing cells and dates as ISO."""
        if self.saved.markers not in (None, batch.markers):
            present = pa.record_batch({name: batch.texts(name) for name in columns})
            batch = Batch(present, batch.source, self.saved.markers or batch.markers)
        cells = {name: pl.Series(name, batch.texts(name)) for name in columns}
        for field in self._dates.pool:
            convention, label = self._dates.convention(field, batch.source), column_label(field, batch.source)
            days = Dates(batch.texts(field.label), None).days(convention, label)
            cells[field.label] = as_iso(days).fill_null(cells[field.label])
        return pl.DataFrame(cells)

    def values(self, batch: Batch) -> Values:
        matcher = self.matcher
        texts = matcher.texts(self.cells(batch, self.columns))
        rows = np.flatnonzero(matcher.match_themselves(matcher.table(texts), self.least)).astype(np.int32)
        records = matcher.pack(texts).take(rows)
        return Values(rows, digest_texts(records), records)

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        if not len(ones):
            return np.empty(0, np.bool_)
        table, pairs, places = self._distinct(values, ones, others)
        fits = KeyMaker(table).share(self.saved.model.keys, *pairs)
        logits = self.matcher.logits(self.matcher.features(table, pairs.take(fits)))
        fits[fits] = logits >= log_odds(self.least)
        return np.asarray(fits[places])

    def probability(self, values: pa.Array, ones: Indices, others: Indices) -> Scores:
        if not len(ones):
            return np.empty(0)
        table, pairs, places = self._distinct(values, ones, others)
        return np.asarray(probability(self.matcher.logits(self.matcher.features(table, pairs)))[places])

    def reasons(self, values: pa.Array, ones: Indices, others: Indices) -> pl.Series:
        """For each of some pairs, how the fields that both records have agree, each with its match weight."""
        table, pairs, places = self._distinct(values, ones, others)
        agreement = Agreement.of(self.matcher.features(table, pairs))
        names, weights = pl.Series([*LEVEL_NAMES, None, None]), self.matcher.weigher.match_weights(agreement).round(1)
        texts = [
            f"{field.name}: " + names.gather(levels) + " (" + pl.Series(weight + 0.0).cast(pl.String) + ")"
            for field, levels, weight in zip(self.matcher.fields, agreement.levels.T, weights.T, strict=True)
        ]
        return pl.select(pl.concat_str(texts, separator="; ", ignore_nulls=True)).to_series().gather(places)

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        maker = KeyMaker(self.matcher.table(self.matcher.unpack(values)))
        made = [(np.empty(0, np.int32), np.empty(0, np.uint64)), *map(maker.key, self.saved.model.keys)]
        owners, words = map(np.concatenate, zip(*made, strict=True))
        return Keys(owners, key_digests(words), np.full(len(owners), Side.BOTH, np.uint8))

    def describe(self, record: Batch) -> list[str]:
        texts = (record.texts(column)[0].as_py() for column in self.columns)
        return list(filter(None, [", ".join(filter(None, texts))]))

    def plain_test(self, batches: Sequence[Batch]) -> Callable[[int, int], bool]:
        """The oracle weighs every pair by the same scorer, with no index, for a few records at a time."""
        texts = (self.matcher.texts(self.cells(batch, self.columns)) for batch in batches)
        records = pa.concat_arrays([pa.array([], pa.large_string()), *map(self.matcher.pack, texts)])
        fits = self.matcher.match_themselves(self.matcher.table(self.matcher.unpack(records)), self.least)
        height = PAIRS_AT_ONCE // max(len(records), 1) + 1

        @lru_cache(1)
        def matches_from(start: int) -> Flags:
            is_match = fits[start : start + height, None] & fits[: start + height]
            ones, others = np.array(is_match.nonzero(), np.int32)
            is_match[ones, others] = self.holds(records, ones + start, others)
            return is_match

        return lambda one, other: bool(matches_from(one - one % height)[one % height, other])

    @cached_property
    def _dates(self) -> Date:
        """The model's columns of dates. One that leaves the order of day and month open takes it from the others."""
        pool = tuple(field for field in self.pool if field.label in self.saved.model.dates)
        return Date(pool, others=(Date(pool, salt=self.salt, totals=self.totals),), salt=self.salt, totals=self.totals)

    def _distinct(self, values: pa.Array, ones: Indices, others: Indices) -> tuple[FieldTable, Pairs, Indices]:
        """The distinct records among some pairs, the distinct pairs of those, and each pair's place among them."""
        used, ends = np.unique(np.append(ones, others), return_inverse=True)
        records = values.take(used).dictionary_encode()
        keys, places = np.unique(Pairs(*records.indices.to_numpy()[ends].reshape(2, -1)).keys(), return_inverse=True)
        pairs = in_order(Pairs.of_keys(keys), digest_texts(records.dictionary)[:, 0])
        return self.matcher.table(self.matcher.unpack(records.dictionary)), pairs, places.astype(np.int32)
