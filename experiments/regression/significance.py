"""Whether one set of measurements is larger than another."""

from collections.abc import Sequence
from math import comb
from statistics import median
from typing import Literal, NamedTuple

LEAST_CHANGE = 1.1
"""A smaller ratio is no finding, however sure it is."""
FALSE_ALARMS = 0.05
"""At most so often may noise alone pass the test, over all the tests of one comparison."""


class Change(NamedTuple):
    """The new median over the old one, and what that shows."""

    ratio: float
    verdict: Literal["worse", "better", "same", "inconclusive"]


def change(base: Sequence[float], new: Sequence[float], tests: int) -> Change:
    """Judge new measurements against their base, as one of so many `tests` in a comparison.

    A verdict takes both size and significance. Too few repeats, or a large change that is not sure, give none.
    """
    ratio, level = median(new) / max(median(base), 1e-9), FALSE_ALARMS / tests
    if 1 / comb(len(base) + len(new), len(new)) > level:
        return Change(ratio, "inconclusive")
    if ratio > LEAST_CHANGE:
        return Change(ratio, "worse" if p_value(new, base) <= level else "inconclusive")
    if ratio < 1 / LEAST_CHANGE:
        return Change(ratio, "better" if p_value(base, new) <= level else "inconclusive")
    return Change(ratio, "same")


def p_value(larger: Sequence[float], smaller: Sequence[float]) -> float:
    """The p-value of Mann and Whitney's exact one-sided test that the first sample tends to be the larger.

    SciPy's exact distribution assumes no ties, and peaks of memory often tie. So each tie between the samples is
    first broken against the hypothesis, which can only make a verdict less sure.
    """
    from scipy.stats import mannwhitneyu, rankdata  # which takes a while, and only timed comparisons need

    ranks = rankdata([*larger, *smaller], method="ordinal")
    return float(mannwhitneyu(ranks[: len(larger)], ranks[len(larger) :], alternative="greater", method="exact").pvalue)
