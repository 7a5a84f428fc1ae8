"""Finding digests in a list of them, many times over."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, digest_bytes
from erbench.core.kernels import Bytes, Indices, Offsets, kernel, step, text_buffers

_SPARSE = 1 << 15
"""Slots that a small table may take, so that few searches meet another digest."""


class Lookup:
    """A hash table from digests to their positions in a list, built at its first use.

    Arrow's `index_in` would build its table again for every batch.
    """

    def __init__(self, digests: Digests) -> None:
        self.digests = digests

    def positions(self, wanted: Digests) -> Indices:
        """The position of each wanted digest in the list, or -1 where it is not there."""
        positions = np.empty(len(wanted), np.int32)
        _look_up(self.digests, self._table, wanted, positions)
        return positions

    def positions_of_texts(self, texts: pa.LargeStringArray) -> Indices:
        """The position of each text's digest in the list, or -1. It digests and looks up in one pass."""
        positions = np.empty(len(texts), np.int32)
        _look_up_texts(self.digests, self._table, *text_buffers(texts), positions)
        return positions

    @cached_property
    def _table(self) -> Indices:
        table = np.full(
            max(2 << (size := len(self.digests)).bit_length(), min(16 << size.bit_length(), _SPARSE)), -1, np.int32
        )
        _fill(self.digests, table)
        return table


@step
def _slot(digests: Digests, table: Indices, low: np.uint64, high: np.uint64) -> int:
    """The one that holds this digest, or the empty one where it would go."""
    mask = len(table) - 1
    slot = int(np.int64(low) & mask)
    while table[slot] >= 0 and (digests[table[slot], 0] != low or digests[table[slot], 1] != high):
        slot = (slot + 1) & mask
    return slot


@kernel
def _fill(digests: Digests, table: Indices) -> None:
    for position in range(len(digests)):
        table[_slot(digests, table, digests[position, 0], digests[position, 1])] = position


@kernel
def _look_up(digests: Digests, table: Indices, wanted: Digests, out: Indices) -> None:
    for row in range(len(out)):
        out[row] = table[_slot(digests, table, wanted[row, 0], wanted[row, 1])]


@kernel
def _look_up_texts(digests: Digests, table: Indices, offsets: Offsets, data: Bytes, out: Indices) -> None:
    for row in range(len(out)):
        low, high = digest_bytes(data, offsets[row], offsets[row + 1])
        out[row] = table[_slot(digests, table, low, high)]
