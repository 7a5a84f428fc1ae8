"""`levenshtein`: at most so many edits, counted in characters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.features.conditions.edit_indexes import INDEXES
from erbench.features.conditions.measure import Characters, Measure, list_buffers
from erbench.features.feature import Keys, Plan
from erbench.kernels import Flags, Indices, Offsets, count_bits, kernel, prefetch, step

_REMEMBERED = 2048


@dataclass(frozen=True)
class Levenshtein(Measure):
    most_edits: int
    index: str | None = None
    """By default, the planner chooses."""

    @property
    def demand(self) -> str:
        return f"{self.subject} within {self.most_edits} edit{'s' * (self.most_edits != 1)}"

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        fits, band = np.empty(len(ones), np.bool_), np.empty(2 * self.most_edits + 3, np.int64)
        _compare(*list_buffers(values), ones, others, self.most_edits, band, fits)
        return fits

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        if self.index:
            return [{"index": self.index}]
        usable = [name for name, index in INDEXES.items() if self.most_edits <= index.most_edits]
        names = usable[:-1] or usable  # the last is the paper's, and only a last resort
        return [{"index": name} for name in (reversed(names) if self.most_edits <= 1 else names)]

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        return INDEXES[plan["index"]].keys(*list_buffers(values), self.most_edits)

    def could_match_by_spaces(self, characters: NDArray[Any], spaces: NDArray[Any]) -> Flags:
        return np.asarray(characters - spaces <= self.most_edits)


@kernel
def _compare(
    offsets: Offsets, text: Characters, ones: Indices, others: Indices, most: int, band: Offsets, out: Flags
) -> None:
    last = len(out) - 1
    one, a, a_length, a_letters = -1, 0, 0, np.uint64(0)
    letters = np.empty((2, _REMEMBERED), np.uint64)
    letters[0] = ~np.uint64(0)
    for pair in range(len(out)):
        prefetch(offsets, ones[min(pair + 96, last)])
        prefetch(text, offsets[ones[min(pair + 48, last)]])
        if ones[pair] != one:
            one = ones[pair]
            a, a_length = offsets[one], offsets[one + 1] - offsets[one]
            a_letters = _letters(offsets, text, one, letters)
        other = others[pair]
        b_letters = _letters(offsets, text, other, letters)
        # Each letter that only one text has takes an edit. That settles most pairs, with no branch to guess wrong.
        out[pair] = max(count_bits(a_letters & ~b_letters), count_bits(b_letters & ~a_letters)) <= most
        if out[pair]:
            b, b_length = offsets[other], offsets[other + 1] - offsets[other]
            out[pair] = abs(a_length - b_length) <= most and _within(text, a, a_length, b, b_length, most, band)


@step
def _letters(offsets: Offsets, text: Characters, value: int, remembered: NDArray[np.uint64]) -> np.uint64:
    """A bit for each letter of a text. The values of a block come again and again, so the latest are remembered."""
    slot = value % _REMEMBERED
    if remembered[0, slot] != np.uint64(value):
        bits = np.uint64(0)
        for position in range(offsets[value], offsets[value + 1]):
            bits |= np.uint64(1) << np.uint64(text[position] & 63)
        remembered[0, slot], remembered[1, slot] = value, bits
    return np.uint64(remembered[1, slot])


@step
def _within(text: Characters, a: int, a_length: int, b: int, b_length: int, most: int, band: Offsets) -> bool:
    """Ukkonen's diagonals: after each edit, how far into `a` one can get on each diagonal of the table of distances.

    `band[most + 1 + d]` is for the diagonal on which `b` is ahead by d. Only those that can still reach the corner
    are followed.
    """
    goal, unreached = b_length - a_length, -2
    for slot in range(len(band)):
        band[slot] = unreached
    band[most + 1] = -1
    for edits in range(most + 1):
        first, last = max(-edits, goal - most + edits), min(edits, goal + most - edits)
        before = band[most + first]
        for diagonal in range(first, last + 1):
            here = band[most + 1 + diagonal]
            reach = min(max(before, here + 1, band[most + 2 + diagonal] + 1), a_length, b_length - diagonal)
            before = here
            if reach < max(0, -diagonal):
                continue
            end = min(a_length, b_length - diagonal)
            while reach < end and text[a + reach] == text[b + reach + diagonal]:
                reach += 1
            if reach == a_length and diagonal == goal:
                return True
            band[most + 1 + diagonal] = reach
    return False
