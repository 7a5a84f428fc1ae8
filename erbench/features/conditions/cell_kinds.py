"""What conditions on dates, numbers and places count: the kinds of their cells, which say how a column is written."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from erbench.core.digests import Digests, constant, digest_pairs
from erbench.core.kernels import Counts, Flags
from erbench.features.condition import Condition
from erbench.features.fields import Field
from erbench.features.totals import Totals
from erbench.values.conventions import CLEAR_LEAD

_MARK = np.uint64(0xDA7E_DA7E_DA7E_DA7E)
"""The second word of each item that stands for a kind, so that their totals can be told from other conditions'."""


@dataclass(frozen=True, kw_only=True)
class CountingKinds(Condition):
    """A condition that first counts how many cells of each kind a field has, in one source or in all."""

    kinds: ClassVar[int]
    """How many kinds there are. They are numbered from 0."""
    salt: str = ""
    """Sets its items apart from those of the feature's other conditions."""
    totals: Totals | None = None
    lead: int = CLEAR_LEAD

    @property
    def needs_totals(self) -> bool:
        return True

    def worth_keeping(self, totals: Totals) -> Flags:
        return np.asarray(totals.items[:, 1] == _MARK)

    def given(self, totals: Totals) -> Self:
        return replace(self, totals=Totals(totals.records, *totals.only(self.worth_keeping(totals))))

    def reading(self, field: Field, source: str) -> Hashable:
        """Return all that the totals settle of how a source's cells are read. While it stays, so do their values."""
        return None

    def items(self, field: Field, source: str | None) -> Digests:
        """Return the item to count for each kind of cell of a field, in one source or with None in all."""
        kinds = np.arange(1, 2 * self.kinds + 1, dtype=np.uint64).reshape(self.kinds, 2)
        items = digest_pairs(constant(repr((self.salt, field.label, source)), self.kinds), kinds)
        items[:, 1] = _MARK
        return items

    def seen(self, field: Field, source: str | None) -> Counts:
        """Return how often each of the field's `items` was counted. The totals must be known."""
        assert self.totals
        return self.totals.of(self.items(field, source))


def unread_note(field: Field, what: str, cells: int) -> list[str]:
    """Return the summary's note on a field's cells in which no `what`, such as a date, could be read, if it has any."""
    note = f"{field.label}: no {what} could be read in {cells:,} of its cells, so those match nothing."
    return [note] if cells else []


def column_label(field: Field, source: str) -> str:
    """Return how an error names a field of a source."""
    return f"{source}, column {field.label!r}"
