"""A columnar input is read a feature at a time, with the outcome of one scan of it all."""

from collections import Counter

import polars as pl
import pytest

import erbench
from erbench import InputError
from erbench.core.threads import on_cores
from erbench.source import Source
from erbench.tables.columnar import ParquetTable

RULES = {
    "derive": {"short": ["phone", {"last_digits": 2}]},
    "features": {
        "mail": ["mail"],
        "phone": ["phone"],
        "name": [{"levenshtein": "name", "max": 1}, {"date": "born"}],
        "short": ["short", "town"],
    },
    "keep": ["note"],
}
ROWS = pl.DataFrame(
    {
        "id": [f"r{n * 7 % 60}" for n in range(60)],
        "mail": [f"m{n // 2}@k.example" if n % 5 else "N/A" for n in range(60)],
        "phone": [f"555 01{n % 50:02}" if n % 4 else "unknown" for n in range(60)],
        "name": [f"{'abcdefghij'[n % 10] * 4}{n // 30}" for n in range(60)],
        "born": [f"1970-01-{n % 30 + 1:02}" if n % 7 == 0 or n > 29 else None for n in range(60)],
        "town": [f"t{n}" for n in range(60)],
        "note": ["n/a", "x", "y"] * 20,
    }
)


@pytest.mark.parametrize("empty_rows", [0, 2])
@pytest.mark.parametrize("other_columns", [ROWS.columns, ["id", "name"]])
def test_the_entities_and_the_summary_are_those_of_one_scan(empty_rows, other_columns, tmp_path):
    pl.concat([ROWS[:25], ROWS.clear(empty_rows), ROWS[25:]]).write_parquet(tmp_path / "a.parquet", row_group_size=10)
    ROWS[:9].select(other_columns).write_parquet(tmp_path / "b.parquet")
    outcomes = {}
    for cores in (2, 50):
        with on_cores(cores):
            source = Source(files := sorted(tmp_path.iterdir()), erbench.load_rules(RULES))
            result = erbench.resolve(files, RULES)
            outcomes[source.is_read_by_column] = result.table.rows(), result.summary
    assert outcomes[True] == outcomes[False]
    assert outcomes[True][1].markers["note"]["n/a"] >= 20


def test_each_column_is_decoded_once(monkeypatch, tmp_path):
    ROWS.write_parquet(tmp_path / "in.parquet", row_group_size=10)
    read, scans = ParquetTable.read_typed, []

    def noting(table, part, columns):
        if not part:
            scans.append([table.header[column] for column in columns])
        return read(table, part, columns)

    monkeypatch.setattr(ParquetTable, "read_typed", noting)
    features = {name: RULES["features"][name] for name in ("phone", "mail", "short")}
    with on_cores(2):
        erbench.resolve(tmp_path / "in.parquet", RULES | {"features": features})
    assert scans[:3] == [["id"], ["phone", "town"], ["mail"]]
    assert max(Counter(name for names in scans for name in names if name != "id").values()) == 1


def test_a_file_that_changes_between_scans_is_refused(write):
    source = Source(write("in.csv", "id,mail\n1,aaaaa\n"), erbench.load_rules({"features": {"mail": ["mail"]}}))
    assert len(source) == 1
    write("in.csv", "id,mail\n1,a\n2,a\n")
    with pytest.raises(InputError, match="was changed"):
        list(source.batches())
