"""`jaccard`: the share of two sets of words or n-grams that they have in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import START, Digests, absorb, finish
from erbench.core.kernels import Flags, Indices, Offsets, Scores, Similarities, allocate, kernel, step
from erbench.features.condition import TOLERANCE
from erbench.features.conditions.measure import Characters, Measure, as_lists, list_buffers
from erbench.features.conditions.token_index import Words, commonest, prefix_keys
from erbench.features.feature import Keys, Plan
from erbench.features.fields import lacking

_SPACE = 32


@dataclass(frozen=True)
class Jaccard(Measure):
    """A value is the sorted digests of its tokens, two words for each."""

    least: float
    gram: int = 0
    """The length of a token, or 0 for words."""

    @property
    def demand(self) -> str:
        return f"{self.subject} sharing {self.least:g} of their {f'{self.gram}-grams' if self.gram else 'words'}"

    def prepared(self, characters: pa.LargeListArray) -> pa.Array:
        return token_lists(characters, self.gram)

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        scores = np.empty(len(ones))
        _score(*list_buffers(values, np.uint64), ones, others, self.least - TOLERANCE, False, scores)
        return scores >= self.least - TOLERANCE

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        return [{"common": [] if sample is None else commonest(_tokens(sample)[1])}]

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        (sizes, tokens), least = _tokens(values), self.least - TOLERANCE
        owners, as_smaller = np.repeat(np.arange(len(sizes)), sizes), sizes * 2 * least / (1 + least)
        return prefix_keys(owners, tokens, plan["common"], as_smaller, np.multiply(sizes, least), lacking(len(sizes)))

    def could_match_by_spaces(self, characters: NDArray[Any], spaces: NDArray[Any]) -> Flags:
        """Only a 1-gram can be all space. It is then one of at least three tokens."""
        return np.asarray((spaces > 0) & (self.gram == 1) & (self.least - TOLERANCE <= 1 / 3))


def token_lists(characters: pa.LargeListArray, gram: int) -> pa.LargeListArray:
    offsets, text = list_buffers(characters)
    bounds, tokens = np.zeros(len(offsets), np.int64), allocate((int(offsets[-1] - offsets[0]), 2), np.uint64)
    _tokenise(offsets, text, gram, bounds, tokens)
    return as_lists(2 * bounds, tokens[: bounds[-1]].ravel())


def similarities(values: pa.Array, ones: Indices, others: Indices, of_smaller: bool = False) -> Similarities:
    """The shared tokens' part of the union, or of the smaller set. NaN where that is empty."""
    scores = np.empty(len(ones))
    _score(*list_buffers(values, np.uint64), ones, others, 0.0, of_smaller, scores)
    return scores.astype(np.float32)


def _tokens(values: pa.LargeListArray) -> tuple[Offsets, Words]:
    """How many each value has, and half of each one's digest."""
    offsets, words = list_buffers(values, np.uint64)
    return np.diff(offsets) // 2, words[offsets[0] : offsets[-1] : 2]


@kernel
def _tokenise(offsets: Offsets, text: Characters, gram: int, bounds: Offsets, out: Digests) -> None:
    for row in range(len(offsets) - 1):
        start, end, first = offsets[row], offsets[row + 1], bounds[row]
        count = first
        while start < end:
            stop, lanes = start, START
            while stop < end and (stop - start < gram if gram else text[stop] != _SPACE):
                lanes = absorb(lanes, np.uint64(text[stop]))
                stop += 1
            out[count, 0], out[count, 1] = finish(lanes, stop - start)
            count += 1
            start = start + 1 if gram and stop < end else stop + 1
        bounds[row + 1] = first + _sort_distinct(out[first:count])


@step
def _sort_distinct(tokens: Digests) -> int:
    """Shell's sort, in place, since most sets are tiny. Returns how many are left."""
    gap = len(tokens)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for moving in range(gap, len(tokens)):
            token, place = (tokens[moving, 0], tokens[moving, 1]), moving
            while place >= gap and (tokens[place - gap, 0], tokens[place - gap, 1]) > token:
                tokens[place, 0], tokens[place, 1] = tokens[place - gap, 0], tokens[place - gap, 1]
                place -= gap
            tokens[place, 0], tokens[place, 1] = token
    count = 0
    for at in range(len(tokens)):
        if count == 0 or (tokens[at, 0], tokens[at, 1]) != (tokens[count - 1, 0], tokens[count - 1, 1]):
            tokens[count, 0], tokens[count, 1] = tokens[at, 0], tokens[at, 1]
            count += 1
    return count


@kernel
def _score(
    offsets: Offsets, words: Words, ones: Indices, others: Indices, least: float, of_smaller: bool, out: Scores
) -> None:
    """A score that is sure to stay below `least` may be given too low."""
    for pair in range(len(out)):
        a, a_end, b, b_end = (
            offsets[ones[pair]],
            offsets[ones[pair] + 1],
            offsets[others[pair]],
            offsets[others[pair] + 1],
        )
        both, smaller, shared = a_end - a + b_end - b, min(a_end - a, b_end - b), 0
        needed = least / (1 + least) * both - 1
        while a < a_end and b < b_end and shared + min(a_end - a, b_end - b) >= needed:
            one, other = (words[a], words[a + 1]), (words[b], words[b + 1])
            shared += 2 * (one == other)
            a += 2 * (one <= other)
            b += 2 * (other <= one)
        out[pair] = shared / (smaller if of_smaller else both - shared)
