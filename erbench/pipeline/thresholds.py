"""Where matches end and mere neighbours begin, from the scores alone. docs/dedupe.md gives the reasoning."""

from typing import Any, NamedTuple

import numpy as np

from erbench.kernels import Counts, Flags, Similarities
from erbench.pipeline.linking import Forest, join_best_first
from erbench.pipeline.stages import Pairs

ONLY_COPIES = 0.97
"""The cosine to ask for where nothing shows a population of duplicates."""
MANY_REPEATS = 0.2
"""With more second partners than this for each first, a source is not nearly duplicate-free."""
_MORE_ALIKE_THAN_NOT = 0.5
_SURE = 30


def probability(odds: Any) -> Any:
    return 1 / (1 + np.exp(-np.clip(odds, -_SURE, _SURE), dtype=np.float64))


def log_odds(chance: float) -> float:
    return np.inf if chance >= 1 else float(np.log(chance / (1 - chance)))


def as_setting(odds: float) -> float:
    """A probability that is short enough to write in a pipeline file."""
    chance = float(probability(np.clip(odds, -13, 13)))
    return round(chance, 2 - int(np.log10(min(chance, 1 - chance))))


def winners(marks: Counts, pairs: Pairs, scores: Similarities) -> Counts:
    """The pairs that a best-first closure takes with no threshold: a spanning forest, or a one-to-one matching."""
    return np.flatnonzero(join_best_first(Forest.of(marks, Pairs.distinct()), pairs, scores, -1e6, np.inf) >= 0)


def valley(cosines: Similarities) -> float:
    """The cosine that parts duplicates from the nearest neighbours of records that have none.

    The count of such neighbours falls as the cosine rises. Its fall from 0.4 to 0.6 is extended to 1. If the pairs
    up there are more than twice what that predicts, the threshold is the thinnest place below them.
    """
    counts = np.histogram(cosines, 100, (0, 1 + 1e-6))[0]
    lower, upper = counts[40:50].sum(), counts[50:60].sum()
    fall = min((upper + 1) / (lower + 3), 0.999)
    predicted = upper * (fall ** (np.arange(10, 50) / 10) - fall**5) / (1 - fall)
    surplus = counts[::-1].cumsum()[::-1][60:] - 2 * predicted - np.sqrt(predicted)
    if surplus.max() <= 0:
        return ONLY_COPIES
    bell = np.exp(-0.5 * (np.arange(-16, 17) / 4) ** 2)
    smooth = np.convolve(np.pad(counts, 16, "symmetric"), bell, "valid")
    return _MORE_ALIKE_THAN_NOT + int(smooth[50 : 61 + surplus.argmax()].argmin()) / 100


def second_partners(firsts: int, odds: Similarities) -> float:
    """The odds that a second partner needs, given those of all that could be one: the fewer pass, the higher."""
    counts = np.arange(1, min(len(odds), int(MANY_REPEATS * firsts)) + 1)
    needed = np.log(firsts / counts / 2)
    return float(needed[-np.sort(-odds)[: len(counts)] >= needed].min(initial=np.log(firsts + 1)))


def by_labels(usual: float, odds: Similarities, is_match: Flags) -> float:
    """The odds that part these labelled pairs best. Each mistake that it saves may move it by 2 from the usual."""
    tried = usual + np.linspace(-10, 10, 201)
    mistakes = probability(2 * (tried[:, None] - odds) * np.where(is_match, 1, -1)).sum(axis=1)
    return float(tried[(mistakes + np.abs(tried - usual) / 2).argmin()])


class Contest(NamedTuple):
    """A link, played twice. The second round has none of the first one's pairs, so it shows what chance gives."""

    first: Similarities
    second: Similarities

    @classmethod
    def of(cls, marks: Counts, pairs: Pairs, scores: Similarities) -> "Contest":
        first, rest = winners(marks, pairs, scores), scores.copy()
        rest[first] = -np.inf
        return cls(np.sort(scores[first]), np.sort(scores[winners(marks, pairs, rest)]))

    @property
    def share_by_chance(self) -> float:
        """Of the first round's pairs. Storey's estimate: those that score as low as the second's lowest quarter."""
        if not len(self.second):
            return 1.0
        low = self.second[len(self.second) // 4]
        return float(min(((self.first <= low).sum() + 1) / ((self.second <= low).sum() + 1), 1))

    @property
    def threshold(self) -> float:
        """The score with the fewest expected errors."""
        by_chance = self.share_by_chance * (len(self.second) - np.searchsorted(self.second, self.first))
        return (
            float(self.first[(np.arange(len(self.first), 0, -1) - 2 * by_chance).argmax()]) if len(self.first) else 0.0
        )
