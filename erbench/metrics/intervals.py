"""Bootstrap confidence intervals of scores, by resampling entities.

Pairs are not independent: one stray record in an entity of ten makes ten false pairs. Nor are two true entities that a
result has merged. So the unit that is drawn is a *group*: a true entity, with all that a result ties to it. Every score
is a ratio of sums over groups, and a resample has exactly the scores of a data set made of the groups drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.entities.components import components_of
from erbench.metrics.scores import ClusterNumbers, overlaps_of

RESAMPLES = 1000
"""With so many, another seed moves an end by about a fiftieth of the interval's width."""
_TAIL = 0.025
_ONE = 1 << 24
"""Fractions are summed as whole multiples of 1 / this, so that the order of the records changes no sum."""
_RATIOS = (
    ("right pairs", "found pairs", "right pairs", "true pairs"),
    ("purity", "records", "coverage", "records"),
    ("exact", "found", "exact", "true"),
)
"""For each measure, the tallies that are the numerator and denominator of its precision, and those of its recall."""


class Interval(NamedTuple):
    """The ends of a 95% confidence interval."""

    low: float
    high: float


@dataclass(frozen=True)
class ScoreInterval:
    """An interval for each part of a `Score`."""

    precision: Interval
    recall: Interval
    f1: Interval


@dataclass(frozen=True)
class ScoreIntervals:
    """The intervals of each of the three measures in `Scores`."""

    pairwise: ScoreInterval
    b_cubed: ScoreInterval
    exact_cluster: ScoreInterval


def score_intervals(found: ClusterNumbers, true: ClusterNumbers, seed: int = 0, replicas: int = 1) -> ScoreIntervals:
    """95% percentile intervals of the scores of the partition `found` against `true`.

    Data that is so many `replicas` of one set says no more than that set, so a resample has the size of one replica.

    Intervals depend on the seed, but neither on the order of the records nor on how clusters are numbered. After one
    pass over the records, the cost grows only with the number of groups that differ in shape.

    >>> true = np.arange(2000) // 2
    >>> low, high = score_intervals(np.where(true < 800, true, np.arange(2000)), true).pairwise.recall
    >>> 0.77 < low < 0.8 < high < 0.83
    True
    """
    return intervals_of(overlaps_of(found, true), seed, replicas)


def intervals_of(overlaps: pl.DataFrame, seed: int = 0, replicas: int = 1) -> ScoreIntervals:
    """`score_intervals`, from the table that `overlaps_of` gives."""
    tallies = _group_tallies([overlaps])
    low, high = _ends(_resampled_scores(tallies, seed, replicas)[0])
    # No resample has an error that the data lacks. So no end is surer than Clopper and Pearson's for faultless groups.
    groups = np.array([[(tallies[0][name] > 0).sum() for name in names[1::2]] for names in _RATIOS]).T
    surest = np.where(groups > 0, _TAIL ** (replicas / np.maximum(groups, 1)), 0)
    highest_low, lowest_high = (np.stack(_with_f1(*shares), axis=1) for shares in (surest, 1 - surest))
    return _intervals(np.minimum(low, highest_low), np.maximum(high, lowest_high))


def gain_intervals(found: pl.DataFrame, other: pl.DataFrame, seed: int = 0) -> ScoreIntervals:
    """95% percentile intervals of the scores of `found` less those of `other`.

    Each is the table that `overlaps_of` gives for a result and the same truth. Both are scored on the same resamples,
    so a small gain can be certain although their own intervals overlap.
    """
    ones, others = _resampled_scores(_group_tallies([found, other]), seed)
    return _intervals(*_ends(ones - others))


def _ends(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.percentile(scores, (100 * _TAIL, 100 - 100 * _TAIL), axis=-1))


def _intervals(low: NDArray[np.float64], high: NDArray[np.float64]) -> ScoreIntervals:
    ends = zip(low.tolist(), high.tolist(), strict=True)
    return ScoreIntervals(*(ScoreInterval(*map(Interval, *measure)) for measure in ends))


def _group_tallies(overlaps: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """For each result's overlaps with the truth, the `_tallies` of the groups, which are the same for all results."""
    ties = pl.concat(table.select("true", first=pl.col("true").first().over("found")) for table in overlaps)
    groups = components_of(
        int(ties["true"].to_numpy().max(initial=0)) + 1, *(end.to_numpy(writable=True) for end in ties.cast(pl.Int32))
    )
    return [_tallies(table.with_columns(group=groups[table["true"].to_numpy()])) for table in overlaps]


def _resampled_scores(tallies: Sequence[pl.DataFrame], seed: int, replicas: int = 1) -> NDArray[np.float64]:
    """Indexed by result, by measure, by precision, recall or F1, and by resample."""
    beside = pl.concat([part.select(pl.all().name.suffix(f" {n}")) for n, part in enumerate(tallies)], how="horizontal")

    # Most groups are alike. Drawing how often each shape occurs is the same as drawing groups, and far cheaper.
    shapes = beside.group_by(pl.all()).len().sort(pl.all())
    sums = np.zeros((RESAMPLES, beside.width))
    if len(beside):
        draws = max(len(beside) // replicas, 1)
        drawn = np.random.default_rng(seed).multinomial(draws, shapes["len"].to_numpy() / len(beside), RESAMPLES)
        sums += drawn @ shapes.drop("len").to_numpy().astype(np.float64)
    totals = dict(zip(beside.columns, sums.T, strict=True))
    return np.array(
        [[_scores(*(totals[f"{name} {n}"] for name in names)) for names in _RATIOS] for n in range(len(tallies))]
    )


def _tallies(overlaps: pl.DataFrame) -> pl.DataFrame:
    """What each group adds to the sums of `_RATIOS`, in the order of the groups' numbers. Pairs count twice."""
    shared, in_found, in_true = pl.col("shared"), pl.col("in_found"), pl.col("in_true")
    parts = {
        "right pairs": shared * (shared - 1),
        "found pairs": shared * (in_found - 1),
        "true pairs": shared * (in_true - 1),
        "purity": (shared * shared / in_found * _ONE).round(),
        "coverage": (shared * shared / in_true * _ONE).round(),
        "records": shared * _ONE,
        "exact": (shared == in_found) & (shared == in_true),
        "found": pl.col("found").is_first_distinct(),
        "true": pl.col("true").is_first_distinct(),
    }
    each = overlaps.select("group", **{name: part.cast(pl.Int64) for name, part in parts.items()})
    return each.group_by("group").sum().sort("group").drop("group")


def _scores(*sums: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """`Score.of`, for many resamples at once."""
    return _with_f1(*(np.divide(a, b, out=np.ones_like(a), where=b > 0) for a, b in (sums[:2], sums[2:])))


def _with_f1(precision: NDArray[np.float64], recall: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    both = precision + recall
    return [precision, recall, np.divide(2 * precision * recall, both, out=np.zeros_like(both), where=both > 0)]
