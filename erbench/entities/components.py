"""Connected components by union-find, which many threads may feed at once."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from erbench.core.kernels import (
    Flags,
    Indices,
    allocate,
    as_index_pairs,
    as_indices,
    compare_and_swap,
    kernel,
    prefetch,
    step,
)
from erbench.errors import InputError

Marks = NDArray[np.int32]
"""A bit for each record, 32 to a word. A byte for each would not stay in the cache."""


def no_marks(records: int) -> Marks:
    """An empty bit set for so many records."""
    return np.zeros(-(-records // 32), np.int32)


def count_marks(marks: Marks) -> int:
    """The number of records that are marked in a bit set."""
    return int(np.bitwise_count(marks.view(np.uint32)).sum())


class Components:
    """A lock-free union-find over records numbered from 0, which gives the connected components of its edges.

    A root always goes under a smaller one, so the outcome does not depend on the order of the edges.

    >>> components = Components(5)
    >>> components.join(np.array([3, 4, 1], np.int32), np.array([1, 3, 4], np.int32))
    2
    >>> components.labels().tolist()
    [0, 1, 2, 1, 1]
    """

    def __init__(self, records: int) -> None:
        if not (isinstance(records, int | np.integer) and 0 <= records < 2**31):
            raise InputError(f"Components takes the number of records, from 0 to {2**31 - 1}, not {records!r:.40}.")
        self._parents = np.arange(records, dtype=np.int32)

    def join(self, ones: ArrayLike, others: ArrayLike, touched: Marks | None = None) -> int:
        """Add an edge from `ones[i]` to `others[i]` for every `i`, and return how many joined two components.

        Ends of edges, loops aside, are marked in `touched`. Many threads may call this at once, each with a `touched`
        that no other has. Ends that are not the numbers of records, or are not equally many, raise `InputError`, and
        nothing is joined.
        """
        ones, others = as_index_pairs(ones, others, records := len(self._parents), "The records to join")
        if touched is not None and (touched.dtype != np.int32 or touched.shape != (-(-records // 32),)):
            raise InputError(f"`touched` must be a bit set from `no_marks({records})`.")
        lefts, rights = allocate(len(ones), np.int32), allocate(len(ones), np.int32)
        count = _drop_loops(ones, others, lefts, rights)
        return _join(self._parents, lefts[:count], rights[:count], no_marks(0) if touched is None else touched)

    def join_blocks(self, records: Indices, firsts: Indices, touched: Marks, first_records: Marks) -> int:
        """`join` each record to `records[firsts]`, and mark the records that come first, unless that set is empty.

        This is an engine's inner loop, so only the records are checked.
        """
        records = as_indices(records, len(self._parents), "The records to join")
        lefts, rights = allocate(len(records), np.int32), allocate(len(records), np.int32)
        count = _list_edges(records, firsts, first_records, lefts, rights)
        return _join(self._parents, lefts[:count], rights[:count], touched)

    def unsettled_pairs(
        self, ones: Indices, others: Indices, records: Indices, touched: Marks
    ) -> tuple[Indices, Indices]:
        """The pairs still worth comparing: a match would change the components, or which records are `touched`.

        `ones` and `others` are positions in `records`, and so are the pairs returned. This is an engine's inner loop,
        so they are not checked.
        """
        lefts, rights = allocate((2, len(ones)), np.int32)
        count = _keep_open(self._parents, ones, others, records, touched, lefts, rights)
        return lefts[:count], rights[:count]

    def labels(self) -> Indices:
        """For each record, the first record of its component. It is not a copy, so a later `join` changes it."""
        return flattened(self._parents)


def components_of(records: int, ones: ArrayLike, others: ArrayLike) -> Indices:
    """For each of so many records, the first of its component under the edges from `ones[i]` to `others[i]`."""
    components = Components(records)
    components.join(ones, others)
    return components.labels()


def flattened(parents: Indices) -> Indices:
    """Point each node of a forest at its root, in place. A parent must come before its children."""
    _flatten(parents)
    return parents


def size_counts(components: Indices) -> dict[int, int]:
    """For each size, how many components have it, from each record's component.

    >>> size_counts(np.array([0, 1, 2, 1, 1], np.int32))
    {1: 2, 3: 1}
    """
    sizes = np.zeros(len(components), np.int32)
    _count(components, sizes)
    counts = np.zeros(sizes.max(initial=0) + 1, np.int32)
    _count(sizes, counts)
    return {size: int(counts[size]) for size in np.flatnonzero(counts).tolist() if size}


def count_conflicts(entities: Indices, words: NDArray[np.uint64]) -> int:
    """How many entities hold two different words. A word is half a value's digest, or 0 where that is missing."""
    count = int(entities.max(initial=-1)) + 1
    has_conflict = np.zeros(count, np.bool_)
    _find_conflicts(entities, words, np.zeros(count, np.uint64), has_conflict)
    return int(np.count_nonzero(has_conflict))


def count_marked_twice(components: Indices, marks: Marks) -> int:
    """How many components hold two or more of the marked records."""
    return _count_marked_twice(components, marks, no_marks(len(components)), no_marks(len(components)))


@kernel
def _count_marked_twice(components: Indices, marks: Marks, once: Marks, twice: Marks) -> int:
    count = 0
    for record in range(len(components)):
        word, bit = components[record] >> 5, (marks[record >> 5] >> (record & 31) & 1) << (components[record] & 31)
        count += (once[word] & ~twice[word] & bit) != 0
        twice[word] |= once[word] & bit
        once[word] |= bit
    return count


@kernel
def _list_edges(records: Indices, firsts: Indices, first_records: Marks, lefts: Indices, rights: Indices) -> int:
    count = np.uint64(0)
    for position in range(len(records)):
        record, first = records[position], records[np.uint64(firsts[position])]
        if len(first_records):
            first_records[np.uint64(record >> 5)] |= (firsts[position] == position) << (record & 31)
        lefts[count], rights[count] = record, first
        count += np.uint64(record != first)
    return int(np.int64(count))


@kernel
def _find_conflicts(
    entities: Indices, words: NDArray[np.uint64], seen: NDArray[np.uint64], has_conflict: Flags
) -> None:
    for row in range(len(entities)):
        prefetch(seen, entities[min(row + 32, len(entities) - 1)])
        entity, word = entities[row], words[row]
        if word:
            if seen[entity] and seen[entity] != word:
                has_conflict[entity] = True
            seen[entity] = word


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


@step
def _is_marked(marks: Marks, record: int) -> bool:
    return bool(marks[record >> 5] >> (record & 31) & 1)


@kernel
def _join(parents: Indices, ones: Indices, others: Indices, touched: Marks) -> int:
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
            touched[np.uint64(one >> 5)] |= 1 << (one & 31)
            touched[np.uint64(other >> 5)] |= 1 << (other & 31)
        while True:
            one, other = _root(parents, one), _root(parents, other)
            if one == other:
                break
            if compare_and_swap(parents, max(one, other), max(one, other), min(one, other)):
                merges += 1
                break
    return merges


@kernel
def _keep_open(
    parents: Indices, ones: Indices, others: Indices, records: Indices, touched: Marks, lefts: Indices, rights: Indices
) -> int:
    count, last = 0, len(ones) - 1
    for pair in range(len(ones)):
        prefetch(records, ones[min(pair + 96, last)])
        prefetch(parents, records[ones[min(pair + 48, last)]])
        one, other = records[ones[pair]], records[others[pair]]
        lefts[count], rights[count] = ones[pair], others[pair]
        count += one != other and not (
            _is_marked(touched, one) & _is_marked(touched, other) and _root(parents, one) == _root(parents, other)
        )
    return count


@kernel
def _flatten(parents: Indices) -> None:
    for node in range(len(parents)):  # a parent comes before its children, so it is flat already
        prefetch(parents, parents[min(node + 32, len(parents) - 1)])
        parents[node] = parents[parents[node]]
