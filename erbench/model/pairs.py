"""Lists of record pairs, as two arrays of record numbers."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Indices, Similarities

Rows = NDArray[np.intp]
"""Positions in a list of pairs."""
OnPairs = Callable[[Indices, Indices], Similarities]
"""A measure that is ready for one column: from two arrays of value numbers to similarities."""


def union_of_keys(lists: Iterable[Counts]) -> Counts:
    """The distinct `Pairs.keys` of some lists, sorted."""
    (keys := np.concatenate([np.empty(0, np.int64), *lists])).sort()
    return np.asarray(keys[np.append(keys[:1] >= 0, keys[1:] != keys[:-1])])


class Pairs(NamedTuple):
    """Pairs of records as two parallel arrays: the nth pair is `ones[n]` with `others[n]`."""

    ones: Indices
    others: Indices

    @classmethod
    def distinct(cls, *parts: tuple[Indices, Indices]) -> "Pairs":
        """The sorted union of some lists of pairs, with the smaller record first, and no record paired with itself."""
        return cls.of_keys(union_of_keys(cls(*part).keys()[part[0] != part[1]] for part in parts))

    @classmethod
    def of_keys(cls, keys: Counts) -> "Pairs":
        """The pairs whose `keys` these are, with the smaller record first."""
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32))

    def keys(self) -> Counts:
        """One 64-bit number for each pair, which is the same whichever of its records comes first."""
        return np.asarray(np.minimum(*self).astype(np.int64) << 32 | np.maximum(*self))

    def find(self, sought: "Pairs") -> tuple[Flags, Rows]:
        """Which of some pairs are among these, which must be sorted, and at what positions. Others get any position."""
        keys, wanted = self.keys(), sought.keys()
        rows = np.searchsorted(keys[:-1], wanted)
        return (keys[rows] == wanted if len(keys) else np.zeros(len(rows), np.bool_)), rows

    def take(self, rows: Rows | Flags | slice) -> "Pairs":
        """The pairs that some positions, a mask or a slice select."""
        return Pairs(self.ones[rows], self.others[rows])
