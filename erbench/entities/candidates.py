"""The pairs of keys that share a block, counted before any is listed."""

import numpy as np

from erbench.cores import spans
from erbench.digests import Digests
from erbench.entities.blocks import first_equal
from erbench.kernels import Counts, Flags

_PAIRS_AT_ONCE = 1 << 19


class Candidates:
    """Each pair of a probing key and an equal indexed key, once, whichever way round.

    Within a block, keys that are only indexed stand first and keys that only probe stand last. So a probing key's
    partners are the indexed keys before it, which are a run at the start of its block.
    """

    def __init__(self, digests: Digests, is_indexed: Flags, probes: Flags) -> None:
        blocks = first_equal(digests).astype(np.int64)
        self._order = np.argsort(3 * blocks + probes + ~is_indexed, kind="stable")
        blocks, is_indexed = blocks[self._order], is_indexed[self._order]
        self._block_starts = np.searchsorted(blocks, blocks)
        indexed_before: Counts = np.cumsum(is_indexed) - is_indexed
        self._partners = (indexed_before - indexed_before[self._block_starts]) * probes[self._order]
        self._pairs_through = np.cumsum(self._partners)
        self.pairs = int(self._partners.sum())

    def busiest_key(self) -> int:
        return int(self._order[self._partners.argmax()])

    def slabs(self, share: int = 0, shares: int = 1) -> list[slice]:
        """One share of the pairs, as ranges of their numbers that are small enough to list."""
        first, end = self.pairs * share // shares, self.pairs * (share + 1) // shares
        return [slice(first + span.start, first + span.stop) for span in spans(end - first, _PAIRS_AT_ONCE)]

    def listed(self, slab: slice) -> tuple[Counts, Counts]:
        """The positions of the two keys of each pair in the range."""
        numbers = np.arange(slab.start, slab.stop)
        probing = np.searchsorted(self._pairs_through, numbers, side="right")
        partner = numbers - (self._pairs_through[probing] - self._partners[probing])
        return self._order[probing], self._order[self._block_starts[probing] + partner]
