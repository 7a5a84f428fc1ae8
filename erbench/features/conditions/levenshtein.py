"""`levenshtein`: at most so many edits, counted in characters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.features.conditions.edit_indexes import INDEXES
from erbench.features.conditions.measure import Characters, Measure, list_buffers
from erbench.features.feature import Keys, Plan
from erbench.kernels import Flags, Indices, Offsets, kernel, step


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
    for pair in range(len(out)):
        a, a_end, b, b_end = (
            offsets[ones[pair]],
            offsets[ones[pair] + 1],
            offsets[others[pair]],
            offsets[others[pair] + 1],
        )
        if abs((a_end - a) - (b_end - b)) > most:
            out[pair] = False
            continue
        out[pair] = _within(text, a, a_end - a, b, b_end - b, most, band)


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
