"""Pieces that all cores have encoded make one Parquet file, which any reader takes."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erbench.tables import write_tables


def offsets(path):
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [[group.column(at).data_page_offset for at in range(group.num_columns)] for group in groups]


@pytest.mark.parametrize("columns", [1, 20])
def test_the_file_is_that_of_arrows_own_writer(columns, tmp_path):
    texts = {f"text {number}": [f"é{row * number}" for row in range(3000)] for number in range(columns)}
    whole = pa.table(texts | {"lists": [[row, None] if row % 3 else None for row in range(3000)]})
    pieces = [whole[:0], whole[:1], *(whole[start : start + 150] for start in range(1, 3000, 150))]
    write_tables(pieces, out := tmp_path / "out.parquet", lambda: {"made by": "a test"})
    with pq.ParquetWriter(
        tmp_path / "arrow.parquet", whole.schema, use_dictionary=False, write_statistics=False
    ) as one:
        for piece in pieces:
            one.write_table(piece)
    assert offsets(out)[1:] == offsets(tmp_path / "arrow.parquet")[1:]
    assert pq.read_metadata(out).metadata[b"made by"] == b"a test"
    assert pq.read_table(out).to_pylist() == pl.read_parquet(out).to_dicts() == whole.to_pylist()
    assert duckdb.read_parquet(str(out)).to_arrow_table().to_pylist() == whole.to_pylist()


def test_a_table_of_no_rows_keeps_its_columns(tmp_path):
    empty = pa.schema({"id": pa.large_string(), "size": pa.int8()}).empty_table()
    write_tables([empty], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet") == empty
