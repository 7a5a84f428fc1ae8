"""`date`: the same day in any usual format."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, constant, digest_pairs
from erbench.features.batch import Batch
from erbench.features.conditions.cell_kinds import CountingKinds, column_label, unread_note
from erbench.features.equality import Equality
from erbench.features.fields import Field, pool_texts
from erbench.values.dates import KINDS, UNREADABLE, DateConvention, Dates


@dataclass(frozen=True)
class Date(CountingKinds, Equality):
    """The condition that two cells name the same day, in `format` or else in any usual one.

    Each column of each source has its own `DateConvention`, which the totals of its cells' kinds give.
    """

    format: str | None = None
    others: tuple["Date", ...] = ()
    """All the date conditions of the rules, whose columns may settle an order that this one's leave open."""
    kinds = KINDS

    @property
    def demand(self) -> str:
        return f"{self.subject} on the same day"

    def count(self, batch: Batch) -> Digests:
        items = []
        for field in self.pool:
            kinds = (dates := Dates(pool_texts((field,), batch), self.format)).kinds()
            unread = kinds[kinds == UNREADABLE]
            unread = unread[dates.count_day_numbers() :] if len(unread) else unread
            items += [self.items(field, batch.source)[kinds], self.items(field, None)[unread]]
        return np.concatenate(items)

    def notes(self) -> list[str]:
        return [note for field in self.pool for note in unread_note(field, "date", self.seen(field, None)[UNREADABLE])]

    def digests(self, batch: Batch, field: Field) -> Digests:
        days = self.days(field.texts(batch), field, batch.source).fill_null(0).to_numpy().astype(np.uint64)
        return digest_pairs(constant("day", len(days)), np.stack([days, days], axis=1))

    def days(self, texts: pa.LargeStringArray, field: Field, source: str) -> pa.Int32Array:
        """Return the day number of each of a field's texts, or null if it is no date. The totals must be known."""
        dates, label = Dates(texts, self.format), column_label(field, source)
        dates.refuse_if_no_dates(self.seen(field, source), label)
        return dates.days(self.convention(field, source), label)

    def convention(self, field: Field, source: str) -> DateConvention:
        """How a source writes the dates of a field. The totals must be known."""
        others = (DateConvention.of(one.seen(name, source), lead=self.lead) for one in self.others for name in one.pool)
        return DateConvention.of(self.seen(field, source), self.format, others, self.lead)

    def reading(self, field: Field, source: str) -> Hashable:
        convention = self.convention(field, source)
        return convention.orders, convention.last_year
