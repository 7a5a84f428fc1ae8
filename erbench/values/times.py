"""Times of day as people write them, alone or after a date: 14:30, 2:30:15.5 pm, or 14:30+02:00."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple

from erbench.values.characters import plain_characters

TIME = (
    r"(?i)(?:T|,?\s+(?:at\s+)?)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
    r"\s*([ap]\.?m\.?)?\s*(Z|UTC|GMT|[+-]\d\d:?\d\d|[+-]\d\d)?$"
)
"""A pattern for the time that ends a cell, with what parts it from the date."""
SECONDS_A_DAY = 86400
_TIME, _BARE_HOUR = re.compile(TIME), re.compile(r"(?i)^(\d{1,2})(?=\s*[ap]\.?m)")
_SPELLED_OUT = re.compile(r"(?i)hh?([:.]?)m[mi](?:([:.]?)ss(?:([.,])[sf]+)?)?(?:( ?)(am/pm|tt|a))?(?:( ?)(zz+|x+))?")


class TimeOfDay(NamedTuple):
    """What a clock showed, and in which zone if the cell says so."""

    seconds: Decimal
    """Since midnight, with every digit of their fraction. 24:00 is the end of the day."""
    ahead: int | None = None
    """The seconds by which the zone is ahead of UTC."""


def time_of_day(text: str, format: str | None = None) -> TimeOfDay | None:
    """Return the time that ends a trimmed cell, or that it has in this `format`. None if no clock shows such a time.

    >>> time_of_day("2020-03-02 12:05:01.5 a.m. +01:00")
    TimeOfDay(seconds=Decimal('301.5'), ahead=3600)
    """
    text = plain_characters(text)
    if format and has_clock(format) and (stated := time_in_format(text, format)):
        return stated
    return _read(_TIME.search(text))


def bare_time(text: str) -> TimeOfDay | None:
    """Return the time that a trimmed cell is, such as 14:30 or 2 pm, or None if it is anything more or else."""
    return _read(_TIME.match(" " + _BARE_HOUR.sub(r"\1:00", plain_characters(text))))


def strptime(text: str, format: str) -> datetime:
    """`datetime.strptime`, whose %Z takes only UTC and GMT, and not the names of the machine's own zone as well."""
    if "%Z" in format:
        text, format = re.sub("(?i)GMT", "UTC", text), format.replace("%Z", "UTC")
    return datetime.strptime(text, format)


def time_in_format(text: str, format: str) -> TimeOfDay | None:
    """Return the time that a text means in a format of `strptime`, or None if it is written otherwise."""
    with suppress(ValueError):
        read = strptime(plain_characters(text), format)
        seconds = (read.hour * 60 + read.minute) * 60 + read.second + Decimal(read.microsecond).scaleb(-6)
        return TimeOfDay(seconds, None if (ahead := read.utcoffset()) is None else int(ahead.total_seconds()))
    return None


def split_time(text: str) -> tuple[str, str]:
    """Return a cell's text before its time, and the rest, which is empty if it has none. The time may be impossible."""
    start = match.start() if (match := _TIME.search(text)) else len(text)
    return text[:start], text[start:]


def at_time(day: date, clock: TimeOfDay) -> datetime | None:
    """Return the moment of a day at that time, to the microsecond and in its zone. None past the calendar's ends."""
    zone = None if clock.ahead is None else timezone(timedelta(seconds=clock.ahead))
    with suppress(OverflowError):
        moment = datetime.combine(day, time(), zone) + timedelta(microseconds=int(clock.seconds * 10**6))
        in_utc(moment)
        return moment
    return None


def as_time(clock: TimeOfDay) -> time:
    """Return a time with no date, in UTC if it names a zone. 24:00 is the day's last microsecond."""
    if clock.seconds >= SECONDS_A_DAY and not clock.ahead:
        return time.max
    return (datetime(2000, 1, 2) + timedelta(microseconds=int((clock.seconds - (clock.ahead or 0)) * 10**6))).time()


def in_utc(value: Any) -> Any:
    """Return a datetime that names a zone as UTC's, without the zone. Any other value is returned as it is."""
    if isinstance(value, datetime) and (ahead := value.utcoffset()) is not None:
        return value.replace(tzinfo=None) - ahead
    return value


def has_clock(format: str) -> bool:
    """Whether a format of `strptime` has a time of day."""
    return bool(re.search("%[HIXc]", format))


def with_time_directives(format: str) -> str:
    """Return a format with its time, such as HH:mm:ss, as `strptime` takes it. The rest is left as it is.

    >>> with_time_directives("DD/MM/YYYY hh:mm AM/PM")
    'DD/MM/YYYY %I:%M %p'
    """

    def directives(match: re.Match[str]) -> str:
        before = zip(match.group(1, 2, 3, 4, 6), "MSfpz", strict=True)
        return ("%I" if match[5] else "%H") + "".join(f"{gap}%{letter}" for gap, letter in before if gap is not None)

    return _SPELLED_OUT.sub(directives, format)


def _read(match: re.Match[str] | None) -> TimeOfDay | None:
    if not match:
        return None
    hour, minute, second = int(match[1]), int(match[2]), Decimal((match[3] or "0").replace(",", "."))
    half, zone = (match[4] or " ")[0].lower(), (match[5] or "").replace(":", "")
    if hour > {"a": 12, "p": 23, " ": 24}[half] or minute > 59 or second >= 61 or (hour == 24 and minute + second):
        return None
    hour = hour if half == " " else hour % 12 + 12 * (half == "p")
    hours_ahead, minutes_ahead = (int(zone[:3]), int(zone[0] + (zone[3:] or "0"))) if zone[1:].isdigit() else (0, 0)
    if abs(hours_ahead) > 23 or abs(minutes_ahead) > 59:
        return None
    return TimeOfDay((hour * 60 + minute) * 60 + second, (hours_ahead * 60 + minutes_ahead) * 60 if zone else None)
