"""Times of day, and the moments by which merged records are ordered."""

from decimal import Decimal

import pyarrow as pa
import pytest

from erbench import InputError
from erbench.values.dates import as_directives, moments
from erbench.values.times import bare_time


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("14:30", (52200, None)),
        ("12 AM", (0, None)),
        ("12:00:01,25 p.m. -03:30", (Decimal("43201.25"), -12600)),
        ("０:０１Z", (60, 0)),
        ("24:00", (86400, None)),
        *((text, None) for text in ("24:01", "13:00 am", "9:60", "9", "9:00+25", "2020-01-01 9:00")),
    ],
)
def test_a_time_alone(text, expected):
    assert bare_time(text) == expected


def test_a_format_may_spell_out_its_time():
    assert as_directives("YYYY-MM-DDTHH:mm:ss.SSSzz") == "%Y-%m-%dT%H:%M:%S.%f%z"


@pytest.mark.parametrize(
    ("format", "rising"),
    [
        (None, ["2020-01-02 01:00+02", "2020-01-02", "2020-01-02 12:30\u202fAM", "2020-01-02T00:30:00.000001", None]),
        ("%d.%m.%Y %Hh%M", ["02.01.2020 09h05", "02.01.2020 10h00", "2020-01-02 11:00", None]),
    ],
)
def test_moments_keep_the_time_of_day(format, rising):
    *found, missing = moments(pa.array(rising, pa.large_string()), format, "c").to_list()
    assert (found, missing) == (sorted(set(found)), None)


def test_an_impossible_time_is_no_moment():
    with pytest.raises(InputError, match="25:00' is not a date"):
        moments(pa.array(["2020-01-02 25:00"], pa.large_string()), None, "c")
