"""Lists of record pairs, as two arrays of record numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Indices

Rows = NDArray[np.intp]
"""Positions among the candidates."""


class Pairs(NamedTuple):
    ones: Indices
    others: Indices

    @classmethod
    def distinct(cls, *parts: tuple[Indices, Indices]) -> "Pairs":
        """Each pair once, the smaller record first, in order, and none of a record with itself."""
        keys = np.concatenate([np.empty(0, np.int64), *(cls(*part).keys()[part[0] != part[1]] for part in parts)])
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32))

    def keys(self) -> Counts:
        return np.asarray(np.minimum(*self).astype(np.int64) << 32 | np.maximum(*self))

    def take(self, rows: Rows | Flags | slice) -> "Pairs":
        return Pairs(self.ones[rows], self.others[rows])
