"""`date`: the same day in any usual format."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, constant, digest_pairs
from erbench.core.kernels import Counts, Flags
from erbench.features.batch import Batch
from erbench.features.conjunction import Conjunction, conditions_of
from erbench.features.equality import Equality
from erbench.features.feature import Feature
from erbench.features.fields import Field
from erbench.features.totals import Totals
from erbench.values.dates import KINDS, UNREADABLE, DateConvention, Dates

_MARK = np.uint64(0xDA7E_DA7E_DA7E_DA7E)
"""The second word of each item that dates count, so that their totals can be told from other conditions'."""


@dataclass(frozen=True)
class Date(Equality):
    """The condition that two cells name the same day, in `format` or else in any usual one.

    Each column of each source has its own `DateConvention`, which the totals of its cells' kinds give.
    """

    format: str | None = None
    salt: str = ""
    """Sets its items apart from those of the feature's other conditions."""
    totals: Totals | None = None
    others: tuple["Date", ...] = ()
    """All the date conditions of the rules, whose columns may settle an order that this one's leave open."""

    @property
    def demand(self) -> str:
        return f"{self.subject} on the same day"

    @property
    def needs_totals(self) -> bool:
        return True

    def count(self, batch: Batch) -> Digests:
        items = []
        for field in self.pool:
            kinds = Dates(field.texts(batch), self.format).kinds()
            items += [self._items(field, batch.source)[kinds], self._items(field, None)[kinds[kinds == UNREADABLE]]]
        return np.concatenate(items)

    def worth_keeping(self, totals: Totals) -> Flags:
        return np.asarray(totals.items[:, 1] == _MARK)

    def given(self, totals: Totals) -> Self:
        return replace(self, totals=Totals(totals.records, *totals.only(self.worth_keeping(totals))))

    def notes(self) -> list[str]:
        counts = {field.label: self._seen(field, None)[UNREADABLE] for field in self.pool}
        return [
            f"{name}: no date could be read in {n:,} of its cells, so those match nothing."
            for name, n in counts.items()
            if n
        ]

    def digests(self, batch: Batch, field: Field) -> Digests:
        days = self.days(batch, field).fill_null(0).to_numpy().astype(np.uint64)
        return digest_pairs(constant("day", len(days)), np.stack([days, days], axis=1))

    def days(self, batch: Batch, field: Field) -> pa.Int32Array:
        """Return each record's date in a field as a day number, or null if it has none. The totals must be known."""
        dates, label = Dates(field.texts(batch), self.format), f"{batch.source}, column {field.label!r}"
        dates.refuse_if_no_dates(self._seen(field, batch.source), label)
        return dates.days(self.convention(field, batch.source), label)

    def convention(self, field: Field, source: str) -> DateConvention:
        """How a source writes the dates of a field. The totals must be known."""
        others = (DateConvention.of(one._seen(own, source)) for one in self.others for own in one.pool)
        return DateConvention.of(self._seen(field, source), self.format, others)

    def _seen(self, field: Field, source: str | None) -> Counts:
        assert self.totals
        return self.totals.of(self._items(field, source))

    def _items(self, field: Field, source: str | None) -> Digests:
        """One for each kind of cell."""
        kinds = np.arange(1, 2 * KINDS + 1, dtype=np.uint64).reshape(KINDS, 2)
        items = digest_pairs(constant(repr((self.salt, field.label, source)), KINDS), kinds)
        items[:, 1] = _MARK
        return items


def date_fields(features: Iterable[Feature]) -> list[tuple[Date, Field]]:
    """Each field that these features read as a date, after its condition."""
    conditions = (condition for feature in features for condition in conditions_of(feature) or ())
    return [(condition, field) for condition in conditions if isinstance(condition, Date) for field in condition.pool]


def share_date_orders(features: list[Feature]) -> None:
    """Let the date conditions of features that have just been given their totals see each other's columns."""
    dates = tuple(dict.fromkeys(condition for condition, _ in date_fields(features)))
    for feature in features:
        if isinstance(feature, Conjunction):
            feature.conditions = tuple(
                replace(c, others=dates) if isinstance(c, Date) else c for c in feature.conditions
            )
