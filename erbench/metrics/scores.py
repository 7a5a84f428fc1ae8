"""Pairwise, B-cubed and exact-cluster scores, all from the sizes of the overlaps of two partitions."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

ClusterNumbers = NDArray[np.integer]
"""For each record, the number of its cluster. Memory grows with the largest number."""


@dataclass(frozen=True)
class Score:
    """A precision, a recall, and their harmonic mean."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, right_of_found: float, found: int, right_of_true: float, true: int) -> "Score":
        """The score with the precision `right_of_found / found` and the recall `right_of_true / true`.

        Claiming nothing is no false claim, and nothing can be missed where there is nothing, so 0/0 is 1.
        """
        precision = right_of_found / found if found else 1.0
        recall = right_of_true / true if true else 1.0
        return cls(precision, recall, 2 * precision * recall / (precision + recall) if precision + recall else 0.0)


@dataclass(frozen=True)
class Scores:
    """A result's score against the truth by each of three measures, and how many pairs each side puts together."""

    pairwise: Score
    b_cubed: Score | None
    """None if only the listed pairs were scored."""
    exact_cluster: Score | None
    """None if only the listed pairs were scored."""
    found_pairs: int
    true_pairs: int


def score(found: ClusterNumbers, true: ClusterNumbers) -> Scores:
    """Score the partition `found` against `true`. Each gives a cluster number for the same records.

    It takes linear time, since no pair is ever listed.

    >>> score(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])).pairwise
    Score(precision=0.3333333333333333, recall=0.5, f1=0.4)
    """
    return scores_of(overlaps_of(found, true))


def scores_of(overlaps: pl.DataFrame) -> Scores:
    """`score`, from the table that `overlaps_of` gives."""
    shared, in_found, in_true = (overlaps[name].to_numpy() for name in ("shared", "in_found", "in_true"))
    right_pairs, found_pairs, true_pairs = (int(shared @ (sizes - 1)) // 2 for sizes in (shared, in_found, in_true))
    exact, records = int(np.count_nonzero((shared == in_found) & (shared == in_true))), int(shared.sum())
    return Scores(
        Score.of(right_pairs, found_pairs, right_pairs, true_pairs),
        Score.of(float((shared**2 / in_found).sum()), records, float((shared**2 / in_true).sum()), records),
        Score.of(exact, overlaps["found"].n_unique(), exact, overlaps["true"].n_unique()),
        found_pairs,
        true_pairs,
    )


def score_pairs(is_found: pl.Series, is_true: pl.Series) -> Scores:
    """Score some pairs alone, each by whether a result calls it a match and by whether it is one."""
    right, predicted, true = (int(flags.sum()) for flags in (is_found & is_true, is_found, is_true))
    return Scores(Score.of(right, predicted, right, true), None, None, predicted, true)


def overlaps_of(found: ClusterNumbers, true: ClusterNumbers) -> pl.DataFrame:
    """The contingency table of two partitions: a row for each `found` and `true` cluster that have records in common.

    `shared` is the number of those, and `in_found` and `in_true` are the sizes of the two clusters.
    """
    overlaps = pl.DataFrame({"found": found, "true": true}).group_by("found", "true", maintain_order=True).len("shared")
    return overlaps.with_columns(
        pl.col("shared").cast(pl.Int64),
        in_found=np.bincount(found)[overlaps["found"].to_numpy()],
        in_true=np.bincount(true)[overlaps["true"].to_numpy()],
    )


def pairs_among(sizes: ArrayLike) -> int:
    """The number of pairs inside groups of these sizes."""
    counts = np.asarray(sizes, np.int64)
    return int((counts * (counts - 1) // 2).sum())
