"""Connected components by union-find, which many threads may feed at once."""

import numpy as np

from erbench.kernels import Flags, Indices, allocate, kernel, prefetch, step, swap_if


class Components:
    """A root always goes under a smaller one, so the outcome does not depend on the order of the edges."""

    def __init__(self, records: int) -> None:
        self._parents = np.arange(records, dtype=np.int32)

    def join(self, ones: Indices, others: Indices, touched: Flags | None = None) -> int:
        """Add edges, and return how many joined two components. Ends of edges, loops aside, are marked in `touched`."""
        lefts, rights = allocate(len(ones), np.int32), allocate(len(ones), np.int32)
        count = _drop_loops(ones, others, lefts, rights)
        marks = np.empty(0, np.bool_) if touched is None else touched
        return _join(self._parents, lefts[:count], rights[:count], marks)

    def labels(self) -> Indices:
        """For each record, the first record of its component."""
        _flatten(self._parents)
        return self._parents


def size_counts(components: Indices) -> dict[int, int]:
    """For each size, how many components have it."""
    sizes = np.zeros(len(components), np.int32)
    _count(components, sizes)
    counts = np.zeros(sizes.max(initial=0) + 1, np.int32)
    _count(sizes, counts)
    return {size: int(counts[size]) for size in np.flatnonzero(counts).tolist() if size}


@kernel
def _count(numbers: Indices, counts: Indices) -> None:
    for position in range(len(numbers)):
        prefetch(counts, numbers[min(position + 32, len(numbers) - 1)])
        counts[numbers[position]] += 1


@kernel
def _drop_loops(ones: Indices, others: Indices, lefts: Indices, rights: Indices) -> int:
    count = 0
    for edge in range(len(ones)):
        lefts[count], rights[count] = ones[edge], others[edge]
        count += ones[edge] != others[edge]
    return count


@step
def _root(parents: Indices, node: int) -> int:
    """With path halving. A race can only lose a shortcut: every value written is an ancestor."""
    parent = parents[node]
    while parent != node:
        grandparent = parents[parent]
        if grandparent != parent:
            parents[node] = grandparent
        node, parent = grandparent, parents[grandparent]
    return node


@kernel
def _join(parents: Indices, ones: Indices, others: Indices, touched: Flags) -> int:
    merges = 0
    last = len(ones) - 1
    for edge in range(len(ones)):
        # The records of an edge lie anywhere in memory: ask for them, and then for their parents, ahead of time.
        far, near = min(edge + 16, last), min(edge + 8, last)
        prefetch(parents, ones[far])
        prefetch(parents, others[far])
        prefetch(parents, parents[ones[near]])
        prefetch(parents, parents[others[near]])
        one, other = ones[edge], others[edge]
        if len(touched):
            prefetch(touched, ones[far])
            prefetch(touched, others[far])
            touched[one] = touched[other] = True
        while True:
            one, other = _root(parents, one), _root(parents, other)
            if one == other:
                break
            if swap_if(parents, max(one, other), max(one, other), min(one, other)):
                merges += 1
                break
    return merges


@kernel
def _flatten(parents: Indices) -> None:
    for node in range(len(parents)):  # a parent comes before its children, so it is flat already
        prefetch(parents, parents[min(node + 32, len(parents) - 1)])
        parents[node] = parents[parents[node]]
