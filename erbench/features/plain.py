"""The oracle's definition of a match: plain Python on strings, with no digest, key or kernel.

It repeats on purpose what the rest of this package does quickly, so that each can be held to the other.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from erbench.features.batch import Batch
from erbench.features.equality import Equality, Field, is_equality
from erbench.features.feature import Feature
from erbench.features.missing import Markers
from erbench.features.normalising import Form

PairTest = Callable[[int, int], bool]
"""Whether the records with these two numbers match."""

_NORMAL_FORMS: dict[Form, Callable[[str], str]] = {
    Form.PLAIN: lambda text: unicodedata.normalize("NFC", " ".join(text.split()).casefold()),
    Form.EXACT: lambda text: unicodedata.normalize("NFC", text.strip()),
    Form.DIGITS: lambda text: re.sub("[^0-9]", "", text),
}


def pair_test(feature: Feature, batches: Sequence[Batch]) -> PairTest:
    if not is_equality(feature):
        return _by_its_own_match(feature, batches)
    records = [(record, batch) for batch in batches for record in batch.cells.to_pylist()]
    pools = [[_pool(condition, *record) for record in records] for condition in feature.conditions]

    def all_conditions_hold(one: int, other: int) -> bool:
        for pool in pools:  # noqa: SIM110 - a generator for each pair would triple the oracle's time
            if pool[one].isdisjoint(pool[other]):
                return False
        return True

    return all_conditions_hold


def _pool(condition: Equality, record: dict[str, str | None], batch: Batch) -> set[tuple[str, ...]]:
    normal = _NORMAL_FORMS[condition.form]
    values = set()
    for field in condition.pool:
        parts = _parts(field, record, batch.markers)
        if condition.joins_parts:
            parts = [" ".join(part for part in parts if part)]
        value = tuple(normal(part) for part in parts)
        if any(value):
            values.add((batch.source, *value) if condition.same_source else value)
    return values


def _parts(field: Field, record: dict[str, str | None], markers: Markers) -> list[str]:
    """The field's trimmed parts, with "" for a missing optional one; none at all if another one is missing."""
    parts = []
    for column, optional in field.parts:
        text = (record[column] or "").strip()
        if text in markers.as_written or text.casefold() in markers.any_case:
            text = ""
        if not text and not optional:
            return []
        parts.append(text)
    return parts


def _by_its_own_match(feature: Feature, batches: Sequence[Batch]) -> PairTest:
    """A feature from outside has no second definition. All its pairs of tuples are compared, which checks its keys."""
    values = [feature.values(batch) for batch in batches]
    starts = np.cumsum([0, *map(len, batches)])
    holders = [start + row for start, found in zip(starts, values, strict=False) for row in found.rows]
    matches: set[tuple[int, int]] = set()
    if holders:
        tuples = pa.concat_arrays([found.tuples for found in values])
        for position, holder in enumerate(holders):
            fits = feature.match(tuples.take(np.full(len(tuples), position)), tuples)
            matches.update((holder, holders[other]) for other in np.flatnonzero(fits))
    return lambda one, other: (one, other) in matches
