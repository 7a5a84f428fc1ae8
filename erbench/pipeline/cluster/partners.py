"""The thresholds of a link, from the null distribution that a record's other candidates show. See docs/dedupe.md."""

from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Scores, Similarities
from erbench.entities.components import Components
from erbench.pipeline.cluster.thresholds import MORE_ALIKE_THAN_NOT, greedy_matching
from erbench.pipeline.pairs import Pairs

MANY_REPEATS = 0.2
"""With more second partners than this for each first, a source is not nearly duplicate-free."""


class GreedyMatchings(NamedTuple):
    """The sorted scores of successive greedy one-to-one matchings.

    Each excludes the pairs of those before, so the second estimates the scores of non-matches.
    """

    first: Similarities
    second: Similarities
    third: Similarities = np.empty(0, np.float32)

    @classmethod
    def of(cls, masks: Counts, pairs: Pairs, scores: Similarities, count: int = 3) -> "GreedyMatchings":
        """Run `count` greedy matchings, two or three, over the scored pairs."""
        rounds, rest = [], scores.copy()
        for _ in range(count):
            rows = greedy_matching(masks, pairs, rest)
            rounds.append(np.sort(scores[rows]))
            rest[rows] = -np.inf
        return cls(*rounds)

    def fewest_partners(self, evenness: float) -> float:
        """A lower bound on the share of true matches in the first matching.

        Any matching leads the next, so the first must lead by more than the second does. `evenness` is the short list's
        length over the long's.
        """
        null_share = 0.65 + 0.3 * np.sqrt(evenness)  # a test holds this below what random scores give
        at_most = (np.sqrt(_as_low(self.first, self.second)) + 1.5) ** 2  # three deviations up
        return float(1 - at_most / (null_share * _as_low(self.second, self.third)))

    def above_null(self) -> float:
        """The second matching's top cosine, if a fifth of the first or a group that stands clear lies above. Else 1."""
        top = max(float(np.quantile(self.second, 0.99)), MORE_ALIKE_THAN_NOT) if len(self.second) else 1
        above, just_below = (self.first >= top).sum(), ((self.first < top) & (self.first >= top - 0.1)).sum()
        return top if above > min(len(self.first) / 5, 2 * (just_below + 1)) else 1

    @property
    def threshold(self) -> float:
        """The score with the fewest expected errors."""
        share = min(_as_low(self.first, self.second) / _as_low(self.second, self.second), 1)  # Storey's estimate
        null_count = share * (len(self.second) - np.searchsorted(self.second, self.first))
        return (
            float(self.first[(np.arange(len(self.first), 0, -1) - 2 * null_count).argmax()]) if len(self.first) else 0.0
        )


def _as_low(scores: Similarities, of_next_round: Similarities) -> int:
    """One more than the scores that are as low as the next round's lowest quarter."""
    return int((scores <= of_next_round[len(of_next_round) // 4]).sum()) + 1 if len(of_next_round) else 1


def lowered_threshold(usual: float, masks: Counts, pairs: Pairs, scores: Similarities) -> float:
    """The score with the fewest expected errors in a link, if it beats `usual` beyond doubt.

    Going down the scores, a linked record meets its runner-up at the rate at which a free one meets a partner by
    chance. So a runner-up stands for as many of those as there are free records for each that waits for a runner-up.
    Unlike `GreedyMatchings`, this holds where few records have a partner. But it takes a second partner for chance.
    The gain must be one standard deviation where it only adds to known links, and three where none were known.
    """
    linked_at, runner_up_at = _links_and_runners_up(masks, pairs, scores)
    levels = np.append(usual, np.unique(linked_at[(linked_at > -np.inf) & (linked_at < usual)])[::-1])
    gains, variances = np.zeros((2, len(levels)))
    for mask in np.unique(masks):
        links, runners_up = np.sort(linked_at[masks == mask]), np.sort(runner_up_at[masks == mask])
        gain, variance = _gains(levels, links, runners_up[runners_up < usual])
        say = np.mean(links > -np.inf)  # a short list shows the same links as a long one, with less noise
        gains, variances = gains + say * gain, variances + say**2 * variance
    linked = len(masks) - np.searchsorted(np.sort(linked_at), levels)
    gains -= np.sqrt(variances) * (3 - 2 * linked[0] / np.maximum(linked, 1))
    return float(levels[gains.argmax()]) if gains.max() > 0 else usual


def second_partners(firsts: int, logits: Similarities) -> float:
    """The logit that a second partner needs, given those of all that could be one: the fewer pass, the higher."""
    counts = np.arange(1, min(len(logits), int(MANY_REPEATS * firsts)) + 1)
    needed = np.log(firsts / counts / 2)
    return float(needed[-np.sort(-logits)[: len(counts)] >= needed].min(initial=np.log(firsts + 1)))


def _links_and_runners_up(masks: Counts, pairs: Pairs, scores: Similarities) -> tuple[Scores, Scores]:
    """For each record, the score of its link, and the next at which it could have had a free record."""
    rows, (linked_at, runner_up_at) = (greedy_matching(masks, pairs, scores), np.full((2, len(masks)), -np.inf))
    links, clusters = pairs.take(rows), Components(len(masks))
    for records in links:
        np.maximum.at(linked_at, records, scores[rows].astype(np.float64))
    clusters.join(*links)
    roots = clusters.labels()
    is_apart = roots[pairs.ones] != roots[pairs.others]
    for records, others in (pairs, pairs[::-1]):
        is_open = is_apart & (linked_at[others] <= scores)
        np.maximum.at(runner_up_at, records[is_open], scores[is_open].astype(np.float64))
    return linked_at, runner_up_at


def _gains(levels: Scores, links: Scores, runners_up: Scores) -> tuple[Scores, Scores]:
    """Right links less wrong ones from the first level down to each, and its variance, by a source's sorted scores."""
    free, passed = np.searchsorted(links, runners_up), np.searchsorted(runners_up, levels)
    stands_for = free / np.maximum(np.searchsorted(runners_up, runners_up, "right") - free, 1)
    still_free = np.searchsorted(links, levels)
    more, next_stands_for = still_free[0] - still_free, still_free / np.maximum(passed - still_free, 1)
    # The next runner-up may lie just below, so it adds to the doubt.
    variance = 2 * more + 4 * (_sums_from(passed, stands_for**2) + next_stands_for**2)
    return more - 2 * _sums_from(passed, stands_for), variance


def _sums_from(starts: Counts, values: Scores) -> Scores:
    return np.append(values[::-1].cumsum()[::-1], 0)[starts]
