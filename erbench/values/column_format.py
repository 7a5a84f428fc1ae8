"""A column's type, and how it writes its numbers or dates: its decimal mark, or its order and century."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Protocol

from erbench.errors import AmbiguousValuesError, InputError
from erbench.tables.cells import format_value
from erbench.values.characters import plain_characters
from erbench.values.conventions import CELLS_SHOWN, unbeaten
from erbench.values.dates import (
    DateConvention,
    OpenDateError,
    count_kinds,
    date_in_format,
    date_readings,
    has_short_year,
)
from erbench.values.numbers import DECIMAL_MARKS, number_readings
from erbench.values.times import bare_time, has_clock, split_time, time_of_day

Kind = Literal["text", "number", "integer", "date", "datetime", "time", "boolean"]
NUMERIC, DATED = ("number", "integer"), ("date", "datetime")
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
ISO = "%Y-%m-%d"
_FORMATS = [ISO, "%Y/%m/%d", "%Y%m%d", *(f"%{a}{mark}%{b}{mark}%Y" for a, b in ("dm", "md") for mark in "/.-")]
_NEAR_YEARS, _CLEAR_YEARS = 25, 30
"""A sure century puts a date within a generation of the column's, and any other puts it a generation further."""


class Stated(Protocol):
    """What a user's rules say of how a column is written."""

    format: str | None
    """For dates and times, as `strptime` takes it."""
    decimal: Literal[".", ","] | None
    """The decimal mark."""
    unit: str | None
    """A text that may stand before or after a number."""


class UnsettledError(InputError):
    """What a cell means depends on its whole column, of which only the first rows were looked at."""

    def __init__(self) -> None:
        super().__init__("what a cell means depends on rows that were not looked at.")


class ColumnFormat(NamedTuple):
    """A column's type, and how its cells are read and written. `settle` works it out."""

    kind: Kind
    marks: tuple[str, ...] = tuple(DECIMAL_MARKS)
    """Of numbers: the decimal marks that a cell may be meant with."""
    dates: DateConvention = DateConvention()
    format: str = ISO
    """Of dates and times: the stated one, or else the commonest of a day."""
    is_grouped: bool = False
    """Of numbers: whether many have separators between their thousands."""
    has_votes: bool = False
    """Whether any cell tells the decimal mark, or day from month."""
    own_orders: tuple[str, ...] = ()
    """Of dates: the orders that the cells alone leave, with no `format` and no other column. Empty on any dissent."""
    years: tuple[int, ...] = ()
    """Of dates: the first and the last year of four digits, if there is one."""
    short_years: tuple[int, ...] = ()
    """Of dates: the first and the last that the years of two digits are read as, if there is one."""
    has_times: bool = False
    """Of dates: whether any has a time of day other than midnight."""
    open_cells: tuple[tuple[str, ...], int] = ((), 0)
    """Some of the cells that can still be read in several ways, and how many they are."""
    is_whole: bool = True
    """Whether all rows were looked at. If not, a cell that others could bear on must raise `UnsettledError`."""
    is_void: bool = False
    """Whether the column has no stated type, and no value to tell one by."""

    @property
    def convention(self) -> str | None:
        """The column's one decimal mark, or its one order such as `dmy`. None where that is open."""
        return self.marks[0] if len(self.marks) == 1 else self.dates.order

    def written(self, value: Any) -> str:
        """Return a typed value as the column would have it. A datetime with no zone is taken as UTC's."""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, time):
            return value.replace(tzinfo=UTC).strftime(self.format) if has_clock(self.format) else value.isoformat()
        if isinstance(value, datetime) and self.kind == "datetime" and not self.dates.format:
            return f"{value.strftime(self.format)} {value.isoformat().partition('T')[2]}"
        if isinstance(value, date):
            value = value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value
            return str(value.strftime(self.format))
        if isinstance(value, float | Decimal):
            digits = format_value(Decimal(f"{value:.15g}") if isinstance(value, float) else value) or ""
            return digits.replace(".", ",") if self.convention == "," else digits
        return str(value)

    def is_sure_of_century(self, year: int, today: date) -> bool:
        """Whether two digits in this column can only mean this year.

        The column's four-digit years must leave no doubt. With none, its short ones must all lie in one century and
        not in the future.
        """
        if not self.years:
            first, last = self.short_years or (year, year)
            return first // 100 == last // 100 == year // 100 and max(last, year) <= today.year
        first, last = self.years
        earlier, apart, later = (max(first - choice, choice - last, 0) for choice in (year - 100, year, year + 100))
        if last <= today.year < year + 100 - _NEAR_YEARS:  # a column of the past has no date far in the future
            later = earlier
        return apart <= _NEAR_YEARS and min(earlier, later) >= apart + _CLEAR_YEARS and year <= max(last, today.year)


def numbers_in(text: str, unit: str | None) -> dict[str, Decimal]:
    """Return `number_readings` of a trimmed cell, which may have this unit before or after its number."""
    return number_readings(re.sub(f"(?i)^{re.escape(unit)}|{re.escape(unit)}$", "", text).strip() if unit else text)


def evident_kind(cells: Counter[str], least: float = 0.5) -> Kind:
    """Return the type of over the `least` share of a column's cells, from how often each stands, or else text.

    Codes with leading zeros are text. Dates are datetimes if any has a time of day.
    """

    def fitting(is_of_kind: Callable[[str], object]) -> int:
        left, needed = cells.total(), least * cells.total()
        for text, count in cells.items():
            if not is_of_kind(text) and (left := left - count) <= needed:
                break  # it cannot be the column's type any more
        return left

    counts: dict[Kind, int] = {
        "date": fitting(lambda text: not text.isdigit() and date_readings(text)),
        "number": fitting(lambda text: number_readings(text) and not re.match(r"0\d", plain_characters(text))),
        "time": fitting(bare_time),
    }
    kind = max(counts, key=counts.__getitem__)
    if counts[kind] <= least * cells.total():
        return "text"
    return "datetime" if kind == "date" and any(map(has_time, cells)) else kind


def has_time(text: str) -> bool:
    """Whether a trimmed cell is a date with a time of day other than midnight, which programs give to any date."""
    return bool((clock := time_of_day(text)) and clock.seconds and date_readings(text))


def settle(kind: Kind, rule: Stated, cells: Counter[str], others: Sequence[ColumnFormat] = ()) -> ColumnFormat:
    """Return a column's format, from what its rule states and how often each trimmed cell stands.

    Where neither tells, the file's `others` columns do, if they agree.

    >>> from types import SimpleNamespace as Rule
    >>> settle("number", Rule(decimal=None, unit=None), Counter({"1.234": 9, "2,5": 1})).convention
    ','
    """
    if kind in NUMERIC:
        return _of_numbers(kind, rule, cells, others)
    if kind in DATED:
        return _of_dates(kind, rule.format, cells, others)
    return ColumnFormat(kind, format=rule.format or ISO)


def refuse_if_ambiguous(column_format: ColumnFormat, rule: Stated, cells: int) -> None:
    """Raise `InputError` if a column of so many cells mixes two conventions, or leaves over a tenth of them open."""
    texts, count = column_format.open_cells
    if not count or rule.format or not (column_format.has_votes or 10 * count > cells):
        return
    is_dated, text = column_format.kind in DATED, texts[0]
    readings = date_readings(text) if is_dated else numbers_in(text, rule.unit)
    values = list(dict.fromkeys(map(ColumnFormat("text").written, readings.values())))
    either = " or ".join(values if is_dated else sorted(values, key=len))
    cause = "other cells mix both ways" if column_format.has_votes else "no other cell settles it"
    advice = 'format: "%d/%m/%Y"' if is_dated else 'decimal: "." or decimal: ","'
    raise (OpenDateError if is_dated else AmbiguousValuesError)(
        f"{text!r} is ambiguous: it could be {either}, and {cause}.", f"Say which in the rules, as in {advice}.", texts
    )


def _of_numbers(kind: Kind, rule: Stated, cells: Counter[str], others: Sequence[ColumnFormat]) -> ColumnFormat:
    fits, two_way = Counter[tuple[str, ...]](), []
    for text, count in cells.items():
        fits[tuple(readings := numbers_in(text, rule.unit))] += count
        if len(set(readings.values())) > 1:
            two_way.append(text)
    has_votes = bool(rule.decimal) or any(len(fitting) == 1 for fitting in fits)
    marks = (rule.decimal,) if rule.decimal else unbeaten(DECIMAL_MARKS, fits)
    if not has_votes and len(hints := {one.marks for one in others if one.kind in NUMERIC and one.has_votes}) == 1:
        marks = hints.pop()
    between = re.compile(rf"\d[{'.' if marks == (',',) else ','}' ]\d{{3}}(?!\d)")
    is_grouped = 50 * sum(count for text, count in cells.items() if between.search(text)) > cells.total()
    open_cells = _counted(two_way if len(marks) > 1 else [], cells)
    return ColumnFormat(kind, marks, is_grouped=is_grouped, has_votes=has_votes, open_cells=open_cells)


def _of_dates(kind: Kind, format: str | None, cells: Counter[str], others: Sequence[ColumnFormat]) -> ColumnFormat:
    seen = count_kinds(cells, format)
    alone, dates = DateConvention.of(seen), DateConvention.of(seen, format, [other.dates for other in others])
    days = {text: dates.days(text) for text in cells}
    years: dict[bool, set[int]] = {False: set(), True: set()}
    for text, readings in days.items():
        years[has_short_year(text, format)].update(day.year for day in readings)
    # One with the day or the month first is of use only in the settled order.
    formats = [layout for layout in _FORMATS if layout[1] == "Y" or layout[1] + layout[4] + "y" == dates.order]
    sample = [split_time(text)[0] for text, _ in cells.most_common(50)]
    return ColumnFormat(
        kind,
        dates=dates,
        format=format or max(formats, key=lambda layout: sum(bool(date_in_format(text, layout)) for text in sample)),
        has_votes=dates.has_votes,
        own_orders=() if alone.dissent else alone.orders,
        years=_span(years[False]),
        short_years=_span(years[True]),
        has_times=any(map(has_time, cells)),
        open_cells=_counted([text for text, readings in days.items() if len(readings) > 1], cells),
    )


def _counted(texts: list[str], cells: Counter[str]) -> tuple[tuple[str, ...], int]:
    return tuple(sorted(texts)[:CELLS_SHOWN]), sum(map(cells.__getitem__, texts))


def _span(years: Iterable[int]) -> tuple[int, ...]:
    return (ordered[0], ordered[-1]) if (ordered := sorted(years)) else ()
