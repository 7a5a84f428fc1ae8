"""The CSV files of a cleaning's folder, read back and made into workbooks in which every cell is text."""

from itertools import count
from pathlib import Path

import polars as pl
import pyarrow as pa

from erbench.tables import write_tables
from erbench.tables.outputs import read_frame

WORKBOOKS = ("rejected.xlsx", "clean.xlsx", "anomalies.xlsx", "fixes.xlsx")
_LONGEST_REASON = 10_000


def read_listed(path: Path) -> pl.DataFrame:
    """Read anomalies.csv or fixes.csv, with its rows' numbers as integers and without the guards against formulas."""
    listed = read_frame(str(path)).with_columns(pl.all().str.replace(r"^'(['\s]*[=+\-@])", "${1}"))
    return listed.with_columns(pl.col("row", "file_row").cast(pl.Int64))


def as_workbook(folder: Path, name: str) -> Path:
    """Write the workbook `name`, one of `WORKBOOKS`, from the folder's CSV file of that stem, and return its path.

    In rejected.xlsx each row ends with its `file_row` and its `reason`. What Excel cannot hold raises `InputError`.
    """
    out = folder / name
    if out.stem in ("anomalies", "fixes"):
        table = read_listed(out.with_suffix(".csv")).to_arrow()
    else:
        # The header is read as a row, since a user's names may repeat or be blank.
        rows = pl.read_csv(out.with_suffix(".csv"), has_header=False, infer_schema=False, glob=False)
        table = rows[1:].to_arrow().rename_columns([name or "" for name in rows.row(0)])
        if out.stem == "rejected":
            table = _with_reasons(table, read_listed(folder / "anomalies.csv"))
    write_tables([table], out)
    return out


def _with_reasons(rejected: pa.Table, anomalies: pl.DataFrame) -> pa.Table:
    reason = pl.col("problem") + (" Perhaps “" + pl.col("suggestion") + "”.").fill_null("")
    reasons = (
        anomalies.filter(outcome="rejected")
        .group_by("row", maintain_order=True)
        .agg(pl.first("file_row"), reason=reason.str.join(" ").str.head(_LONGEST_REASON))
    )
    for name in ("file_row", "reason"):  # a corrected workbook that is uploaded again has these already
        free = next(one for n in count(1) if (one := name if n == 1 else f"{name} {n}") not in rejected.column_names)
        rejected = rejected.append_column(free, reasons[name].to_arrow())
    return rejected
