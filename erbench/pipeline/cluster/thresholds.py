"""Where matches end and mere neighbours begin, from the scores alone. docs/dedupe.md gives the reasoning."""

from typing import Any

import numpy as np

from erbench.core.kernels import Counts, Flags, Similarities
from erbench.pipeline.cluster.linkage import ConstrainedUnionFind, join_best_first
from erbench.pipeline.pairs import Pairs

ONLY_COPIES = 0.97
"""The cosine to ask for where nothing shows a population of duplicates."""
MORE_ALIKE_THAN_NOT = 0.5
_SURE = 30


def probability(logits: Any) -> Any:
    """The probability that each logit stands for. Logits are clipped, so it is never quite 0 or 1."""
    return 1 / (1 + np.exp(-np.clip(logits, -_SURE, _SURE), dtype=np.float64))


def log_odds(p: float) -> float:
    """The logit of the probability `p`, which is infinite for 1."""
    return np.inf if p >= 1 else float(np.log(p / (1 - p)))


def rounded_probability(logit: float) -> float:
    """A logit as a probability that is short enough to write in a pipeline file."""
    p = float(probability(np.clip(logit, -13, 13)))
    return round(p, 2 - int(np.log10(min(p, 1 - p))))


def greedy_matching(masks: Counts, pairs: Pairs, scores: Similarities) -> Counts:
    """The positions of the pairs that a best-first closure takes with no threshold.

    Between two duplicate-free sources they are a one-to-one matching, and with none a maximum spanning forest.
    """
    return np.flatnonzero(
        join_best_first(ConstrainedUnionFind.of(masks, Pairs.distinct()), pairs, scores, -1e6, np.inf) >= 0
    )


def valley(cosines: Similarities) -> float:
    """The cosine that parts duplicates from the nearest neighbours of records that have none.

    The count of such neighbours falls as the cosine rises. Its fall from 0.4 to 0.6 is extended to 1. If the pairs
    up there are more than twice what that predicts, the threshold is the thinnest place below them. If the count
    clearly rises again from 0.5, that is the place.
    """
    counts = np.histogram(cosines, 100, (0, 1 + 1e-6))[0]
    tenths = counts.reshape(10, 10).sum(axis=1)
    lower, upper, peak = tenths[4], tenths[5], min(tenths[:4].max(), tenths[5:7].max())
    if peak - lower > 2 * np.sqrt(peak + lower):  # a mere flat stretch is no sign: catalogues have one
        return MORE_ALIKE_THAN_NOT
    fall = min((upper + 1) / (lower + 3), 0.999)
    predicted = upper * (fall ** (np.arange(10, 50) / 10) - fall**5) / (1 - fall)
    surplus = counts[::-1].cumsum()[::-1][60:] - 2 * predicted - np.sqrt(predicted)
    if surplus.max() <= 0:
        return ONLY_COPIES
    bell = np.exp(-0.5 * (np.arange(-16, 17) / 4) ** 2)
    smooth = np.convolve(np.pad(counts, 16, "symmetric"), bell, "valid")
    return round(MORE_ALIKE_THAN_NOT + int(smooth[50 : 61 + surplus.argmax()].argmin()) / 100, 2)


def threshold_by_labels(usual: float, logits: Similarities, is_match: Flags) -> float:
    """The logit that parts these labelled pairs best. Each mistake that it saves may move it by 2 from `usual`."""
    tried, mistakes = usual + np.linspace(-10, 10, 201), np.zeros(201)
    for sign, own in ((1, logits[is_match]), (-1, logits[~is_match])):
        values, counts = np.unique(own.round(2), return_counts=True)  # a gold file may label millions
        mistakes += probability(2 * sign * (tried[:, None] - values)) @ counts
    return float(tried[(mistakes + np.abs(tried - usual) / 2).argmin()])
