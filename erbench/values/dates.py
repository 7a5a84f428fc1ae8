"""Dates as people write them."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache, reduce
from operator import and_

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.kernels import Counts
from erbench.errors import InputError

_ORDERS = ("dmy", "mdy", "ymd")
# A cell's kind has a bit for each order that it can be read in, unless its spelling leaves no doubt.
UNREADABLE, _ANY_ORDER, _CERTAIN, KINDS = 0, 7, 8, 9

TIME = (
    r"(?i)(?:T|,?\s+(?:at\s+)?)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
    r"\s*([ap]\.?m\.?)?\s*(Z|UTC|GMT|[+-]\d\d:?\d\d|[+-]\d\d)?$"
)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)}
_WEEKDAYS = "(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"
_FILLERS = re.compile(rf"(?<=\d)(st|nd|rd|th)\b|\b(of|the|{_WEEKDAYS})\b|[年月日]")

_ASK = 'Say how its dates are written, as in format: "%d/%m/%Y".'


class OpenDateError(InputError):
    """A cell could be more than one day."""


class Dates:
    """A column, of which each distinct day is read once. A time of day is left aside."""

    def __init__(self, texts: pa.LargeStringArray, format: str | None) -> None:
        coded = texts.dictionary_encode()
        keeps_time = format and re.search("%[HIc]", format)
        spelt = coded.dictionary if keeps_time else pc.replace_substring_regex(coded.dictionary, TIME, "")
        days = spelt.dictionary_encode()
        self._texts: list[str] = days.dictionary.to_pylist()
        self._codes = days.indices.take(coded.indices)
        self._format = format
        self._readings = np.array([_readings(text, format) for text in self._texts], np.int32).reshape(-1, 4)

    def kinds(self) -> Counts:
        """Of each cell that is not null."""
        return np.asarray(self._readings[:, 3][self._codes.drop_null().to_numpy()], np.int64)

    def days(self, seen: Counts, label: str) -> pa.Int32Array:
        """Day numbers, or null. `seen` says how many cells of each kind the whole column has."""
        if seen[UNREADABLE] and not seen[1:].any() and self._texts:
            raise InputError(f"{label}: no cell is a date that erbench knows, such as {self._texts[0]!r}. {_ASK}")
        orders = reduce(and_, (kind for kind in range(1, _CERTAIN) if seen[kind]), _ANY_ORDER)
        readings = self._readings[:, :3]
        allowed = readings * np.array([orders >> order & 1 for order in range(3)], np.int32)
        readings = np.where(allowed.any(axis=1, keepdims=True), allowed, readings)
        days = readings.max(axis=1, initial=0)
        if len(open_ones := np.flatnonzero(((readings != 0) & (readings != days[:, None])).any(axis=1))):
            cause = f"{'no other cell settles' if orders else 'other cells mix'} the order of day and month"
            cause = f"it does not fit the format {self._format!r}" if self._format else cause
            text = self._texts[open_ones[0]]
            raise OpenDateError(f"{label}: {text!r} could be more than one day, and {cause}. {_ASK}")
        return pa.array(days, mask=days == 0).take(self._codes)


def moments(texts: pa.LargeStringArray, format: str | None, label: str) -> pl.Series:
    """Numbers that order a column of dates, with or without times, or else of numbers. Null where there is neither."""
    cells, dates = pl.Series(texts), Dates(texts, format)
    seen, numbers = np.bincount(dates.kinds(), minlength=KINDS), cells.cast(pl.Float64, strict=False)
    if not format and seen[UNREADABLE] and numbers.null_count() == cells.null_count():
        return numbers
    days = pl.Series(dates.days(seen, label))
    if len(faulty := cells.filter(cells.is_not_null() & days.is_null())):
        raise InputError(f"{label}: {faulty[0]!r} is not a date. Mend it, or list it under `also_missing`.")
    hour, minute, second, half, zone = cells.str.extract_groups(TIME).struct.unnest()

    def number(digits: pl.Series) -> pl.Series:
        return digits.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    is_afternoon, has_half = half.str.contains("(?i)p").fill_null(False), half.is_not_null()
    hours = (number(hour) % 12 + 12 * is_afternoon.cast(pl.Int8)).zip_with(has_half, number(hour))
    offset = number(zone.str.replace(":", "").str.pad_end(5, "0"))  # as in -0330
    ahead = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    return days.cast(pl.Float64) * 86400 + (hours * 60 + number(minute) - ahead) * 60 + number(second)


def as_directives(format: str) -> str:
    """For `strptime`. People also write DD/MM/YYYY."""
    if "%" not in format:
        directives = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m", "dd": "%d", "d": "%d"}
        format = re.sub("(?i)y+|m+|d+", lambda found: directives.get(found[0].lower(), "?"), format)
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 13).strftime(format), format).date() == date(2001, 2, 13):
            return format
    raise ValueError(f"{format!r} does not give a day, a month and a year. Write it as in '%d/%m/%Y'.")


@lru_cache(1 << 17)
def _readings(text: str, format: str | None) -> tuple[int, int, int, int]:
    """The day under each order, or 0, and then the cell's kind."""
    if format:
        with suppress(ValueError):
            read = datetime.strptime(text, format)
            day = _day(f"{read.year % 100:02}" if "%y" in format else f"{read.year:04}", str(read.month), str(read.day))
            return day, day, day, _CERTAIN
    words = re.findall(r"[0-9]+|[^\W\d_]+", _FILLERS.sub(" ", re.sub(TIME, "", text).lower()))
    if len(words) == 1 and len(digits := words[0]) == 8 and digits.isdigit():
        is_year_first = digits[:2] in ("18", "19", "20") and _day(digits[:4], digits[4:6], digits[6:])
        words = [digits[:4], digits[4:6], digits[6:]] if is_year_first else [digits[:2], digits[2:4], digits[4:]]
        words *= bool(is_year_first) or digits[4:6] in ("18", "19", "20")
    if len(words) != 3:
        return 0, 0, 0, UNREADABLE
    stated = format and "".join({"b": "m"}.get(letter, letter) for letter in re.findall("%([dmyb])", format.lower()))
    days = [_day(*(words[order.index(part)] for part in "ymd")) for order in _ORDERS]
    if len(words[0]) == 4 or not all(map(str.isdigit, words)):
        day = next(filter(None, days), 0)  # beside a month's name, as in 02-Mar-04, the day comes before the year
        return day, day, day, _CERTAIN * bool(day)
    if stated in _ORDERS and (day := days[_ORDERS.index(stated)]):
        return day, day, day, _CERTAIN
    return days[0], days[1], days[2], sum(bool(day) << order for order, day in enumerate(days))


def _day(year: str, month: str, day: str) -> int:
    """Two-digit years are 1930 to 2029, as in spreadsheets."""
    if not (len(year) in (2, 4) and len(day) <= 2 and (year + day).isdecimal()):
        return 0
    full_year = int(year) + (len(year) == 2) * (2000 if int(year) < 30 else 1900)
    number = int(month) if month.isdecimal() and len(month) <= 2 else _MONTHS.get(month, 0)
    if full_year and 1 <= number <= 12 and 1 <= int(day) <= calendar.monthrange(full_year, number)[1]:
        return date(full_year, number, int(day)).toordinal()
    return 0


def date_readings(text: str) -> dict[str, date]:
    """For each order of day, month and year in which the text is a date, that date."""
    return {order: date.fromordinal(day) for order, day in zip(_ORDERS, _readings(text, None), strict=False) if day}


def date_in_format(text: str, format: str) -> date | None:
    with suppress(ValueError):
        read = datetime.strptime(text, format).date()
        return (
            date.fromordinal(_day(f"{read.year % 100:02}", str(read.month), str(read.day))) if "%y" in format else read
        )
    return None
