"""The one reading of numbers."""

from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erbench.values.numbers import amounts, bare_numbers, number_readings


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1.234.567", "1234567"),
        ("(5.00)", "-5"),
        ("1 234,50 €", "1234.5"),
        ("$1,234.50", "1234.5"),
        ("12,34,567", "1234567"),
        ("5-", "-5"),
        ("１２．５", "12.5"),
        ("١٢٫٥", "12.5"),
        ("\u200e−7", "-7"),
        ("1700000000000000123", "1700000000000000123"),
        ("9" * 38, "9" * 38),
    ],
)
def test_clean_and_dedupe_read_the_same_number(text, number):
    assert set(number_readings(text).values()) == {Decimal(number)}
    assert amounts(pl.Series([text]))[0] == pytest.approx(float(number))


@pytest.mark.parametrize(("others", "number"), [(["2,5"], 1.234), (["2.5"], 1234), (["2,5"] * 4 + ["2.5"], 1.234)])
def test_the_column_settles_the_decimal_mark(others, number):
    assert amounts(pl.Series(["1,234", *others]))[0] == number


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from([*"1.,' -+()$e٣", "234", "00", "Rs."]), max_size=6).map("".join), min_size=1))
def test_a_column_is_read_as_its_cells_are(cells):
    for cell, row in zip(cells, bare_numbers(pl.Series(cells)).iter_rows(named=True), strict=True):
        read = {mark: Decimal(text) for mark, text in row.items() if text is not None}
        assert {mark: number for mark, number in read.items() if abs(number) < 10**38} == number_readings(cell)
