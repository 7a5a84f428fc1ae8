"""A file that is joined from parts is the file of all their rows, to readers that share no code."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erbench.output.encoded_parts import encoded_part, join_parts
from erbench.tables.outputs import read_frame, write_tables

IDS = [f'{number},"é\n' * (1 + number % 3) for number in range(40_000)]
ROWS = pa.table({"id": IDS, "entity": IDS[::-1]}, pa.schema(dict.fromkeys(["id", "entity"], pa.large_string())))


def joined(rows, size, out):
    join_parts((encoded_part(rows.slice(start, size), out) for start in range(0, len(rows), size)), rows.schema, out)
    return out


@pytest.mark.parametrize(("count", "size"), [(0, 1), (1, 1), (14, 1), (15, 1), (200, 1), (40_000, 30_000)])
def test_parquet(count, size, tmp_path):
    rows = ROWS.slice(0, count)
    out = joined(rows, size, tmp_path / "out.parquet")
    assert pq.read_table(out).equals(rows)
    assert (pq.read_metadata(out).num_rows, pq.read_metadata(out).num_row_groups) == (count, -(-count // size))
    expected = [tuple(row.values()) for row in rows.to_pylist()]
    assert read_frame(str(out)).rows() == duckdb.read_parquet(str(out)).fetchall() == expected


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
@pytest.mark.parametrize("count", [0, 10])
def test_text(name, count, tmp_path):
    write_tables([ROWS.slice(0, count)], whole := tmp_path / f"whole-{name}")
    assert joined(ROWS.slice(0, count), 3, tmp_path / name).read_bytes() == whole.read_bytes()


def test_spark_reads_each_row_group_once(session, tmp_path):
    from erbench.runtimes.spark.session import settings

    out = joined(ROWS, 3000, tmp_path / "out.parquet")
    with settings(session, {"spark.sql.files.maxPartitionBytes": str(out.stat().st_size // 3)}):
        assert sorted(row.id for row in session.read.parquet(str(out)).collect()) == sorted(IDS)
