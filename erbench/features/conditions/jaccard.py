"""`jaccard`: the share of two sets of words or n-grams that they have in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.kernels import (
    Flags,
    Indices,
    Offsets,
    Scores,
    Similarities,
    kernel,
    list_buffers,
)
from erbench.features.condition import TOLERANCE
from erbench.features.conditions.token_index import TokenMeasure, Words, prefix_keys
from erbench.features.feature import Keys, Plan
from erbench.features.fields import lacking
from erbench.values.tokens import token_lists


@dataclass(frozen=True)
class Jaccard(TokenMeasure):
    """The condition that two texts' sets of tokens have a Jaccard similarity of at least `least`.

    A value is the sorted digests of its tokens, as two 64-bit words each.
    """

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

    def tokens(self, values: pa.Array) -> Words:
        return _tokens(values)[1]

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        (sizes, tokens), least = _tokens(values), self.least - TOLERANCE
        owners, as_smaller = np.repeat(np.arange(len(sizes)), sizes), sizes * 2 * least / (1 + least)
        return prefix_keys(owners, tokens, plan["common"], as_smaller, np.multiply(sizes, least), lacking(len(sizes)))

    def could_match_by_spaces(self, characters: NDArray[Any], spaces: NDArray[Any]) -> Flags:
        """Only a 1-gram can be all space. It is then one of at least three tokens."""
        return np.asarray((spaces > 0) & (self.gram == 1) & (self.least - TOLERANCE <= 1 / 3))


def similarities(values: pa.Array, ones: Indices, others: Indices, of_smaller: bool = False) -> Similarities:
    """Return the Jaccard similarity of the token sets at each pair of positions.

    It is the shared tokens' part of the union, or with `of_smaller` of the smaller set. NaN where that is empty.
    """
    scores = np.empty(len(ones))
    _score(*list_buffers(values, np.uint64), ones, others, 0.0, of_smaller, scores)
    return scores.astype(np.float32)


def _tokens(values: pa.LargeListArray) -> tuple[Offsets, Words]:
    """How many each value has, and half of each one's digest."""
    offsets, words = list_buffers(values, np.uint64)
    return np.diff(offsets) // 2, words[offsets[0] : offsets[-1] : 2]


@kernel
def _score(
    offsets: Offsets, words: Words, ones: Indices, others: Indices, least: float, of_smaller: bool, out: Scores
) -> None:
    """A score that is sure to stay below `least` may be given too low."""
    for pair in range(len(out)):
        a, a_end = offsets[ones[pair]], offsets[ones[pair] + 1]
        b, b_end = offsets[others[pair]], offsets[others[pair] + 1]
        both, smaller, shared = a_end - a + b_end - b, min(a_end - a, b_end - b), 0
        needed = least / (1 + least) * both - 1
        while a < a_end and b < b_end and shared + min(a_end - a, b_end - b) >= needed:
            one, other = (words[a], words[a + 1]), (words[b], words[b + 1])
            shared += 2 * (one == other)
            a += 2 * (one <= other)
            b += 2 * (other <= one)
        out[pair] = shared / (smaller if of_smaller else both - shared)
