"""Reading one cell as its column's type, and what it should have been where it is written otherwise."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from erbench.cleaning.schema import ColumnRule
from erbench.values.characters import plain_characters
from erbench.values.column_format import BOOLEANS, DATED, ISO, ColumnFormat, UnsettledError, has_time, numbers_in
from erbench.values.dates import date_in_format, date_readings, has_short_year
from erbench.values.times import TimeOfDay, as_time, at_time, bare_time, split_time, time_in_format, time_of_day

_ISO_DAY, _PLAIN_NUMBER = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}"), re.compile(r"-?[0-9]{1,38}(\.[0-9]{1,38})?")
_MIDNIGHT = TimeOfDay(Decimal(0))


class Fault(NamedTuple):
    """A check that a cell fails, with what the cell may have been meant to be, and whether it can mean nothing else."""

    rule: str
    suggestion: str | None = None
    is_sure: bool = False


Reading = tuple[Any, Fault | None]
"""A cell's typed value, which is None if it is unreadable, and its fault of `type`, `ambiguous` or `format`."""
_UNREADABLE: Reading = None, Fault("type")


class CellReader(NamedTuple):
    """How the cells of one column become values: a Decimal, a date, a datetime in its own zone, a time or a bool.

    A number with check digits becomes its compact text.
    """

    rule: ColumnRule
    column_format: ColumnFormat
    today: date

    def read(self, text: str) -> Reading:
        """Return the value of a trimmed cell that is not missing, and its fault if it has one.

        Raises `UnsettledError` if rows that the column's format has not seen could change either.
        """
        kind, text = self.column_format.kind, plain_characters(text)
        if kind == "text" and (scheme := self.rule.scheme):
            return (number, None) if (number := scheme.compact(text)) else _UNREADABLE
        if kind == "boolean":
            return _UNREADABLE if (truth := BOOLEANS.get(text.lower())) is None else (truth, None)
        if kind == "time":
            return self._time(text)
        if kind in DATED:
            return self._date(text)
        value, fault = self._number(text)
        return _UNREADABLE if kind == "integer" and value and value != value.to_integral_value() else (value, fault)

    def _number(self, text: str) -> Reading:
        marks = self.column_format.marks
        if (plain := _PLAIN_NUMBER.fullmatch(text)) and (marks == (".",) or not plain[1]):
            return Decimal(text), None
        if not (readings := numbers_in(text, self.rule.unit)):
            return _UNREADABLE
        values = {readings[mark] for mark in marks if mark in readings}
        if not self.column_format.is_whole and (marks[0] not in readings or len(values) > 1):
            raise UnsettledError
        if values:
            return (values.pop(), None) if len(values) == 1 else (None, Fault("ambiguous"))
        # Only the marks change, so a currency stays. Among 1,234 and 5,678, though, 12,34 may have lost a digit.
        swapped = re.sub(r"[.,](?=\d)", lambda mark: "." if mark[0] == "," else ",", text)
        is_sure = not self.column_format.is_grouped or ("." in text and "," in text)
        return None, Fault("type", swapped, is_sure)

    def _time(self, text: str) -> Reading:
        format = self.rule.format
        if format and (clock := time_in_format(text, format)):
            return as_time(clock), None
        if not (clock := bare_time(text)):
            return _UNREADABLE
        if not format or not (moment := at_time(self.today, clock)):
            return as_time(clock), None
        suggestion = self.column_format.written(moment)
        return as_time(clock), Fault("format", suggestion, time_in_format(suggestion, format) == clock)

    def _date(self, text: str) -> Reading:
        column_format, format = self.column_format, self.rule.format
        if column_format.kind == "date" and format in (None, ISO) and (day := _iso_day(text)):
            return day, None
        fits, readings = bool(format and date_in_format(text, format)), date_readings(text)
        clock, (_, written_time) = time_of_day(text, format), split_time(text)
        if not (fits or readings) or (written_time and not clock):
            return _UNREADABLE
        if not column_format.is_whole and self._depends_on_other_cells(text, fits, readings):
            raise UnsettledError
        if len(days := column_format.dates.days(text)) != 1:
            return (None, Fault("ambiguous")) if days else _UNREADABLE
        day, dissents = days.pop(), not readings.keys() & set(column_format.dates.orders)
        if not (moment := at_time(day, clock or _MIDNIGHT)):
            return _UNREADABLE
        value = day if column_format.kind == "date" else moment
        if format and not fits:
            suggestion = column_format.written(moment)
            is_sure = not dissents and self._is_one_day(text, day, readings) and self._says(suggestion, day, clock)
            return value, Fault("format", suggestion, is_sure)
        if dissents and not fits:  # against the column's order it may as well be a slip of one digit, so is not sure
            return None, Fault("type", column_format.written(day) + written_time)
        return value, None

    def _depends_on_other_cells(self, text: str, fits: bool, readings: dict[str, date]) -> bool:
        """Whether the rest of the column could change this date, or this date the way that the rest is read."""
        rule, column_format = self.rule, self.column_format
        if has_short_year(text, rule.format):
            return True
        if column_format.kind == "date" and not (rule.type or rule.format) and has_time(text):
            return True
        is_neutral = {"dmy", "mdy"} <= readings.keys() and len(set(readings.values())) == 1
        return not (fits or is_neutral) and (bool(rule.format) or column_format.dates.order not in readings)

    def _is_one_day(self, text: str, day: date, readings: dict[str, date]) -> bool:
        """Whether the cell and its own column, with no dissent, leave no other day and no other century."""
        orders = self.column_format.own_orders
        if len(set(readings.values())) > 1 and len({readings[order] for order in orders if order in readings}) != 1:
            return False
        return not has_short_year(text) or self.column_format.is_sure_of_century(day.year, self.today)

    def _says(self, text: str, day: date, clock: TimeOfDay | None) -> bool:
        """Whether a text in the stated format has this day and time, with nothing of either lost or made up."""
        written = time_of_day(text, self.rule.format)
        days = {date_in_format(text, self.column_format.format), *self.column_format.dates.days(text)}
        return days == {day} and (written == clock or (not written and clock == _MIDNIGHT))


def _iso_day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if _ISO_DAY.fullmatch(text) else None
    except ValueError:
        return None


def literal(text: str, kind: str, rule: ColumnRule) -> Decimal | date | time | None:
    """Return the value of a text that stands alone, as a limit does, or None unless it has just one.

    A number has a decimal point. A date with no time stays a date, even for a column of datetimes.
    """
    format = rule.format
    if kind == "time":
        clock = (format and time_in_format(text, format)) or bare_time(text)
        return as_time(clock) if clock else None
    if kind not in DATED:
        return numbers_in(text, rule.unit).get(".")
    days = {stated} if format and (stated := date_in_format(text, format)) else set(date_readings(text).values())
    clock = time_of_day(text, format)
    if len(days) != 1 or (split_time(text)[1] and not clock):
        return None
    moment: datetime | None = at_time(next(iter(days)), clock) if clock and kind == "datetime" else None
    return moment or days.pop()
