"""Random draws that are pure functions of a seed, a topic and a number.

With no state to carry, any record can be made alone, on any thread and in any order, and the data does not depend
on NumPy's generators.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Flags

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Rng:
    """A counter-based random generator, which makes one draw for each of its `keys`, such as persons' numbers.

    The same seed, key and topic always give the same draw, whatever other keys there are:

    >>> all_ages = Rng(1, np.arange(100)).below(90, "age")
    >>> Rng(1, np.array([42])).below(90, "age").tolist() == [all_ages[42]]
    True
    """

    seed: int
    keys: Numbers

    def below(self, limit: int, topic: str) -> Numbers:
        """For each key, a uniform whole number from 0 to `limit` - 1. The limit is at most 2^32."""
        return ((self._bits(topic) >> 32) * np.uint64(limit) >> 32).astype(np.int64)

    def happens(self, probability: float, topic: str) -> Flags:
        """For each key, True with this probability, which must be below 1."""
        return self._bits(topic) < np.uint64(probability * 2**64)

    def weighted(self, weights: Sequence[float] | NDArray[np.float64], topic: str) -> Numbers:
        """For each key, a position in `weights`, drawn in proportion to its weight."""
        limits = np.cumsum(weights)
        return np.searchsorted(limits / limits[-1] * 2**32, self.below(2**32, topic), side="right")

    def _bits(self, topic: str) -> NDArray[np.uint64]:
        """The output function of SplitMix64."""
        bits = self.keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + _salt(self.seed, topic)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        return np.asarray(bits ^ bits >> np.uint64(31))


def permuted(numbers: Numbers, size: int, seed: int, topic: str) -> Numbers:
    """Where a random permutation of `range(size)` sends each number, without making the permutation.

    Mixing is one-to-one on the next power of two. A number that lands past `size` is mixed again.
    """
    width = max(size - 1, 1).bit_length()
    mask, shift = np.uint64(2**width - 1), np.uint64((width + 1) // 2)

    def mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
        for round_ in range(3):
            salt = _salt(seed, f"{topic} {round_}")
            bits = (bits * (salt | np.uint64(1)) + (salt >> np.uint64(32))) & mask
            bits ^= bits >> shift
        return bits

    places = mixed(numbers.astype(np.uint64))
    outside = np.flatnonzero(places >= size)
    while len(outside):
        places[outside] = mixed(places[outside])
        outside = outside[places[outside] >= size]
    return places.astype(np.int64)


def _salt(seed: int, topic: str) -> np.uint64:
    return np.uint64(int.from_bytes(blake2b(f"{seed} {topic}".encode(), digest_size=8).digest(), "little"))
