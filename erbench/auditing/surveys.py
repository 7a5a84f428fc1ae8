"""Which pairs an audit asks about, and what the answers say. The same seed and answers give the same questions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from erbench.api.label import Pair
from erbench.auditing.populations import NumberedPairs, RankedPairs
from erbench.auditing.rate_curve import draw_rates
from erbench.core.kernels import Counts, Scores

Verdicts = Mapping[Pair, bool | None]
"""For each pair that was asked about, whether it matches, or None for an unsure answer."""
Leaning = Literal["no", "neither", "yes"]
"""What an unsure answer is taken for."""

_ROUND, _JOINED_IN_A_ROUND = 20, 8
"""The questions that are planned together, and how many of them go to precision. The rest go to recall."""
_FIRST_STRATUM, _LEAST_STRATUM = 1 / 32, 8
"""The size of the first stratum of pairs that are kept apart: as a share of the true pairs, and at least."""
_DRAWS, _DRAWS_TO_PLAN = 4000, 500
_TAIL, _RECALL_TAIL = 0.025, 0.015
"""The share of the draws beyond each end of an interval. Recall's is less, since its model is only roughly right."""
_STRAYS = 0.01
"""The mean share of true pairs, beside one pair, that recall's low end allows for as too unlike for any ranking."""
_PRIORS: dict[Leaning, tuple[float, float]] = {"no": (1e-9, 1), "yes": (1, 1e-9)}
"""The beta priors under which the outer quantiles are Clopper and Pearson's limits."""


class Estimate(NamedTuple):
    """A figure, with the ends of its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Audit:
    """What the answers say of one result's pairwise scores."""

    precision: Estimate
    recall: Estimate
    answers: int
    unsure: int
    """How many of the answers were unsure. Each end of an interval takes them in the way that is worst for it."""


@dataclass(frozen=True)
class AuditOfTwo:
    """What the answers say of the pairs on which two results differ."""

    better: Literal["result", "against"] | None
    """The one with fewer wrong pairs, or None if the interval of `gain` holds 0."""
    confidence: float
    """The probability that `gain` has the sign of its estimate, with every unsure answer taken against that."""
    gain: Estimate
    """How many fewer pairs `result` gets wrong than `against`, counting both false and missed ones."""
    only_in_result: int
    """The number of pairs that only `result` joins."""
    only_in_against: int
    """The number of pairs that only `against` joins."""
    answers: int
    unsure: int


class _Stratum:
    """A range of a population's pairs, with those that have been drawn from it, without replacement."""

    def __init__(self, population: NumberedPairs, start: int, end: int, seed: Sequence[int]) -> None:
        self._population, self._start, self._rng = population, start, np.random.default_rng(seed)
        self._seed, self._swapped = [*seed, 1], dict[int, int]()
        self.size = self.left = end - start
        self.drawn: list[Pair] = []

    def draw(self) -> Pair:
        """One more pair, by a step of a Fisher-Yates shuffle that keeps only the places which it has changed."""
        place, self.left = int(self._rng.integers(self.left)), self.left - 1
        position, self._swapped[place] = self._swapped.get(place, place), self._swapped.get(self.left, self.left)
        one, other = sorted(int(ends[0]) for ends in self._population.at(np.array([self._start + position])))
        self.drawn.append((one, other))
        return one, other

    def tally(self, verdicts: Verdicts, leaning: Leaning) -> tuple[int, int]:
        """The numbers of matches and of answers."""
        answers = [verdicts[pair] for pair in self.drawn if pair in verdicts]
        matches, unsure = answers.count(True), answers.count(None)
        if leaning == "neither":
            return matches, len(answers) - unsure
        return matches + unsure if leaning == "yes" else matches, len(answers)

    def matches(self, verdicts: Verdicts, leaning: Leaning) -> Counts:
        """Draws of the number of matches among all its pairs, from its own answers alone."""
        (matches, asked), (yes, no) = self.tally(verdicts, leaning), _PRIORS[leaning]
        rng = np.random.default_rng(self._seed)
        return matches + rng.binomial(self.size - asked, rng.beta(matches + yes, asked - matches + no, _DRAWS))

    def expected(self, verdicts: Verdicts) -> float:
        """Horvitz and Thompson's estimate of its matches, by the sure answers. With none it is half of its pairs."""
        matches, asked = self.tally(verdicts, "neither")
        return self.size * matches / asked if asked else self.size / 2


class Survey:
    """The audit of one result, by stratified samples of the pairs that it joins and of those that it keeps apart.

    `joined` are the strata of the first. The second are ranked, and are cut where the rank doubles.
    """

    def __init__(self, joined: Sequence[NumberedPairs], apart: RankedPairs, seed: int) -> None:
        self._rng, self._joined = np.random.default_rng(seed), _whole(joined, seed)
        first = max(_LEAST_STRATUM, int(_FIRST_STRATUM * apart.guessed))
        edges = [0, *(edge for n in range(63) if (edge := first << n) < apart.size), apart.size]
        self._apart = [_Stratum(apart, *span, [seed, 2, n]) for n, span in enumerate(pairwise(edges))]
        self._depths = np.array(edges[1:]) / max(apart.records, 1)

    def questions(self, verdicts: Verdicts) -> Iterator[Pair]:
        """Yield pairs until none is left. The caller adds each answer to `verdicts`, which steer the later rounds."""
        while any(stratum.left for stratum in (*self._joined, *self._apart)):
            worth = self._worth_of_an_answer(verdicts)
            pairs = _by_size(self._joined, _JOINED_IN_A_ROUND)
            while len(pairs) < _ROUND and (chances := worth * [stratum.left > 0 for stratum in self._apart]).any():
                pairs.append(self._apart[self._rng.choice(len(chances), p=chances / chances.sum())].draw())
            # The order must not tell what the result says of a pair.
            yield from (pairs[n] for n in self._rng.permutation(len(pairs)))

    def findings(self, verdicts: Verdicts) -> Audit:
        """The precision and the recall, by the answers to the pairs that have been drawn."""
        rng, joined = np.random.default_rng(0), sum(stratum.size for stratum in self._joined)
        right = sum(stratum.expected(verdicts) for stratum in self._joined)
        fewest, most = (sum(stratum.matches(verdicts, leaning) for stratum in self._joined) for leaning in _PRIORS)
        answers = _answers([*self._joined, *self._apart], verdicts)
        missed = fewest_missed = most_missed = self._missed(verdicts, "neither", _DRAWS, rng)[0]
        if None in answers:
            fewest_missed, most_missed = (self._missed(verdicts, leaning, _DRAWS, rng)[0] for leaning in _PRIORS)
        unasked = sum(stratum.size - stratum.tally(verdicts, "yes")[1] for stratum in self._apart)
        strays = rng.poisson(rng.exponential(1 + _STRAYS * (right + missed)))
        most_missed = most_missed + np.minimum(strays, unasked)
        return Audit(
            _estimate(_share(right, joined), _share(fewest, joined), _share(most, joined)),
            _estimate(
                _share(right, right + np.median(missed)),
                _share(fewest, fewest + most_missed),
                _share(most, most + fewest_missed),
                _RECALL_TAIL,
            ),
            len(answers),
            answers.count(None),
        )

    def _missed(
        self, verdicts: Verdicts, leaning: Leaning, draws: int, rng: np.random.Generator
    ) -> tuple[Counts, Scores]:
        """Draws of the number of matches that are kept apart, with each stratum's share of matches in them."""
        matches, asked = np.array([stratum.tally(verdicts, leaning) for stratum in self._apart]).T
        rates = draw_rates(matches, asked, self._depths, draws, rng)
        unasked = np.array([stratum.size for stratum in self._apart]) - asked
        return matches.sum() + rng.binomial(unasked, rates).sum(axis=1), rates

    def _worth_of_an_answer(self, verdicts: Verdicts) -> Scores:
        """For each stratum, how much one more answer would lower the variance of the logarithm of all true pairs."""
        missed, rates = self._missed(verdicts, "neither", _DRAWS_TO_PLAN, self._rng)
        true = np.log1p(missed + sum(stratum.expected(verdicts) for stratum in self._joined))
        covariances, means = (true - true.mean()) @ rates / len(true), rates.mean(axis=0)
        return np.asarray(covariances**2 / (means * (1 - means)) + 1e-30)  # no stratum is ruled out


class SurveyOfTwo:
    """The audit of two results: a simple random sample of the pairs that only the one joins, and of the other's."""

    def __init__(self, only_in_result: NumberedPairs, only_in_against: NumberedPairs, seed: int) -> None:
        self._rng, self._sides = np.random.default_rng(seed), _whole([only_in_result, only_in_against], seed)

    def questions(self, verdicts: Verdicts) -> Iterator[Pair]:
        """Yield pairs until none is left, in an order that does not tell which result joins them."""
        while pairs := _by_size(self._sides, _ROUND):
            yield from (pairs[n] for n in self._rng.permutation(len(pairs)))

    def findings(self, verdicts: Verdicts) -> AuditOfTwo:
        """Which result gets fewer pairs wrong, by the answers to the pairs that have been drawn."""
        first, second = self._sides
        # A pair that only one result joins is that one's gain if it matches, and the other's if not.
        lead = first.size - second.size
        least = 2 * (first.matches(verdicts, "no") - second.matches(verdicts, "yes")) - lead
        most = 2 * (first.matches(verdicts, "yes") - second.matches(verdicts, "no")) - lead
        gain = _estimate(2 * (first.expected(verdicts) - second.expected(verdicts)) - lead, least, most)
        answers = _answers(self._sides, verdicts)
        return AuditOfTwo(
            "result" if gain.low > 0 else "against" if gain.high < 0 else None,
            float(np.mean(least > 0 if gain.estimate > 0 else most < 0)),
            gain,
            first.size,
            second.size,
            len(answers),
            answers.count(None),
        )


def _whole(populations: Sequence[NumberedPairs], seed: int) -> list[_Stratum]:
    return [_Stratum(population, 0, population.size, [seed, 1, n]) for n, population in enumerate(populations)]


def _by_size(strata: Sequence[_Stratum], count: int) -> list[Pair]:
    """Draw up to `count` pairs, from each stratum by its size, but so that a small one gets enough to be judged."""
    pairs, least = list[Pair](), sum(stratum.size for stratum in strata) / 4
    while len(pairs) < count and (unspent := [stratum for stratum in strata if stratum.left]):
        pairs.append(max(unspent, key=lambda stratum: (stratum.size + least) / (len(stratum.drawn) + 0.5)).draw())
    return pairs


def _share(part: ArrayLike, whole: ArrayLike) -> Scores:
    """As in `evaluate`, 0 of 0 is 1."""
    return np.where(np.greater(whole, 0), np.divide(part, np.maximum(whole, 1)), 1)


def _estimate(estimate: SupportsFloat, least: Counts | Scores, most: Counts | Scores, tail: float = _TAIL) -> Estimate:
    """An estimate, with an interval from the draws that lean down and from those that lean up."""
    low, high = np.quantile(least, tail, method="lower"), np.quantile(most, 1 - tail, method="higher")
    middle = float(estimate)
    return Estimate(middle, min(float(low), middle), max(float(high), middle))


def _answers(strata: Sequence[_Stratum], verdicts: Verdicts) -> list[bool | None]:
    return [verdicts[pair] for pair in {pair for stratum in strata for pair in stratum.drawn} if pair in verdicts]
