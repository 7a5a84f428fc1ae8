"""A column of dates that leaves the order of day and month open takes it from the rules' other columns of dates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from erbench.features.conditions.cell_kinds import column_label
from erbench.features.conditions.date import Date
from erbench.features.conditions.distances.within import Within
from erbench.features.conjunction import Conjunction, conditions_of
from erbench.features.feature import Feature


def date_conditions(features: Iterable[Feature]) -> tuple[Date, ...]:
    """Return the conditions by which these features read dates, for `within` too. The totals must be known."""
    conditions = (condition for feature in features for condition in conditions_of(feature) or ())
    readers = (c.dates if isinstance(c, Within) and c.holds_days else c for c in conditions)
    return tuple(reader for reader in readers if isinstance(reader, Date))


def share_date_orders(features: list[Feature], lead: int) -> None:
    """Give the conditions of features that have just got their totals the rules' `lead`, and each other's dates."""
    dates = date_conditions(features)
    for feature in (feature for feature in features if isinstance(feature, Conjunction)):
        feature.conditions = tuple(
            replace(c, others=dates, lead=lead) if isinstance(c, Date | Within) else c for c in feature.conditions
        )


def dissent_notes(features: Iterable[Feature], sources: Sequence[str]) -> Iterator[str]:
    """Yield a note for each column that has dates against its order."""
    for date in date_conditions(features):
        for field, source in product(date.pool, sources):
            if (convention := date.convention(field, source)).order and convention.dissent:
                exceptions = f"except {convention.dissent:,} that fit only another order"
                yield f"{column_label(field, source)}: dates were read as {convention.order}, {exceptions}."
