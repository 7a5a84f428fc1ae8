"""Whether one set of measurements is larger than another."""

from collections.abc import Sequence
from math import comb
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

LEAST_CHANGE = 1.1
"""A smaller ratio is no finding, however sure it is."""
FALSE_ALARMS = 0.05
"""At most so often may noise alone pass the test, over all the tests of one comparison."""


class Change(NamedTuple):
    ratio: float
    verdict: Literal["worse", "better", "same", "inconclusive"]


def change(base: Sequence[float], new: Sequence[float], tests: int) -> Change:
    """A verdict takes both size and significance. Too few repeats, or a large change that is not sure, give none."""
    ratio, level = median(new) / max(median(base), 1e-9), FALSE_ALARMS / tests
    if 1 / comb(len(base) + len(new), len(new)) > level:
        return Change(ratio, "inconclusive")
    if ratio > LEAST_CHANGE:
        return Change(ratio, "worse" if chance_of(new, base) <= level else "inconclusive")
    if ratio < 1 / LEAST_CHANGE:
        return Change(ratio, "better" if chance_of(base, new) <= level else "inconclusive")
    return Change(ratio, "same")


def chance_of(larger: Sequence[float], smaller: Sequence[float]) -> float:
    """Mann and Whitney's exact test, one-sided: that a random order would have as few pairs the wrong way round."""
    wrong = sum(one <= other for one in larger for other in smaller)
    # The orders with k such pairs are the partitions of k that fit in a box: a Gaussian binomial's coefficients.
    orders = np.array([1] + [0] * wrong, object)
    for part in range(1, len(larger) + 1):
        orders[part + len(smaller) :] -= orders[: max(len(orders) - part - len(smaller), 0)].copy()
        for total in range(part, len(orders)):
            orders[total] += orders[total - part]
    return int(orders.sum()) / comb(len(larger) + len(smaller), len(larger))
