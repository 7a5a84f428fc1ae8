"""`evaluate`: a result against gold, and against another result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from erbench.errors import InputError
from erbench.metrics import Scores, disagreements
from erbench.metrics.gold import Gold, distinct_pairs, number_texts, read_gold
from erbench.metrics.intervals import ScoreIntervals, gain_intervals, intervals_of
from erbench.metrics.overlapping import are_together, score_overlapping
from erbench.metrics.result_ids import NAME_THE_SOURCES, ResultIds
from erbench.metrics.scores import overlaps_of, score_pairs, scores_of
from erbench.tables import ReadOptions, TableLike, open_input


@dataclass(frozen=True)
class OtherResult:
    """How the result that was given as `against` does on the same gold."""

    scores: Scores
    gain: ScoreIntervals
    """95% intervals of the first result's scores less these. One that excludes 0 is no accident of the sample."""
    lacking: pl.Series
    """Ids that the first result has and this one does not. They are scored as left alone."""
    extra: pl.Series
    """Ids that this result has and the first does not. They are scored as left alone there."""


@dataclass(frozen=True)
class Evaluation:
    """A result's scores against gold, with how the gold was read, the ids that only one side has, and the errors."""

    scores: Scores
    records: int
    """The number of distinct ids on all sides together."""
    gold_reading: str
    gold_is_pairs: bool
    only_in_result: pl.Series
    """Ids that gold does not name. They are scored as having no duplicate, which is what pairs mean by that."""
    only_in_gold: pl.Series
    """Ids that the result lacks. They are scored as left alone, so their pairs count as missed."""
    has_gold: bool
    """False if the other result stands in for the gold."""
    against: OtherResult | None
    """None unless there are both gold and another result."""
    _partitions: pl.DataFrame = field(repr=False)
    """The `id` and the `found`, `true` and any `other` cluster of each record, or of each end of a listed pair."""
    _overlaps: pl.DataFrame = field(repr=False)
    """The contingency table of `found` and `true`."""
    overlapping: int = 0
    """The number of records that are in several entities, in the result or in the gold."""
    listed: int | None = None
    """The number of pairs that were scored, if those were only the ones that the gold lists."""

    @property
    def has_other(self) -> bool:
        """Whether another result was given, so that there are `differences`."""
        return "other" in self._partitions.columns

    @property
    def table(self) -> pl.DataFrame:
        """What was scored: each record's `id`, and as numbers its `entity` and its true `cluster`."""
        return self._partitions.select("id", entity="found", cluster="true")

    @cached_property
    def intervals(self) -> ScoreIntervals | None:
        """95% bootstrap intervals of the scores, over entities. Listed pairs and overlapping entities have none."""
        return None if self.listed or self.overlapping else intervals_of(self._overlaps)

    def false_merges(self, most: int | None = None) -> pl.DataFrame:
        """The result's entities that mix true ones: all, or the `most` that hold the most false pairs.

        The columns are `records`, `wrong_pairs`, and `parts`, which has a list of ids for each true entity in it.
        """
        return self._mixed("found", most)

    def false_splits(self, most: int | None = None) -> pl.DataFrame:
        """The true entities that the result divides: all, or the `most` that lose the most pairs.

        The columns are `records`, `wrong_pairs`, and `parts`, which has a list of ids for each piece.
        """
        return self._mixed("true", most)

    def _mixed(self, whole: str, most: int | None) -> pl.DataFrame:
        if self.overlapping:
            raise InputError("These entities overlap, and false merges and splits are those of partitions.")
        return disagreements.mixed_clusters(self._partitions, self._overlaps, whole, most)

    def differences(self, most: int | None = None) -> pl.DataFrame:
        """The sets of records that the two results divide in different ways: all, or the `most` with the most pairs.

        The columns are `records`, `pairs_only_here`, `pairs_only_there`, and each result's entities as lists of ids,
        `here` and `there`. With gold, `gain` is how many more of those pairs are right here than there.
        """
        if not self.has_other:
            raise InputError("There is no other result to differ from. Give one to `evaluate` as `against`.")
        return disagreements.differences(self._partitions, "true" if self.has_gold else None, most)


def evaluate(
    result: TableLike,
    gold: TableLike | None = None,
    *,
    against: TableLike | None = None,
    listed: bool = False,
    id_column: str | None = None,
    cluster_column: str | None = None,
    pairs: bool = False,
    sources: Sequence[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Evaluation:
    """Score a result against gold, by pairwise, B-cubed and exact-cluster precision and recall.

    Pairs are closed transitively, so self-pairs, mirrored pairs and repeats add nothing. Entities may overlap. The
    keywords after `listed` describe the gold, and are needed only where it is ambiguous.

    - `result`: what `resolve` or `dedupe` returned, or a path or a table with the columns `id` and `entity`, and
      `source` if it came from several inputs.
    - `gold`: a path or a table that holds pairs of ids, or ids with a column of clusters.
    - `against`: another result for the same records, to compare with. With no gold, it stands in for that.
    - `listed`: score only the pairs that the gold lists, each by its verdict, as papers on supervised matching do.
    - `id_column`, `cluster_column`: the names of those columns in the gold.
    - `pairs`: read the gold as pairs.
    - `sources`: the sources of each gold pair's first and second id.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.

    >>> found = pl.DataFrame({"id": ["a", "b", "c"], "entity": ["a", "a", "c"]})
    >>> evaluation = evaluate(found, pl.DataFrame({"id1": ["a", "b"], "id2": ["b", "c"]}))
    >>> evaluation.scores.pairwise
    Score(precision=1.0, recall=0.3333333333333333, f1=0.5)
    >>> evaluation.false_splits().rows()
    [(3, 2, [['a', 'b'], ['c']])]
    """
    if gold is None and against is None:
        raise InputError("There is nothing to evaluate by.", "Give --gold, or another result with --against.")
    if gold is None and (id_column or cluster_column or pairs or sources or encoding or sheet):
        raise InputError("--id, --cluster, --pairs, --sources, --encoding and --sheet describe the gold. Give --gold.")
    if listed and against is not None:
        raise InputError("--against compares whole results, and --listed scores only some pairs. Drop one of them.")
    result_ids = ResultIds(result, NAME_THE_SOURCES)
    sides = pl.DataFrame({"id": result_ids.records, "found": number_texts(result_ids.entities)})
    reading, is_pairs, overlaps = "none, so the other result stands in for it", False, result_ids.overlaps
    if against is not None:
        other_ids = ResultIds(against, NAME_THE_SOURCES)
        other = pl.DataFrame({"id": other_ids.records, "other": number_texts(other_ids.entities)})
        overlaps |= other_ids.overlaps
        sides = _joined(sides, other, other_ids.label, "Check that both are results for the same files.", overlaps)
    if gold is None:
        sides = sides.with_columns(true="other")
    else:
        named = [name for name in (id_column, cluster_column) if name]
        gold_input = open_input(gold, lambda _: named, ReadOptions(encoding, sheet))
        truth = read_gold(gold_input, result_ids, id_column, cluster_column, pairs, sources, may_overlap=True)
        label, advice = gold_input.tables[0].label, "Check the files, or name gold's id column with --id."
        if listed:
            return _on_listed_pairs(sides, truth, label)
        reading, is_pairs, overlaps = truth.reading, truth.is_pairs, overlaps or truth.overlaps
        sides = _joined(sides, pl.DataFrame({"id": truth.records, "true": truth.clusters}), label, advice, overlaps)
    if overlaps and against is not None:
        raise InputError("Some records are in several entities, and --against compares partitions. Give only --gold.")

    def only(side: str, lacking: str) -> pl.Series:
        return sides.filter(pl.col(side).is_not_null(), pl.col(lacking).is_null())["id"].unique(maintain_order=True)

    # A record that a side lacks stands alone there.
    record = pl.lit(number_texts(sides["id"])) if overlaps else pl.int_range(pl.len())
    partitions = sides.with_columns(
        pl.col(side).fill_null(record + pl.col(side).max().fill_null(0) + 1) for side in sides.columns[1:]
    )
    lacking = only("found", "true"), only("true", "found")
    clusters = {side: partitions[side].to_numpy() for side in sides.columns[1:]}
    table = overlaps_of(clusters["found"], clusters["true"])
    if overlaps:
        rows = sides["id"].unique_counts()
        scores, several = score_overlapping(partitions), int((rows > 1).sum())
        return Evaluation(scores, len(rows), reading, is_pairs, *lacking, True, None, partitions, table, several)
    rival = None
    if gold is not None and against is not None:
        other = overlaps_of(clusters["other"], clusters["true"])
        gain = gain_intervals(table, other)
        rival = OtherResult(scores_of(other), gain, only("found", "other"), only("other", "found"))
    has_gold = gold is not None
    return Evaluation(scores_of(table), len(sides), reading, is_pairs, *lacking, has_gold, rival, partitions, table)


def _on_listed_pairs(result: pl.DataFrame, gold: Gold, label: str) -> Evaluation:
    if gold.labelled is None or (pairs := distinct_pairs(gold.labelled)).is_empty():
        advice = "Give it the columns id1, id2 and match, with 1 for a match and 0 for none."
        raise InputError("--listed needs pairs with verdicts, and this gold has none.", advice, path=label)
    is_found, numbers = are_together(pairs, result), pl.int_range(len(pairs), eager=True)
    # For the lists of errors, each pair is a partition of its own two ends.
    ones = pl.DataFrame({"id": pairs["id1"], "found": 2 * numbers, "true": 2 * numbers})
    others = ones.with_columns(id=pairs["id2"], found=ones["found"] + ~is_found, true=ones["true"] + ~pairs["match"])
    ends = pl.concat([ones, others])
    records, named = (side.select("id").unique(maintain_order=True) for side in (result, ends))
    both = _joined(records, named, label, "Check the files.", overlaps=True)
    unlisted, absent = (both.join(side, "id", "anti", maintain_order="left")["id"] for side in (named, records))
    scores, table = score_pairs(is_found, pairs["match"]), overlaps_of(*ends.select("found", "true").to_numpy().T)
    return Evaluation(
        scores, len(both), gold.reading, True, unlisted, absent, True, None, ends, table, listed=len(pairs)
    )


def _joined(sides: pl.DataFrame, new: pl.DataFrame, label: str, advice: str, overlaps: bool) -> pl.DataFrame:
    """The records of both. Sharing none is a mistake, such as the wrong file or column."""
    if overlaps:
        both = sides.join(new, "id", how="full", coalesce=True, maintain_order="left_right")
    elif sides["id"].equals(new["id"]):
        both = sides.hstack(new.drop("id"))
    else:  # the same join, several times as fast where no id stands twice on a side
        partners = number_texts(pl.concat([new["id"], sides["id"]]))[len(new) :]
        is_shared = np.bincount(partners, minlength=len(new))[: len(new)] > 0
        clusters = new.to_series(1).gather(pl.Series(partners).set(pl.Series(partners >= len(new)), None))
        both = pl.concat([sides.with_columns(clusters), new.filter(~is_shared)], how="diagonal")
    if len(sides) and len(new) and len(both) == len(sides) + len(new) and sides.join(new, "id", "semi").is_empty():
        raise InputError(
            f"none of its ids, such as {new['id'][0]!r}, is in the result, which has ids such as {sides['id'][0]!r}.",
            advice,
            path=label,
        )
    return both
