"""`levenshtein`: at most so many edits, counted in characters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.kernels import (
    Characters,
    Flags,
    Indices,
    Offsets,
    Similarities,
    count_bits,
    kernel,
    list_buffers,
    prefetch,
    step,
)
from erbench.features.conditions.edit_indexes import INDEXES
from erbench.features.conditions.measure import Measure
from erbench.features.feature import Keys, Plan

_REMEMBERED = 2048
_PLAIN_CHARACTERS = 0x3000


@dataclass(frozen=True)
class Levenshtein(Measure):
    """The condition that at most `most_edits` insertions, deletions and substitutions turn one text into the other."""

    most_edits: int
    index: str | None = None
    """The name of one of `INDEXES`. By default, the planner chooses."""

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


def similarities(values: pa.Array, ones: Indices, others: Indices) -> Similarities:
    """Return 1 - distance / longer length for the lists of characters at each pair of positions."""
    (offsets, text), out = list_buffers(values), np.empty(len(ones), np.float32)
    _score(offsets, text, ones, others, out)
    return out


@kernel
def _score(offsets: Offsets, text: Characters, ones: Indices, others: Indices, out: Similarities) -> None:
    """Myers's bit vectors where a text fits a word, which is several times as fast for texts that are far apart."""
    band, places, last = np.empty(64, np.int64), np.zeros(_PLAIN_CHARACTERS, np.uint64), len(out) - 1
    for pair in range(len(out)):
        prefetch(offsets, others[min(pair + 16, last)])
        prefetch(text, offsets[others[min(pair + 8, last)]])
        a, b = offsets[ones[pair]], offsets[others[pair]]
        a_length, b_length = offsets[ones[pair] + 1] - a, offsets[others[pair] + 1] - b
        longer = max(a_length, b_length, 1)
        if 0 < a_length <= 64 and text[a : a + a_length].max() < _PLAIN_CHARACTERS:
            edits = _edits_by_bits(text[a : a + a_length], text[b : b + b_length], places)
        else:
            band = band if 2 * longer + 3 <= len(band) else np.empty(4 * longer + 3, np.int64)
            edits = _edits(text, a, a_length, b, b_length, longer, band)
        out[pair] = 1 - edits / longer


@step
def _edits_by_bits(one: Characters, other: Characters, places: NDArray[np.uint64]) -> int:
    """`rises` and `falls` hold the steps down the table's latest column. `places` is all 0, before and after."""
    bit = np.uint64(1)
    for position in range(len(one)):
        places[one[position]] |= bit << np.uint64(position)
    rises, falls = ~np.uint64(0), np.uint64(0)
    for character in other:
        equal = places[character] if character < _PLAIN_CHARACTERS else np.uint64(0)
        level = ((equal & rises) + rises) ^ rises | equal | falls
        up, down = (falls | ~(level | rises)) << bit | bit, (level & rises) << bit
        rises, falls = down | ~(level | up), up & level
    for character in one:
        places[character] = 0
    within = ~np.uint64(0) >> np.uint64(64 - len(one))
    return len(other) + count_bits(rises & within) - count_bits(falls & within)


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
            out[pair] = abs(a_length - b_length) <= most and _edits(text, a, a_length, b, b_length, most, band) <= most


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
def _edits(text: Characters, a: int, a_length: int, b: int, b_length: int, most: int, band: Offsets) -> int:
    """The distance, or `most` + 1 if it is greater.

    Ukkonen's diagonals: after each edit, how far into `a` one can get on each diagonal of the table of distances.
    `band[most + 1 + d]` is for the diagonal on which `b` is ahead by d. Only those that can still reach the corner
    are followed.
    """
    goal, unreached = b_length - a_length, -2
    for slot in range(2 * most + 3):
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
                return edits
            band[most + 1 + diagonal] = reach
    return most + 1
