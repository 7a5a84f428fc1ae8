"""The oracle's definitions of `within` and `near`: Python's fractions, and spherical trigonometry."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from math import atan2, cos, hypot, radians, sin

import pyarrow as pa

from erbench.features.batch import Batch
from erbench.features.condition import TOLERANCE
from erbench.features.conditions.distances.near import EARTH_KM, Near
from erbench.features.conditions.distances.within import Within
from erbench.features.fields import Field
from erbench.features.oracle.plain_cells import Record, items_of, texts_of
from erbench.values.conventions import unbeaten
from erbench.values.dates import date_readings
from erbench.values.missing import Markers
from erbench.values.numbers import DECIMAL_MARKS, MOST_DIGITS, number_readings
from erbench.values.placeholders import Placeholder

Place = tuple[float, float]
_Columns = dict[tuple[Field, str], list[tuple[int, str]]]
"""For each field and source, its texts, each after the number of its record."""


def numbers_of(condition: Within, records: Sequence[Record]) -> list[set[Fraction]]:
    """Return the numbers in each record's pool, which for dates are those of their days."""
    numbers: list[set[Fraction]] = [set() for _ in records]
    columns = _columns(condition, records, keep_zeros=False)
    if _holds_days(condition, [text for held in columns.values() for _, text in held]):
        for (field, source), held in columns.items():
            texts = pa.array([_without_float_tail(text) for _, text in held], pa.large_string())
            for (record, _), day in zip(held, condition.dates.days(texts, field, source).to_pylist(), strict=True):
                numbers[record] |= {Fraction(day)} if day else set()
        return numbers
    for held in _columns(condition, records, keep_zeros=True).values():
        fits = Counter(tuple(number_readings(text)) for _, text in held)
        mark = condition.decimal or unbeaten(DECIMAL_MARKS, fits)[0]
        for record, text in held:
            if readings := number_readings(text):
                number = Fraction(readings[mark] if mark in readings else next(iter(readings.values())))
                numbers[record].add(Fraction(int(number * 10**MOST_DIGITS), 10**MOST_DIGITS))
    return numbers


def places_of(condition: Near, record: Record) -> set[Place]:
    """Return the latitude and longitude of each place in a record's pool."""
    cells, places = record[0], set()
    for field in condition.pool:
        norths, easts = (items_of(cells[column], _with_zeros(record[1])) for column, _ in field.parts)
        for north, east in zip(norths, easts, strict=True) if len(norths) == len(easts) else ():
            places |= {(latitude, longitude) for latitude in _degrees(north, 90) for longitude in _degrees(east, 180)}
    return places - {(0, 0)}


def is_near(condition: Near, one: Place, other: Place) -> bool:
    """Say whether two places are within the condition's distance, by Vincenty's formula for a sphere."""
    a, b, across = radians(one[0]), radians(other[0]), radians(other[1] - one[1])
    sine = hypot(cos(b) * sin(across), cos(a) * sin(b) - sin(a) * cos(b) * cos(across))
    return EARTH_KM * atan2(sine, sin(a) * sin(b) + cos(a) * cos(b) * cos(across)) <= condition.km + TOLERANCE


def _columns(condition: Within, records: Sequence[Record], keep_zeros: bool) -> _Columns:
    columns: _Columns = defaultdict(list)
    for number, (cells, batch) in enumerate(records):
        for field in condition.pool:
            texts = texts_of(field, cells, _with_zeros(batch) if keep_zeros else batch.markers)
            columns[field, batch.source] += [(number, text) for text in texts]
    return columns


def _holds_days(condition: Within, texts: list[str]) -> bool:
    if condition.format or condition.decimal:
        return bool(condition.format)
    others = [text for text in texts if not date_readings(_without_float_tail(text))]
    return len(texts) - len(others) > sum(bool(number_readings(text)) for text in others)


def _without_float_tail(text: str) -> str:
    return text[:8] if re.fullmatch(r"\d{8}\.0", text) else text


def _degrees(text: str, limit: int) -> set[float]:
    readings = map(float, number_readings(text.removesuffix("°").strip()).values())
    return {degrees for degrees in readings if abs(degrees) <= limit}


def _with_zeros(batch: Batch) -> Markers:
    return batch.markers.without(Placeholder.ZEROS)
