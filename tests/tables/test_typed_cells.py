"""A cell of any type has a text, and a column of any type or name can be carried along."""

import json
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erbench
from erbench.tables import ReadOptions, open_input
from erbench.tables.cells import as_text, format_value, is_blank, is_blank_text
from erbench.tables.inputs import to_arrow
from erbench.tables.outputs import read_frame

RULES = {"features": {"name": ["name"]}}
UNUSUAL = [
    (pa.array([["a", None], []]), ['["a", null]', None]),
    (pa.array([[1.5, 2.0], None], pa.list_(pa.float32(), 2)), ['["1.5", "2"]', None]),
    (pa.array([[True], None], pa.large_list_view(pa.bool_())), ["[true]", None]),
    (pa.array([{"b": [1], "a": 'x"'}, {"b": None, "a": None}]), ['{"a": "x\\"", "b": ["1"]}', None]),
    (pa.array([[(2, "x"), (1, None)], []], pa.map_(pa.int8(), pa.string())), ['{"1": null, "2": "x"}', None]),
    (pa.array([b"\xff\x00", "é".encode()]), ["ff00", "é"]),
    (pa.array([b"\x00\x01", None]), ["0001", None]),
    (pa.array([1, 0], pa.timestamp("ns")), ["1970-01-01 00:00:00.000000001", "1970-01-01"]),
    (pa.array([-1, None], pa.timestamp("ns", "UTC")), ["1969-12-31 23:59:59.999999999+00:00", None]),
    (pa.array([1001, 0], pa.time64("ns")), ["00:00:00.000001001", "00:00:00"]),
    (pa.array([1, 90 * 10**9], pa.duration("ns")), ["0:00:00.000000001", "0:01:30"]),
    (pa.array([2**62, None], pa.duration("s")), [str(2**62), None]),
    (pa.array([253402300800000, None], pa.timestamp("ms")), ["10000-01-01 00:00:00.000", None]),
    (pa.array([60, None], pa.timestamp("ms", "Nowhere/Land")), ["1970-01-01 00:00:00.060", None]),
    (pa.array(np.array([0.5, np.nan], np.float16)), ["0.5", None]),
    (pa.array([Decimal("1.50"), None], pa.decimal32(5, 2)), ["1.50", None]),
    (pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()), [str(uuid.UUID(int=1)), None]),
    (pa.array(['{"a":1}', None], pa.json_()), ['{"a":1}', None]),
    (pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)), ['["1", "0"]', '["0", "1"]']),
    (pa.array([(1, 2, 3), None], pa.month_day_nano_interval()), ['["1", "2", "3"]', None]),
    (pa.RunEndEncodedArray.from_arrays([2], ["a"]), ["a", "a"]),
    (pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])]), ["1", "b"]),
]


def texts_of(data):
    [table] = open_input(data, lambda _: (), ReadOptions()).tables
    return [
        [cell for part in range(table.parts) for [cells] in table.read(part, [at]) for cell in cells.to_pylist()]
        for at in range(len(table.header))
    ]


@pytest.mark.parametrize(("cells", "texts"), UNUSUAL, ids=[str(cells.type) for cells, _ in UNUSUAL])
def test_every_type_has_a_text(cells, texts):
    assert as_text(cells).to_pylist() == texts
    assert as_text(cells[1:]).to_pylist() == texts[1:]
    assert is_blank(cells).tolist() == [text is None for text in texts]


TEXTS = st.none() | st.text('a"\\\né😀:, ', max_size=3)
STRUCTS = st.none() | st.fixed_dictionaries({"z": TEXTS, 'a"': st.none() | st.lists(st.none() | st.integers(0, 9))})


@given(st.lists(st.tuples(STRUCTS, st.none() | st.lists(STRUCTS, max_size=2)), max_size=4))
def test_arrow_and_python_write_the_same_json(rows):
    kind = pa.struct({"z": pa.string(), 'a"': pa.list_(pa.int8())})
    for values, own in zip(zip(*rows, strict=True), (kind, pa.list_(kind)), strict=False):
        assert as_text(pa.array(values, own)).to_pylist() == list(map(format_value, values))


def test_a_list_reads_alike_from_every_format(tmp_path, write):
    lists = [["a", "é"], [], None]
    pl.DataFrame({"x": lists}).write_parquet(parquet := tmp_path / "in.parquet")
    lines = write("in.jsonl", "".join(json.dumps({"x": cell}) + "\n" for cell in lists))
    for data in (parquet, lines, pl.DataFrame({"x": lists}), pd.DataFrame({"x": lists}), pd.read_parquet(parquet)):
        assert texts_of(data) == [['["a", "é"]', None, None]]


@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, pd.NaT])
def test_a_pandas_column_of_texts_keeps_them_and_its_missing_cells(missing):
    frame = pd.DataFrame({"texts": ["007", missing, "Éva"], "mixed": ["007", missing, 7.0]})
    assert to_arrow(frame).to_pydict() == {"texts": ["007", None, "Éva"], "mixed": ["007", None, "7"]}


def test_types_that_only_pandas_or_polars_has():
    frame = pd.DataFrame({"a": pd.PeriodIndex(["2020-01"], freq="M"), "b": [1j], "c": pd.arrays.SparseArray([1])})
    assert texts_of(frame) == [["2020-01"], ["1j"], ["1"]]
    frame = pl.DataFrame([pl.Series("a", [2**100], pl.Int128), pl.Series("b", [range(2)], pl.Object)])
    assert texts_of(frame) == [[str(2**100)], ["range(0, 2)"]]


def test_blank_is_the_same_for_a_column_and_a_text():
    texts = [
        chr(code) + " "
        for code in range(sys.maxunicode)
        if code < 0xD800 or 0xE000 <= code < 0x20000 or code >> 12 == 0xE0
    ]
    texts += ["", " a", "\u200ba"]
    assert is_blank(pa.array(texts)).tolist() == list(map(is_blank_text, texts))


def test_parquet_columns_of_one_name_or_none_stay_apart(tmp_path):
    pq.write_table(pa.table([["1"], [{"b": 2}], ["3"], ["4"], ["5"]], ["x", "a", "x", "a.b", ""]), tmp_path / "in.pq")
    assert texts_of(tmp_path / "in.pq") == [["1"], ['{"b": "2"}'], ["3"], ["4"], ["5"]]


def test_a_column_of_any_type_is_carried_along(tmp_path):
    names = ["id", "name", *["x", ""] * (len(UNUSUAL) // 2)]
    table = pa.table([[1, 2], ["Eva Kiss"] * 2, *(cells for cells, _ in UNUSUAL)], names)
    first = tuple(texts[0] for _, texts in UNUSUAL)
    result = erbench.resolve(table, RULES, keep_columns=True, merged=tmp_path / "merged.csv")
    assert result.table.row(0)[3:] == first
    erbench.sample(table, out=tmp_path / "sample.parquet")
    assert read_frame(str(tmp_path / "sample.parquet")).row(0)[2:] == first
    erbench.clean(table, {"columns": {"id": {"required": True}}}, out=tmp_path / "out")
    assert read_frame(str(tmp_path / "out/clean.csv")).row(0)[2:] == first
    assert erbench.dedupe(table, columns=["name"]).table["entity"].to_list() == ["1", "1"]


@pytest.mark.parametrize("name", ["^price$", "*"])
def test_a_name_that_polars_takes_for_a_pattern(name, tmp_path):
    people = ["Eva Kiss, 12 Elm Street", "Bo Kim, 7 Oak Road", "Eva Kiss, 12 Elm Street", "Ann Lee, 3 Mill Lane"]
    table, entities = pa.table({name: people, "price": ["1", "2", "1", "4"]}), ["1", "2", "1", "4"]
    assert erbench.dedupe(table, save_model=tmp_path / "model.json").table["entity"].to_list() == entities
    assert erbench.dedupe(table, pipeline=tmp_path / "model.json").table["entity"].to_list() == entities
    assert erbench.dedupe(table, ignore=["price"]).table["entity"].to_list() == entities
    assert erbench.dedupe(table[1:], id=name).table["id"].to_list() == people[1:]
    linked = erbench.dedupe({"a": table[:2], "b": table[2:]}).table
    assert linked["entity"].to_list() == ["a:1", "a:2", "a:1", "b:2"]
    erbench.sample(table, out=tmp_path / "sample.csv", where=(name, people[1]))
    assert read_frame(str(tmp_path / "sample.csv")).rows(named=True) == [{"id": "2", name: people[1], "price": "2"}]
    erbench.resolve(table, {"features": {"f": [name]}}, out=tmp_path / "out.csv", keep_columns=True)
    assert read_frame(str(tmp_path / "out.csv")).row(2) == ("3", "1", people[2], "1")
    erbench.resolve(table, {"features": {"f": [name]}}, merged=tmp_path / "merged.csv")
    assert read_frame(str(tmp_path / "merged.csv")).row(0)[-2:] == (people[0], "1")
    assert erbench.clean(table, {"columns": {name: {"unique": True}}}, out=tmp_path / "clean").anomalies
    assert erbench.generate("corrupt", 4, table=table, out=tmp_path / "corrupt.csv") == 4
    assert name in erbench.suggest_rules(table)
