"""Files as people save them give the clean file's answer, or a message that names the cause."""

import csv
import io
import random
from datetime import date, datetime
from decimal import Decimal
from unittest.mock import patch

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import erbench
from answers import entities
from erbench import InputError
from erbench.core.threads import on_cores
from erbench.tables import ReadOptions, delimited, open_input

CLEAN = "id,name,city\nå1,Zoë Kovács,Oslo\n2,ZOË KOVÁCS,Oslo\n3,Bo,\n4,Cy,Bern\n"
RULES = {"features": {"who": ["name", "city"]}}
ANSWER = [("å1", "2"), ("2", "2"), ("3", "3"), ("4", "4")]

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars, and one at each end of line": CLEAN.replace(",", "|").replace("\n", "|\n"),
    "a separator after each row but the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "titles": 'Clients; "Oslo, Bern\nid,,\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n3", "\n\n,,\n  \n3") + "\n,,,,,\n",
    "capitals and spaces in the header": CLEAN.replace("id,name,city", " ID, Name ,CITY"),
    "short rows": CLEAN.replace("Bo,", "Bo"),
    "all quoted": "\n".join(",".join(f'"{cell}"' for cell in row.split(",")) for row in CLEAN.splitlines()),
    "spaces before quotes": CLEAN.replace(",Zoë Kovács", ', "Zoë Kovács" ').replace(",Cy", ', "Cy, Jr"'),
    "inch marks": CLEAN.replace("Bo", '5" Bo').replace("Cy", '6" Cy'),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-8 with a mark, quoted": CLEAN.replace("id", '"id"').encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "short rows, and no last line end": CLEAN.replace("Bo,", "Bo").replace("Cy,Bern\n", "Cy"),
    "a title of names and values": "Name,Clients\nFrom,2024-01-01\nTo,2024-02-01\n\n" + CLEAN,
    "a legend": "id,the client's number\nname,in full\ncity,of birth\n\n" + CLEAN,
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "a row of invisible characters": CLEAN + "\u200b,\ufeff ,\u00ad\n\u2060,,,\u200e\n",
    "cp1252 that is sound UTF-8 in places": CLEAN.replace("Bo", "„Fuß“ «\u00a0É\u00a0»").encode("cp1252"),
    "cp1252": CLEAN.encode("cp1252"),
    "cp1252 after a megabyte of ASCII": CLEAN.replace("\n", "\n" + (" " * 999 + "\n") * 1100, 1).encode("cp1252"),
}


@pytest.mark.parametrize("way", SAVED)
def test_gives_the_clean_files_answer(way, write):
    assert erbench.resolve(write("in.csv", SAVED[way]), RULES).table.rows() == ANSWER


def test_valid_utf8_is_never_taken_for_cp1252(write):
    data = write("in.csv", "id,name,city\nł,Tomasz Moniuszko,?\n1,Hubert Głuszko,?\n2,Inga Wyroba,€5\n3,M,x\u00a0y\n")
    assert erbench.resolve(data, RULES).table["id"][0] == "ł"


def test_a_named_encoding(write):
    data = write("in.csv", "id,name,city\nő,a,b\n".encode("cp1250"))
    assert erbench.resolve(data, RULES, encoding="cp1250").table["id"][0] == "ő"
    with pytest.raises(InputError, match="line 2: this is not utf-8"):
        erbench.resolve(data, RULES, encoding="utf-8")
    with pytest.raises(InputError, match="'klingon' is not known"):
        erbench.resolve(data, RULES, encoding="klingon")


def test_skipped_lines_are_counted(write):
    [read] = erbench.resolve(write("in.csv", "Title\n\n" + SAVED["blank rows"]), RULES).summary.inputs
    assert read == ("in", 4, "utf-8, commas", 2, 5)


START = 'Title\n\nid,name,city,note\n1,"two\nlines",x,\n\n2,b,x,\n'  # the next line is line 8


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("1,c,x,\n", "line 8: the id '1' was already used in line 4"),
        (" ,c,x,\n", "line 8: the id .* is empty"),
        (",,,only a note\n", "line 8: the id .* is empty"),
        ("3,Kiss, Eva,x,y\n", "line 8: the row has 5 cells"),
        ("3,Kiss, Eva,x,\n", "line 8: the row has 5 cells"),
        ('3,c,x,"open\n4,d,x,\n', "line 8: a quote opens"),
        ('3,"open,x,\n4,"d",x,\n5,e,x,\n', "line 8: a quote opens"),
        ('3,"two\nlines","open,\n4,d,x,\n', "line 9: a quote opens"),
        ('3,"Bo" Kim,x,\n', "line 8: a quote opens"),
    ],
)
def test_a_fault_names_its_line(rest, message, line_end, block_bytes, write, monkeypatch):
    monkeypatch.setattr("erbench.tables.delimited.BLOCK_BYTES", block_bytes)
    with pytest.raises(InputError, match=message):
        erbench.resolve(write("in.csv", (START + rest).replace("\n", line_end)), RULES)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "", "the file is empty"),
        ("in.csv", "id,name,name,city\n", "columns 2 and 3 are all called 'name'"),
        ("in.csv", "id,who,city\n", "no column 'name'"),
        ("in.csv", CLEAN.encode() + b"5,Andr\xe9,x\n", "line 6: this is not utf-8 text, at the byte 0xE9"),
        ("in.csv", CLEAN.encode() + b"5,\x81,x\n", "line 6: this is not utf-8"),
        ("in.csv", "id,name,city\n1,Łucja,x\n".encode() + b"2,\xe9,x\n", "line 3: this is not utf-8"),
        ("in.csv", b"id,name,city,\xe9\n1,Zo\xc3\xab,\xc3\xab,x\n", "line 1: this is not utf-8"),
        pytest.param("in.csv", b"id,name,city\n0,\xe9,x\n" + b" \n" * 600_000 + CLEAN.encode(), "line 2:", id="early"),
        ("in.csv", "id,name,city\n\u200b\ufeff,a,b\n", "line 2: the id .* is empty"),
        ("in.csv", 'id,name,city,"note\n1,a,b,c\n', "line 1: a quote opens"),
        ("in.csv", "id,name,city\n1,a,b,c\n2,a,b,c\n", "line 2: the row has 4 cells"),
        ("in.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "this is not text"),
        ("in.csv", "id,name,city\n1,a,b\n2,a", "line 3: the file ends in the middle of a row, after 2 of its 3"),
        ("in.csv", "id,name,city\n1,a\n2,a,b\n3", "line 4: the file ends in the middle"),
        ("in.csv", "id,name\nx,a\nid,name,city\ny,a,b\n", "line 3: a second table"),
        ("in.csv", "no,who\n1,a\n2,b\n\nid,name,city\n3,a,b\n", "line 5: a second table"),
        ("in.csv", "id,name,city\n1,a,b\nID,City,Name\n2,b,a\n", "line 3: a second table"),
        ("in.csv", "id,name,city\n1,a,b\nid,city\n2,b\n", "line 3: a second table"),
        ("in.csv", "id,name,city\n1,a,b\nid,name,city,zip\n2,a,b,7\n", "line 3: a second table"),
        ("in.parquet", CLEAN, "not a whole Parquet file"),
        ("in.xlsx", CLEAN, "not a whole xlsx file"),
        ("in.xls", CLEAN, "save it as CSV"),
        ("in.jsonl", '{"id": 1, "name": "a", "city": "b"}\n\n{"id": 2,\n', "line 3: this is not a JSON object"),
        ("in.jsonl", '{"id": 1, "name": "a", "city": "b"}\n\n{"id": "1"}\n', "line 3: the id '1'"),
    ],
)
def test_a_bad_file_is_refused(name, content, message, write):
    with pytest.raises(InputError, match=message):
        erbench.resolve(write(name, content), RULES)


def test_the_parts_do_not_depend_on_the_cores(write, monkeypatch):
    monkeypatch.setattr("erbench.tables.delimited.BLOCK_BYTES", 40)
    cells = ['"a\nb\nc"', "plain", ' "spaced, out" ', '"x\n' + "y" * 90 + '"', '"say ""no"""']
    path = write("in.csv", "id,name\n" + "".join(f"{row},{cells[row % 7 % 5]}\n" for row in range(60)))
    readings = []
    for cores in (1, 2, 9):
        with on_cores(cores):
            [table] = open_input(path, lambda _: ["id"], ReadOptions()).tables
        readings.append([names.to_pylist() for part in range(table.parts) for [names] in table.read(part, [1])])
    assert readings[0] == readings[1] == readings[2]
    texts = ["a\nb\nc", "plain", "spaced, out", "x\n" + "y" * 90, 'say "no"']
    assert [name for part in readings[0] for name in part] == [texts[row % 7 % 5] for row in range(60)]


def test_a_row_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr("erbench.tables.delimited.BLOCK_BYTES", 16)
    monkeypatch.setattr("erbench.tables.delimited.LONGEST_ROW", 64)
    with pytest.raises(InputError, match="line 2: the row is longer"):
        erbench.resolve(write("in.csv", "id,name,city\n1,a," + "b" * 200), RULES)


def cells_of(data, columns):
    [table] = open_input(data, lambda _: columns, ReadOptions()).tables
    batches = (batch for part in range(table.parts) for batch in table.read(part, range(len(columns))))
    return [list(row) for batch in batches for row in zip(*(cells.to_pylist() for cells in batch), strict=True)]


@settings(max_examples=300)
@given(
    rows=st.lists(st.lists(st.text('a ,;"\n\ré\ufeff', max_size=5), min_size=1, max_size=3), max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_bytes=st.sampled_from([1, 7, 1000]),
)
def test_what_the_csv_module_writes_comes_back(rows, separator, quoting, block_bytes, tmp_path_factory):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "round-trip.csv"
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["x", "y", "z"], *rows])
    path.write_bytes(text.getvalue().encode())
    with patch("erbench.tables.delimited.BLOCK_BYTES", block_bytes):
        assert cells_of(path, "xyz") == [row + [""] * (3 - len(row)) for row in rows]


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        (pa.array([7.0, float("nan"), None, 1e15]), ["7", None, None, "1000000000000000"]),
        (pa.array([7.0, 0.5, 1e20, 1e-7]), ["7", "0.5", "100000000000000000000", "0.0000001"]),
        (pa.array([0.1], pa.float32()), ["0.1"]),
        (pa.array([9007199254740993]), ["9007199254740993"]),
        (pa.array([Decimal("7.00"), Decimal("7.50")]), ["7.00", "7.50"]),
        (pa.array([Decimal(7), Decimal("0.5")], pa.decimal128(38, 10)), ["7", "0.5"]),
        (pa.array([Decimal(0), Decimal("1e-9")], pa.decimal128(20, 9)), ["0.000000000", "0.000000001"]),
        (pa.array([date(1970, 3, 2)]), ["1970-03-02"]),
        (pa.array([datetime(1970, 3, 2), datetime(1970, 3, 2, 9, 5)]), ["1970-03-02", "1970-03-02 09:05:00"]),
        (pa.array([True, None]), ["true", None]),
        (pa.array(["a", None, "a"]).dictionary_encode(), ["a", None, "a"]),
        (pa.array([b"text"]), ["text"]),
        (pa.array([b"\xff\x00", b"ab"], pa.binary(2)), ["ff00", "6162"]),
    ],
)
def test_typed_cells_read_as_a_person_sees_them(cells, texts, tmp_path):
    pq.write_table(pa.table({"x": cells}), tmp_path / "in.parquet")
    assert cells_of(tmp_path / "in.parquet", "x") == [[text] for text in texts]


def test_json_lines_keep_numbers_and_late_columns(write, monkeypatch):
    monkeypatch.setattr("erbench.tables.json_lines.BATCH_ROWS", 1)
    data = write("in.jsonl", '{"x": 9007199254740993}\n{"x": "007", "y": 2.0}\n{"x": 12.50, "y": null}\n')
    assert cells_of(data, "xy") == [["9007199254740993", None], ["007", "2"], ["12.50", None]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_with_a_cover_sheet_titles_and_typed_cells(tmp_path):
    path = tmp_path / "in.xlsx"
    rows = [["Clients"], [], ["ID", "Born"], [7, datetime(1970, 3, 2)], [], [8.0, "1970-03-02"], [9, None]]
    book = workbook(path, cover=[["Made by the archive"]], data=rows)
    book["data"]["A4"].number_format = "000\\-00"
    book.save(path)
    assert entities(path, {"born": ["born"]}) == [["000-07", "8"]]
    book["data"]["A8"] = 9
    book.save(path)
    with pytest.raises(InputError, match="line 8: the id '9' was already used in line 7"):
        entities(path, {"born": ["born"]})


def test_two_fitting_sheets_need_a_choice(tmp_path):
    path, header = tmp_path / "in.xlsx", ["id", "name", "city"]
    workbook(path, old=[header, [1, "a", "b"]], new=[header, [2, "a", "b"]])
    with pytest.raises(InputError, match="--sheet"):
        erbench.resolve(path, RULES)
    assert erbench.resolve(path, RULES, sheet="new").table["id"].to_list() == ["2"]


@pytest.mark.parametrize("name", ["parts", "parts/*.csv"])
def test_a_folder_or_glob_is_one_source(name, write, tmp_path):
    write("parts/0.csv", "id,name,city\n1,a,b\n")
    write("parts/1.csv", "city;name;id\nb;a;2\n")
    write("parts/_SUCCESS", "")
    assert erbench.resolve(tmp_path / name, RULES).table.rows() == [("1", "1"), ("2", "1")]
    write("parts/2.csv", "id,name,city\n1,c,d\n")
    with pytest.raises(InputError, match=r"2.csv, line 2: the id '1' was already used in .*0.csv, line 2"):
        erbench.resolve(tmp_path / name, RULES)


@pytest.mark.parametrize("wanted", [(), ("id",)])
@pytest.mark.parametrize(
    ("text", "above"),
    [
        (",name,city\n0,Ann,Oslo\n1,Bo,Bern\n", 0),
        (",name\n0,Ann\n1,Bo\n", 0),
        ("name,,city\nAnn,x,Oslo\nBo,y,Bern\n", 0),
        ("Clients,,,\n\nname,\u200b,city,\nAnn,,,\nBo,y,Bern,1\nCy,y,Oslo,2\n", 2),
        ("name,,age\nAnn,x,n/a\nBo,x,4\nCy,y,5\n", 0),
        ("Clients,,\nname,age,city\nAnn,3,Oslo\n", 1),
        ("Exported by,Eva,\nname,age,city\nAnn,3,Oslo\n", 1),
        ("Exported,2020-01-02,\nname,job,city\nAnn,cook,Oslo\n", 1),
        ("Clients, Oslo\nname,job,city\nAnn,cook,Oslo\n", 1),
        ("name,state\nAnn,WA\nBo,ID\nCy,OR\n", 0),
        ("name,state\nAnn,ID\n", 0),
    ],
)
def test_the_header_is_found_with_no_name_to_go_by(text, above, wanted, write):
    [table] = open_input(write("in.csv", text), lambda _: wanted, ReadOptions()).tables
    assert table.lines_above == above


def test_an_id_in_the_second_of_two_rows_of_headings_marks_the_header(write):
    [table] = open_input(write("in.csv", "Key,Client\nid,name\n1,a\n2,b\n"), lambda _: ["id"], ReadOptions()).tables
    assert table.header == ["id", "name"]


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
def test_tables_in_memory(make):
    assert entities(make({"id": [1, 2, 3], "code": [7.0, None, 7.0]}), {"code": ["code"]}) == [["1", "3"]]


def test_pandas_with_mixed_objects_and_ids_in_its_index():
    frame = pd.DataFrame({"code": [7, "7", float("nan"), None]}, index=pd.Index(list("abcd"), name="id"))
    assert entities(frame, {"code": ["code"]}) == [["a", "b"]]


def test_two_inputs_of_one_name_are_refused(write):
    with pytest.raises(InputError, match="2 inputs are called 'in'"):
        erbench.resolve([write("a/in.csv", CLEAN), write("b/in.csv", CLEAN)], RULES)


@pytest.mark.parametrize("seed", range(40))
def test_the_fast_way_through_plain_rows_reads_as_arrow_does(write, monkeypatch, seed):
    rng, width = random.Random(seed), seed % 4 + 1
    pieces, end = ["a", "bc", " ", "é", "x" * 30, "\ufeff"], "\r\n" if seed % 3 else "\n"
    rows = [",".join("".join(rng.choices(pieces, k=rng.randrange(3))) for _ in range(width)) + end for _ in range(300)]
    for odd in rng.choices(["\n", "a\r", "a\r\n", '"a"\n', "a\n"], k=seed % 5):
        rows.insert(rng.randrange(300), odd)
    path = write("in.csv", ",".join("abcd"[:width]) + end + "".join(rows))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    monkeypatch.setattr(delimited, "_TAIL", 60)

    def read():
        table, columns = delimited.DelimitedTable(path, ["a"], ReadOptions()), sorted({0, width - 1})
        batches = [arrays for part in range(table.parts) for arrays in table.read(part, columns)]
        return table, [row for arrays in batches for row in zip(*(array.to_pylist() for array in arrays), strict=True)]

    by_arrow = read()[1]
    monkeypatch.setattr(delimited, "_WORTH_COMPILING", 0)
    table, fast = read()
    assert fast == by_arrow
    assert any(map(table._plain_rows, range(table.parts)))


def test_mirrored_pairs_with_no_header_are_no_second_table(write):
    result = write("out.csv", "id,entity\na,a\nb,a\nc,c\n")
    assert erbench.evaluate(result, write("gold.csv", "a,b\nb,a\n")).scores.pairwise.f1 == 1
