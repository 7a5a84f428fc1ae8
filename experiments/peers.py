"""What a peer is told of the rules: plain lists, so that it needs none of erbench's libraries."""

from itertools import product
from typing import Any

from erbench.errors import InputError
from erbench.features import Form
from erbench.features.equality import is_equality
from erbench.rules import Rules


def outline(rules: Rules) -> dict[str, Any]:
    """`id`, and under `features` each one's tuples. A tuple is a list of (column, is optional)."""
    features = []
    for feature in rules.features:
        if not is_equality(feature) or any(
            condition.form is not Form.PLAIN or condition.same_source or condition.joins_parts
            for condition in feature.conditions
        ):
            raise InputError(f"features.{feature.name}: peers run plain equality only. Drop the feature or the peer.")
        choices = product(*(condition.pool for condition in feature.conditions))
        features.append([[tuple(part) for field in fields for part in field.parts] for fields in choices])
    return {"id": rules.id, "features": features}
