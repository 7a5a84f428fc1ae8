"""Tables of text as CSV, against Polars' writer."""

from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erbench.output.csv_text import for_writing

TEXTS = st.text('a é,\t"\r\n\0', max_size=3) | st.text("xyz", min_size=15, max_size=40)


@settings(max_examples=60)
@given(
    names=st.lists(TEXTS, min_size=3, max_size=3, unique=True),
    rows=st.lists(st.tuples(*[st.none() | TEXTS] * 3), max_size=5),
    width=st.integers(1, 3),
    separator=st.sampled_from(",\t"),
    quotes_empty=st.booleans(),
)
def test_the_bytes_are_those_of_polars(names, rows, width, separator, quotes_empty):
    columns = [[row[column] for row in rows] for column in range(width)]
    table = pa.table([pa.array(["skipped", *cells], pa.string())[1:] for cells in columns], names[:width])
    text = for_writing(Path("a.csv" if separator == "," else "a.tsv"), table, quotes_empty)
    expected = columns if quotes_empty else [[cell or None for cell in cells] for cells in columns]
    frame = pl.DataFrame(
        {name: pl.Series(cells, dtype=pl.String) for name, cells in zip(names, expected, strict=False)}
    )
    assert b"".join([text.header, *text.lines]).decode() == frame.write_csv(separator=separator)


def test_a_long_table_comes_in_pieces():
    table = pa.table({"n": pa.array(range(150_000)).cast(pa.string())})
    lines = for_writing(Path("a.csv"), table).lines
    assert len(lines) > 1
    assert b"".join(lines).decode().split() == table["n"].to_pylist()


@pytest.mark.parametrize(("out", "cell"), [("a.parquet", "text"), ("a.csv", 1.5)])
def test_other_formats_and_types_are_left_to_their_writers(out, cell):
    table = pa.table({"a": [cell]})
    assert for_writing(Path(out), table) is table
