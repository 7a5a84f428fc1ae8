"""A lower bound on the time of any algorithm."""

from pathlib import Path
from typing import Any

import polars as pl

from erbench.experiments.runner.tool import tool


@tool(takes="outline", gives_answer=False)
def limit(data: Path, outline: dict[str, Any], out: Path) -> None:
    """Do only what no algorithm can do without: decode the columns of the rules, and write two columns of ids."""
    columns = {column for feature in outline["features"] for parts in feature["equal"] for column, _ in parts}
    rows, record = pl.scan_parquet(data, glob=False), pl.col(outline["id"])
    rows.select(pl.col(sorted(columns)).str.len_bytes().max()).collect(engine="streaming")
    rows.select(id=record, entity=record).sink_parquet(out, compression="snappy", statistics=False)
