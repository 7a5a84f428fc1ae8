"""Dates as people write them. A column's other cells settle the order of day and month, and the century."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.deferred_imports import pl
from erbench.core.kernels import Counts
from erbench.errors import AmbiguousValuesError, InputError
from erbench.values.characters import plain_characters
from erbench.values.conventions import CELLS_SHOWN, CLEAR_LEAD, SURE_LEAD, dissent, unbeaten
from erbench.values.folding import plain_texts
from erbench.values.months import IN_ENGLISH, MONTHS
from erbench.values.placeholders import Placeholder, whole_pattern
from erbench.values.times import SECONDS_A_DAY, TIME, has_clock, strptime, time_of_day, with_time_directives

ORDERS = ("dmy", "mdy", "ymd")
# A cell's kind says how it votes. Its remainder by _VOTES has a bit for each order that the cell fits, unless its
# spelling leaves no doubt. Its quotient numbers the decade of a four-digit year, or is 0.
UNREADABLE, _CERTAIN, _VOTES = 0, 8, 9
_DECADES = range(1500, 2300, 10)
KINDS = _VOTES * (1 + len(_DECADES))
_LAST_YEAR = 2029
"""That two digits can mean, as in spreadsheets, unless the column shows otherwise."""
_OPEN = -1
_DAY_ZERO, _DAY_NUMBERS = date(1899, 12, 30).toordinal(), range(10_000, 73_051)
"""Spreadsheets count from this day. The numbers run from 1927 to 2099, since a shorter one may be a year."""

_WEEKDAYS = "(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"
_FILLERS = re.compile(rf"(?<=\d)(st|nd|rd|th|er|º)\b|\b(of|the|del?|{_WEEKDAYS})\b|[年月日]")
_ISO = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")

_ASK = 'Say how its dates are written, as in format: "%d/%m/%Y".'
Others = Iterable["DateConvention"]


class OpenDateError(AmbiguousValuesError):
    """A cell could be more than one day."""


class DateConvention(NamedTuple):
    """How one column writes its dates. `of` works it out, and every command reads dates by it.

    >>> convention = DateConvention.of(count_kinds({"13/01/1927": 1, "1944-11-22": 1}))
    >>> convention.days("03/02/29")
    {datetime.date(1929, 2, 3)}
    """

    format: str | None = None
    """The user's own, for `strptime`. A cell that fits it is read so."""
    orders: tuple[str, ...] = ORDERS
    """Those in which a cell that fits several may be meant."""
    dissent: int = 0
    """The cells that fit only another order. They are read in that."""
    has_votes: bool = False
    """Whether any cell tells day from month."""
    last_year: int | None = None
    """The latest that two digits can mean, if the column has years of four digits to tell by."""

    @classmethod
    def of(cls, seen: Counts, format: str | None = None, others: Others = (), lead: int = CLEAR_LEAD) -> DateConvention:
        """From how many cells of each kind the column has. An order wins by `lead` votes to one.

        Where those leave the order open, the `format` decides. Where they say nothing, so do the `others`, which are
        the file's other columns of dates, if they agree.
        """
        by_decade = np.reshape(seen, (-1, _VOTES))
        fits = {_orders_of(vote): int(count) for vote, count in enumerate(by_decade.sum(axis=0)[:_CERTAIN])}
        orders = unbeaten(ORDERS, fits, lead)
        has_votes = any(count for fitting, count in fits.items() if ("dmy" in fitting) != ("mdy" in fitting))
        if (stated := _order_in(format)) in orders:
            orders = (stated,)
        elif not has_votes and len(hints := {other.order for other in others if other.has_votes}) == 1:
            orders = tuple(order for order in orders if order in hints) or orders
        return cls(format, orders, dissent(orders, fits), has_votes, _last_year(by_decade[1:].sum(axis=1)))

    @property
    def order(self) -> str | None:
        """The column's one order, or None where it is open."""
        return self.orders[0] if len(self.orders) == 1 else None

    def days(self, text: str) -> set[date]:
        """The days that a trimmed cell can mean in this column: none if it is no date, and several if it is open."""
        readings, kind = _readings(text, self.format)
        by_order = {order: date.fromordinal(day) for order, day in zip(ORDERS, readings, strict=True) if day}
        days = {by_order[order] for order in self.orders if order in by_order} or set(by_order.values())
        if kind < _VOTES and self.last_year:
            years = ((self.last_year - (self.last_year - day.year) % 100, day) for day in days)
            return {day.replace(year) for year, day in years if day.day <= calendar.monthrange(year, day.month)[1]}
        return days


def count_kinds(cells: Mapping[str, int], format: str | None = None) -> Counts:
    """For `DateConvention.of`, from how often each trimmed cell stands."""
    kinds = np.array([_readings(text, format)[1] for text in cells], np.int64)
    return np.bincount(kinds, list(cells.values()), KINDS).astype(np.int64)


def has_short_year(text: str, format: str | None = None) -> bool:
    """Whether a trimmed cell is a date whose year has two digits, and so leaves its century to the column."""
    return UNREADABLE < _readings(text, format)[1] < _VOTES


class Dates:
    """A column of trimmed cells, of which each distinct day is read once. A time of day is left aside."""

    def __init__(self, texts: pa.LargeStringArray, format: str | None) -> None:
        coded = texts.dictionary_encode()
        # Arrow compiles a pattern at every call, so cells with no clock are spared it.
        keeps_time = (format and has_clock(format)) or not pc.any(pc.match_substring(coded.dictionary, ":")).as_py()
        written = coded.dictionary if keeps_time else pc.replace_substring_regex(coded.dictionary, TIME, "")
        days = written.dictionary_encode()
        self._texts, self._codes, self._format = pl.Series(days.dictionary), days.indices.take(coded.indices), format
        # Most columns are ISO, which means one day whatever the others are. Only the rest are read one by one.
        iso = self._texts.set(~self._texts.str.contains(r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}$") | bool(format), None)
        self._iso = iso.str.to_date("%Y-%m-%d", strict=False)
        self._others = np.flatnonzero(self._iso.is_null().to_numpy())

    def kinds(self) -> Counts:
        """The kind of each cell that is not null."""
        decades = (self._iso.dt.year().fill_null(0).to_numpy().astype(np.int64) - _DECADES.start) // _DECADES.step
        kinds = _CERTAIN + _VOTES * (1 + decades.clip(0, len(_DECADES) - 1))
        kinds[self._others] = [kind for _, kind in self._other_readings]
        return np.asarray(kinds[self._codes.drop_null().to_numpy()])

    @cached_property
    def _other_readings(self) -> list[tuple[tuple[int, ...], int]]:
        return [_readings(text, self._format) for text in self._texts.gather(self._others).to_list()]

    def count_day_numbers(self) -> int:
        """How many cells are a spreadsheet's day numbers. Their kind is `UNREADABLE`, but `days` reads them."""
        are_numbers = _day_numbers(self._texts)[self._codes.drop_null().to_numpy()] > 0
        return int((are_numbers & (self.kinds() == UNREADABLE)).sum())

    def seen(self) -> Counts:
        """How many cells of each kind there are."""
        return np.bincount(self.kinds(), minlength=KINDS)

    def refuse_if_no_dates(self, seen: Counts, label: str) -> None:
        """Raise an error if the whole column, whose kinds are `seen`, has cells and none of them is a date."""
        if seen[UNREADABLE] and not seen[1:].any() and len(self._texts):
            advice = _ASK
            if _day_numbers(self._texts[:1]).any():
                advice += " If these are a spreadsheet's day numbers, format them as dates there."
            raise InputError(f"no cell is a date that erbench knows, such as {self._texts[0]!r}.", advice, path=label)

    def days(self, convention: DateConvention, label: str) -> pa.Int32Array:
        """Each cell's day as `date.toordinal` numbers it, or null. A cell that could be several is an error."""
        days = (self._iso.cast(pl.Int32) + date(1970, 1, 1).toordinal()).fill_null(0).to_numpy(writable=True)
        readable = self._others[[kind != UNREADABLE for _, kind in self._other_readings]]
        days[readable] = [_ordinal(text, convention) for text in self._texts.gather(readable).to_list()]
        if len(unread := np.flatnonzero(days == 0)):
            days[unread] = _day_numbers(self._texts.gather(unread))
        if len(open_ones := np.flatnonzero(days == _OPEN)):
            is_mixed = convention.has_votes and {"dmy", "mdy"} <= set(convention.orders)
            cause = f"{'other cells mix' if is_mixed else 'no other cell settles'} the order of day and month"
            cause = f"it does not fit the format {self._format!r}" if self._format else cause
            cells = self._texts.gather(open_ones[:CELLS_SHOWN]).to_list()
            raise OpenDateError(f"{cells[0]!r} could be more than one day, and {cause}.", _ASK, cells, path=label)
        return pa.array(days, mask=days == 0).take(self._codes)


def _day_numbers(texts: pl.Series) -> Counts:
    """The ordinal of each text that is a spreadsheet's number for a day, as in a cell that lost its format, or else 0.

    Such a cell has no vote, so a column of nothing else holds no dates: five digits may as well be postal codes.
    """
    numbers = texts.str.extract(r"^([0-9]{5})(?:[.,][0-9]+)?$").cast(pl.Int64).fill_null(0).to_numpy()
    return np.where((numbers >= _DAY_NUMBERS.start) & (numbers < _DAY_NUMBERS.stop), numbers + _DAY_ZERO, 0)


def as_iso(days: pa.Int32Array) -> pl.Series:
    """What `Dates.days` gave, as YYYY-MM-DD."""
    coded = days.dictionary_encode()
    written = (pl.Series(coded.dictionary) - date(1970, 1, 1).toordinal()).cast(pl.Date).cast(pl.String)
    return written.gather(pl.Series(coded.indices))


def moments(
    texts: pa.LargeStringArray, format: str | None, label: str, others: Others = (), lead: int = SURE_LEAD
) -> pl.Series:
    """Numbers that order a column of dates, with or without times, or else of numbers. Null where there is neither."""
    cells, dates = plain_texts(pl.Series(texts)), Dates(texts, format)
    seen, numbers = dates.seen(), cells.cast(pl.Float64, strict=False)
    if not format and seen[UNREADABLE] and numbers.null_count() == cells.null_count():
        return numbers
    dates.refuse_if_no_dates(seen, label)
    days = pl.Series(dates.days(DateConvention.of(seen, format, others, lead), label))
    clocks = _microseconds(cells, format)
    if len(faulty := cells.filter(cells.is_not_null() & (days.is_null() | clocks.is_null()))):
        raise InputError(f"{faulty[0]!r} is not a date.", "Mend it, or list it under `also_missing`.", path=label)
    # From 1970, so that a float keeps the microseconds.
    return (days.cast(pl.Float64) - date(1970, 1, 1).toordinal()) * (SECONDS_A_DAY * 1e6) + clocks


def _microseconds(cells: pl.Series, format: str | None) -> pl.Series:
    """From the midnight in UTC of each cell's date to its time: 0 where it has none, and null for an impossible one."""
    fractions = pl.zeros(len(cells), eager=True)
    if not (format and has_clock(format)):  # without their days and fractions, few of the times are distinct
        cells = cells.str.replace_all(r"\s", " ").str.extract(TIME, 0)
        fractions = ("0." + cells.str.extract(r":\d\d[.,](\d{1,6})")).cast(pl.Float64).fill_null(0)
        cells = cells.str.replace(r"(:\d\d)[.,]\d+", "${1}")

    def seconds(text: str) -> float | None:
        if clock := time_of_day(text, format):
            return float(clock.seconds - (clock.ahead or 0))
        return None if re.search(TIME, text) else 0.0

    known = {text: seconds(text) for text in ["", *cells.drop_nulls().unique()]}
    return ((cells.fill_null("").replace_strict(known, return_dtype=pl.Float64) + fractions) * 1e6).round()


def as_directives(format: str) -> str:
    """A user's format of dates as `strptime` takes it. People also write DD/MM/YYYY, or YYYY-MM-DD HH:mm:ss."""
    if "%" not in format:
        directives = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m", "dd": "%d", "d": "%d"}
        format = re.sub(
            "(?i)(?<!%)(y+|m+|d+)", lambda match: directives.get(match[0].lower(), "?"), with_time_directives(format)
        )
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 13, tzinfo=UTC).strftime(format), format).date() == date(2001, 2, 13):
            return format
    raise ValueError(f"{format!r} does not give a day, a month and a year. Write it as in '%d/%m/%Y'.")


def date_readings(text: str) -> dict[str, date]:
    """For each order of day, month and year in which a text is a date, that date. Short years are 1930 to 2029."""
    return {order: date.fromordinal(day) for order, day in zip(ORDERS, _readings(text, None)[0], strict=True) if day}


def date_in_format(text: str, format: str) -> date | None:
    """The day that a text means in this format, or None if it is written otherwise. Short years are 1930 to 2029."""
    with suppress(ValueError):
        read = strptime(text, format).date()
        return date.fromordinal(_day(f"{read:%y}", str(read.month), str(read.day))) if "%y" in format else read
    return None


@lru_cache(1 << 17)
def _ordinal(text: str, convention: DateConvention) -> int:
    days = convention.days(text)
    return _OPEN if len(days) > 1 else sum(day.toordinal() for day in days)


@lru_cache(1 << 17)
def _readings(text: str, format: str | None) -> tuple[tuple[int, ...], int]:
    """The day under each order, or 0, and the cell's kind."""
    if not format and _ISO.fullmatch(text):  # the commonest spelling, at a tenth of the cost
        with suppress(ValueError):
            ordinal = date.fromisoformat(text).toordinal()
            return (ordinal,) * 3, _kind(_CERTAIN, ordinal)
    text = plain_characters(text)
    words = re.findall(r"[0-9]+|[^\W\d_]+", _FILLERS.sub(" ", re.sub(TIME, "", text).lower()))
    if (english := [IN_ENGLISH.get(word, word) for word in words]) != words:
        # The markers know only English, and `1. Januar 1900` must link no more than `1 January 1900` does.
        words = [] if whole_pattern((Placeholder.DATE,)).match(" ".join(english)) else english
    if len(words) == 1 and len(digits := words[0]) == 8 and digits.isdigit():
        is_year_first = digits[:2] in ("18", "19", "20") and _day(digits[:4], digits[4:6], digits[6:])
        words = [digits[:4], digits[4:6], digits[6:]] if is_year_first else [digits[:2], digits[2:4], digits[4:]]
        words *= bool(is_year_first) or digits[4:6] in ("18", "19", "20")
    days = [_day(*(words[order.index(part)] for part in "ymd")) if len(words) == 3 else 0 for order in ORDERS]
    vote = sum(bool(day) << at for at, day in enumerate(days))
    is_short = not any(len(word) == 4 and word.isdigit() for word in words)
    if vote and (len(words[0]) == 4 or not all(map(str.isdigit, words))):
        # Beside a month's name, as in 02-Mar-04, the year is last.
        days, vote = [next(filter(None, days))] * 3, _CERTAIN
    if format and (stated := date_in_format(text, format)):
        days, vote, is_short = [stated.toordinal()] * 3, vote or _CERTAIN, "%y" in format
    return tuple(days), vote if is_short or not vote else _kind(vote, max(days))


def _kind(vote: int, day: int) -> int:
    """Of a cell whose year has four digits."""
    decade = (date.fromordinal(day).year - _DECADES.start) // _DECADES.step
    return vote + _VOTES * (1 + min(max(decade, 0), len(_DECADES) - 1))


def _day(year: str, month: str, day: str) -> int:
    if not (len(year) in (2, 4) and len(day) <= 2 and (year + day).isdecimal()):
        return 0
    full_year = int(year) if len(year) == 4 else _LAST_YEAR - (_LAST_YEAR - int(year)) % 100
    number = int(month) if month.isdecimal() and len(month) <= 2 else MONTHS.get(month, 0)
    if full_year and 1 <= number <= 12 and 1 <= int(day) <= calendar.monthrange(full_year, number)[1]:
        return date(full_year, number, int(day)).toordinal()
    return 0


def _orders_of(vote: int) -> tuple[str, ...]:
    return tuple(order for at, order in enumerate(ORDERS) if vote >> at & 1)


def _order_in(format: str | None) -> str:
    """The order that a format gives to cells in other spellings. 2021-03-04 says nothing of 03/04/21."""
    letters = re.findall("%([dmbByY])", format or "")
    return "" if letters[:1] == ["Y"] else "".join(letters).lower().replace("b", "m")


def _last_year(decades: Counts) -> int | None:
    """The end of the hundred years around a column's four-digit ones, which reach little further ahead than those."""
    if not decades.any():
        return None
    shares = np.cumsum(decades) / decades.sum()
    first, last = (_DECADES[int(at)] for at in np.searchsorted(shares, (0.01, 0.99)))  # a few years may be slips
    return min((first + last + 9) // 2 + 50, max(_LAST_YEAR, last + 19))
