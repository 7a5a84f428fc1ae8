"""What no algorithm can do without: decode the columns that the rules need, and write two columns of ids."""

from pathlib import Path
from typing import Any

import polars as pl


def limit(data: Path, outline: dict[str, Any], out: Path) -> None:
    columns = {column for feature in outline["features"] for parts in feature["equal"] for column, _ in parts}
    rows, record = pl.scan_parquet(data, glob=False), pl.col(outline["id"])
    rows.select(pl.col(sorted(columns)).str.len_bytes().max()).collect(engine="streaming")
    rows.select(id=record, entity=record).sink_parquet(out, compression="snappy", statistics=False)
