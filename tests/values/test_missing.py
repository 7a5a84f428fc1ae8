"""Which cells are missing by default, and the compiled sieve held to that definition."""

from datetime import date
from itertools import product

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erbench.values.missing import Markers
from erbench.values.placeholders import Placeholder
from erbench.values.text_column import TextColumn

NOTHING = [
    *("#REF!", "#DIV/0!", "#NAME?", "#value!", "#NV", "#¡VALOR!", "#ЗНАЧ!", "Err:502", "########"),
    *("<NA>", "NaT", "(null)", "[NULL]", "<nil>", "n.a.", "N.A.", "(blank)", "undefined", "Not  available", "Ｎ／Ａ"),
    *("—", ".", "...", "…", "- -", "??", "؟", "。", "()", "[]", "/ /", "_", "−", "\u200e-"),
    *("4.47701E+11", "4,48E+11", "1E+15", "-1.2e+18", "1.2345678901234568e+16"),
    *("0000", "000-000-0000", "(000) 000-0000", "+1 000 000 0000", "+36 (00) 000", "000.000.0000", "０００００"),
    *("0000-00-00", "00/00/0000", "0000-00-00 00:00:00", "00000000-0000-0000-0000-000000000000"),
    *("1900-01-01", "1/1/1900", "01-JAN-1900", "1900-01-01T00:00:00Z", "1/1/1900 12:00:00 AM", "00.01.1900"),
    *("9999-12-31", "12/31/9999", "9999-12-31 23:59:59.997", "99991231", "0001-01-01", "1899-12-30", "1753-01-01"),
    *("unknown@example.com", "NoEmail@none.com", "no-reply@shop.example", "none@", "test@test.com", "na@na.com"),
]
SOMETHING = [
    *("Na", "Null", "Nat", "Nil", "Nan", "Blank", "#1", "#hashtag", "A.", "-5", "+", "$$", "é", "ア", "ب"),
    *("0", "00", "000", "0.00", "0.0000", "0,000", "00:00", "00:00:00", "1111111", "10000", "+1000000", "200000000"),
    *("1.5e+3", "1e5", "1.5E-11", "4.47701234567E+11", "1E+05", "4.477012"),
    *("1970-01-01", "1900-01-02", "1900-11-01", "11/1/1900", "1900", "9999", "1900-01-01 14:30", "2000-12-31"),
    *("unknown.soldier@example.com", "na@example.com", "nonet@example.com", "test@example.com"),
]


def found_missing(cells, markers):
    return TextColumn(pa.array(cells, pa.large_string()), markers).is_missing().tolist()


def test_what_is_missing_by_default():
    cells = NOTHING + SOMETHING
    assert [cell for cell in cells if cell in Markers()] == NOTHING
    for _ in ("while new characters are learnt", "from the table"):
        assert [cell for cell, lacks in zip(cells, found_missing(cells, Markers()), strict=True) if lacks] == NOTHING


def test_missing_replaces_them_all():
    cells = [*NOTHING, "x"]
    lacking = found_missing(cells, Markers.of(["x"], []))
    assert [cell for cell, lacks in zip(cells, lacking, strict=True) if lacks] == ["[]", "x"]  # an empty list is empty


def test_markers_are_counted_as_they_are_written():
    column = TextColumn(pa.array(["#REF!", " #REF!\u200b", "0000", "1"], pa.large_string()), Markers())
    assert column.markers_seen() == {"#REF!": 2, "0000": 1}


def test_a_placeholder_day_in_any_usual_spelling():
    days = [date(1900, 1, 1), date(9999, 12, 31), date(1899, 12, 30), date(1753, 1, 1)]
    orders = [
        ("%Y", "%m", "%d"),
        *((*pair, "%Y") for d, m in product(("%d", "%-d"), ("%m", "%-m", "%b", "%B")) for pair in ((d, m), (m, d))),
    ]
    cells = [day.strftime(gap.join(order)) for day in days for order in orders for gap in ("-", "/", ".", " ", ". ")]
    assert [cell for cell, lacks in zip(cells, found_missing(cells, Markers()), strict=True) if not lacks] == []


@pytest.mark.parametrize("kind", Placeholder, ids=lambda kind: kind.name)
@settings(max_examples=200)
@given(data=st.data(), dress=st.sampled_from(["{}", " {}", "\u202a{}\u202c", "{}x", "{}1"]), is_upper=st.booleans())
def test_the_sieve_finds_what_the_definition_does(kind, data, dress, is_upper):
    cell = dress.format(data.draw(st.from_regex(kind.value[0], fullmatch=True)))
    cells = [cell.upper() if is_upper else cell] * 2 + ["padding, so that the others are read by words"]
    assert found_missing(cells, Markers()) == [one in Markers() for one in cells]
