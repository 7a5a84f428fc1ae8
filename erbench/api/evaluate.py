"""`evaluate`: a result against gold."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from erbench.errors import InputError
from erbench.metrics import Scores, score
from erbench.metrics.gold import number_texts, read_gold
from erbench.metrics.result_ids import ResultIds
from erbench.tables import ReadOptions, TableLike, open_input


@dataclass(frozen=True)
class Evaluation:
    """A result's scores against gold, with how the gold was read and the ids that only one side has."""

    scores: Scores
    records: int
    """The number of distinct ids on both sides together."""
    gold_reading: str
    gold_is_pairs: bool
    only_in_result: pl.Series
    """Ids that gold does not name. They are scored as having no duplicate, which is what pairs mean by that."""
    only_in_gold: pl.Series
    """Ids that the result lacks. They are scored as left alone, so their pairs count as missed."""


def evaluate(
    result: TableLike,
    gold: TableLike,
    *,
    id_column: str | None = None,
    cluster_column: str | None = None,
    pairs: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Evaluation:
    """Score a result against gold, by pairwise, B-cubed and exact-cluster precision and recall.

    Pairs are closed transitively, so self-pairs, mirrored pairs and repeats add nothing. The keywords describe the
    gold, and are needed only where it is ambiguous.

    - `result`: what `resolve` or `dedupe` returned, or a path or a table with the columns `id` and `entity`, and
      `source` if it came from several inputs.
    - `gold`: a path or a table that holds pairs of ids, or ids with a column of clusters.
    - `id_column`, `cluster_column`: the names of those columns in the gold.
    - `pairs`: read the gold as pairs.
    - `encoding`, `sheet`: of a text file and of a workbook, where the one that is detected is wrong.

    >>> found = pl.DataFrame({"id": ["a", "b", "c"], "entity": ["a", "a", "c"]})
    >>> evaluate(found, pl.DataFrame({"id1": ["a", "b"], "id2": ["b", "c"]})).scores.pairwise
    Score(precision=1.0, recall=0.3333333333333333, f1=0.5)
    """
    if pairs and cluster_column is not None:
        raise InputError("Gold is either pairs or clusters. Give --pairs or --cluster, not both.")
    result_ids = ResultIds(open_input(result, lambda _: ("id", "entity", "source"), ReadOptions()))
    named = [name for name in (id_column, cluster_column) if name]
    gold_input = open_input(gold, lambda _: named, ReadOptions(encoding, sheet))
    truth = read_gold(gold_input, result_ids, id_column, cluster_column, pairs)

    found = pl.DataFrame({"record": result_ids.records, "found": number_texts(result_ids.entities)})
    true = pl.DataFrame({"record": truth.records, "true": truth.clusters})
    both = found.join(true, "record", how="full", coalesce=True, maintain_order="left_right")
    if len(found) and len(true) and len(both) == len(found) + len(true):
        raise InputError(
            f"{gold_input.tables[0].label}: none of its ids, such as {truth.records[0]!r}, is in the result, "
            f"which has ids such as {result_ids.records[0]!r}. Check the files, or name gold's id column with --id."
        )

    def labels(side: str) -> np.ndarray:
        """A record that this side lacks stands alone."""
        alone = pl.int_range(pl.len()) + pl.col(side).max().fill_null(0) + 1
        return both.select(pl.col(side).fill_null(alone)).to_series().to_numpy()

    def lacking(side: str) -> pl.Series:
        return both.filter(pl.col(side).is_null())["record"]

    scores = score(labels("found"), labels("true"))
    return Evaluation(scores, len(both), truth.reading, truth.is_pairs, lacking("true"), lacking("found"))
