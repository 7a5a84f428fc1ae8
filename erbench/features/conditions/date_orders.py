"""A column of dates that leaves the order of day and month open takes it from the rules' other columns of dates."""

from dataclasses import replace

from erbench.features.conditions.date import Date
from erbench.features.conditions.distances.within import Within
from erbench.features.conjunction import Conjunction
from erbench.features.feature import Feature


def share_date_orders(features: list[Feature]) -> None:
    """Let the conditions on dates, of features that have just been given their totals, see each other's columns."""
    conjunctions = [feature for feature in features if isinstance(feature, Conjunction)]
    conditions = [condition for feature in conjunctions for condition in feature.conditions]
    dates = (
        *(condition for condition in conditions if isinstance(condition, Date)),
        *(condition.dates for condition in conditions if isinstance(condition, Within) and condition.holds_days),
    )
    for feature in conjunctions:
        feature.conditions = tuple(
            replace(c, others=dates) if isinstance(c, Date | Within) else c for c in feature.conditions
        )
