"""Three indexes for edit distance. None loses a match, however short the texts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from erbench.core.digests import START, Digests, Lanes, absorb, finish
from erbench.core.kernels import Bytes, Characters, Indices, Offsets, allocate, kernel, step
from erbench.features.feature import Keys

_PROBE, _BOTH = 2, 3  # `Side`, for kernels
_GRAM = 3
_DELETABLE = (32, 32, 16)
"""By the number of edits, how many first characters the deletion index looks at."""

Writer = Callable[[Offsets, Characters, int, Indices, Digests, Bytes], int]


class EditIndex(NamedTuple):
    """An index for edit distance: the kernel that writes its keys, and the most edits that it is good for."""

    write: Writer
    most_keys: Callable[[Offsets, int], Offsets | int]
    """Bounds the number of keys of each text, from the texts' lengths and the number of edits."""
    most_edits: int

    def keys(self, offsets: Offsets, text: Characters, edits: int) -> Keys:
        """Return keys by which any two texts within `edits` edits meet. Text i is `text[offsets[i]:offsets[i + 1]]`."""
        lengths = np.diff(offsets)
        budget = int(np.broadcast_to(self.most_keys(lengths, edits), len(lengths)).sum())
        keys = Keys(allocate(budget, np.int32), allocate((budget, 2), np.uint64), allocate(budget, np.uint8))
        count = self.write(offsets, text, edits, *keys)
        return Keys(keys.owners[:count], keys.digests[:count], keys.sides[:count])


@step
def _absorb_all(lanes: Lanes, text: Characters, start: int, end: int) -> Lanes:
    for position in range(start, end):
        lanes = absorb(lanes, np.uint64(text[position]))
    return lanes


@kernel
def _partition(offsets: Offsets, text: Characters, edits: int, owners: Indices, digests: Digests, sides: Bytes) -> int:
    """PassJoin (Li et al.). A text is indexed under its `edits + 1` segments, of which the edits must spare one.

    It probes for the segments of texts no longer than itself. The first segment that is spared has at most one edit
    for each segment before it, and as few after it, which bounds how far it has moved.
    """
    count = 0
    for owner in range(len(offsets) - 1):
        first, length = offsets[owner], offsets[owner + 1] - offsets[owner]
        for other in range(max(length - edits, 0), length + 1):
            longer = length - other
            for segment in range(edits + 1):
                start, end = other * segment // (edits + 1), other * (segment + 1) // (edits + 1)
                after, salted = edits - segment, absorb(START, np.uint64(segment))
                least, most = max(-segment, longer - after, -start), min(segment, longer + after, length - end)
                for shift in range(least, most + 1):
                    lanes = _absorb_all(salted, text, first + start + shift, first + end + shift)
                    digests[count, 0], digests[count, 1] = finish(lanes, other)
                    owners[count], sides[count] = owner, _BOTH if longer == shift == 0 else _PROBE
                    count += 1
    return count


@kernel
def _deletion(offsets: Offsets, text: Characters, edits: int, owners: Indices, digests: Digests, sides: Bytes) -> int:
    """Whatever is left after up to two deletions (Bocek et al.). That holds for the starts of two texts too."""
    count = 0
    for owner in range(len(offsets) - 1):
        start = offsets[owner]
        end = min(offsets[owner + 1], start + _DELETABLE[edits])
        head = START
        # Deleting at `end` deletes nothing. Of a run of equal characters, deleting the first stands for any.
        for one in range(start, end + 1):
            if one == end or (edits > 0 and (one == start or text[one] != text[one - 1])):
                body, after = head, min(one + 1, end)
                for other in range(after, end + 1):
                    if other == end or (edits > 1 and (other == after or text[other] != text[other - 1])):
                        digests[count, 0], digests[count, 1] = finish(_absorb_all(body, text, other + 1, end), 0)
                        owners[count], sides[count] = owner, _BOTH
                        count += 1
                    body = _absorb_all(body, text, other, min(other + 1, end))
            head = _absorb_all(head, text, one, min(one + 1, end))
    return count


@kernel
def _ngram(offsets: Offsets, text: Characters, edits: int, owners: Indices, digests: Digests, sides: Bytes) -> int:
    """Molnár §6: every 3-gram of the padded text. An edit spoils three, so texts that could lose all share one more."""
    count = 0
    for owner in range(len(offsets) - 1):
        start, end = offsets[owner], offsets[owner + 1]
        grams = end - start + _GRAM - 1
        for gram in range(grams + (grams <= _GRAM * edits)):
            first = start + gram - _GRAM + 1
            lanes = _absorb_all(START, text, max(first, start), min(first + _GRAM, end))
            digests[count, 0], digests[count, 1] = finish(lanes, max(start - first, 0))
            owners[count], sides[count] = owner, _BOTH
            count += 1
    return count


def _shifts(_: Offsets, edits: int) -> int:
    return sum(
        len(range(max(-segment, longer - edits + segment), min(segment, longer + edits - segment) + 1))
        for longer in range(edits + 1)
        for segment in range(edits + 1)
    )


def _deletions(lengths: Offsets, edits: int) -> Offsets:
    kept = np.minimum(lengths, _DELETABLE[edits])
    return np.asarray(1 + kept * (edits > 0) + kept * (kept - 1) // 2 * (edits > 1))


INDEXES = {
    "partition": EditIndex(_partition, _shifts, 8),
    "deletion": EditIndex(_deletion, _deletions, 2),
    "ngram": EditIndex(_ngram, lambda lengths, _: lengths + _GRAM, 100),
}
