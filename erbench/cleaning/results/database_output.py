"""`clean`'s outcome as four tables of a database, which appear together or not at all."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from erbench.cleaning.results.findings import Cleaning
from erbench.cleaning.results.folder import FIX_COLUMNS
from erbench.source.database_tables import OutputTable, column_types
from erbench.tables import Input
from erbench.tables.outputs import read_frame, without_guards

SUFFIXES = {"": (), "_rejected": (), "_anomalies": ("row", "level", "rule"), "_fixes": ()}
"""What follows `--out-table` in the name of each, and any first columns by which an earlier outcome is known."""


def write_database(out: OutputTable, opened: Input, write_folder: Callable[[Path], Cleaning]) -> Cleaning:
    """Write as tables the CSV files that `write_folder` puts into a folder, and return its summary."""
    with TemporaryDirectory() as folder:
        cleaning = write_folder(Path(folder))
        frames = {file.stem: read_frame(str(file)) for file in Path(folder).glob("*.csv")}
    # The table of fixes is written even with none, or an earlier run's would tell of changes that these do not have.
    frames.setdefault("fixes", pl.DataFrame(schema=dict.fromkeys(FIX_COLUMNS, pl.String)))
    header, names = list(opened.tables[0].header), list(map(out.name_with, SUFFIXES))
    tables = [frames[name].to_arrow().rename_columns(header) for name in ("clean", "rejected")]
    tables += [frames[name].select(without_guards(pl.all())).to_arrow() for name in ("anomalies", "fixes")]
    of_rows, of_lists = column_types(opened.tables), {"row": "bigint", "file_row": "bigint"}
    if len(cleaning.key) == 1:
        of_lists["key"] = of_rows.get(cleaning.key[0], "text")
    types = of_rows, of_rows, of_lists, of_lists
    out.database.write(dict(zip(names, tables, strict=True)), dict(zip(names, types, strict=True)))
    return replace(cleaning, out=str(out))
