"""Workbooks, in and out."""

import tempfile
from zipfile import ZipFile

import openpyxl
import polars as pl
import pyarrow as pa
import pytest

import erbench
from erbench.tables import ReadOptions, open_input, write_frame, write_tables
from erbench.tables.outputs import read_frame

HARD = [
    "=1+1",
    "#N/A",
    "007",
    " a ",
    "a\r\nb",
    "\0\x0b\x1f\uffff",
    "_x000D_",
    "_x005F_x000D_",
    "_x000D\r",
    "x005F_",
    "😀",
]
RULES = {"features": {"mail": ["mail"]}}


def test_every_text_survives_and_is_stored_as_text(tmp_path):
    frame = pl.DataFrame({"=A1": [*HARD, "😀", "\r" * 32_767, None], "n": range(len(HARD) + 3)})
    write_frame(frame, out := tmp_path / "out.xlsx")
    assert read_frame(str(out)).equals(frame.cast(pl.String))
    cells = [cell for row in openpyxl.load_workbook(out).active for cell in row if cell.value is not None]
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert b"<f" not in ZipFile(out).read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.nulls(1 << 20), "over 1,048,575 rows"),
        (["a", "b" * 32_768], "row 3, column 'id', has over 32,767"),
        (["😀" * 16_384], "row 2"),
    ],
)
def test_what_excel_cannot_hold_is_refused_and_leaves_nothing(tmp_path, monkeypatch, column, cause):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    table = pa.table({"id": column})
    with pytest.raises(erbench.InputError, match=cause):
        write_tables([table[:1], table[1:]], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("algorithm", ["indexed", "disk-index", pytest.param("spark", marks=pytest.mark.slow)])
def test_a_result_as_a_workbook(tmp_path, algorithm):
    people = pl.DataFrame({"id": ["=1", "007", "x"], "mail": ["a@b.c", "a@b.c", "d@e.f"]})
    erbench.resolve(people, RULES, algorithm=algorithm, out=tmp_path / "out.xlsx")
    assert sorted(read_frame(str(tmp_path / "out.xlsx")).rows()) == [("007", "=1"), ("=1", "=1"), ("x", "x")]


@pytest.mark.parametrize(
    ("name", "text", "numbers"),
    [
        ("a.csv", '"Two\nlines"\n\nid,"ma\nil"\n1,"a\nb"\n\n,\n2,c\n', [4, 7]),
        ("a.csv", "id,mail\r\n1,a\r\n\r\n2,b", [2, 4]),
        ("a.jsonl", '\n{"id": 1}\n\n{"id": 2}\n', [2, 4]),
    ],
)
def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, name, text, numbers):
    (tmp_path / name).write_bytes(text.encode())
    [table] = open_input(tmp_path / name, lambda _: ["id"], ReadOptions()).tables
    ids = [cell for part in range(table.parts) for [cells] in table.read(part, [0]) for cell in cells.to_pylist()]
    assert [number for number, cell in enumerate(ids, table.first_row_number) if cell] == numbers
