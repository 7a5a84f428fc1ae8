"""Opening what a user gives as an input: a file, a folder, a glob or a data frame."""

import glob
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from erbench.errors import InputError
from erbench.tables.cells import format_value
from erbench.tables.columnar import MemoryTable, ParquetTable
from erbench.tables.delimited import DelimitedTable
from erbench.tables.json_lines import read_json_lines
from erbench.tables.table import ReadOptions, Table


class Frame(Protocol):
    """A Polars, pandas or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


TableLike = str | os.PathLike[str] | Frame

_UNREAD_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz", ".bz2", ".xz", ".zst", ".pdf"}


@dataclass(frozen=True)
class Input:
    """An opened input: one file, one folder or glob of files, or one table in memory.

    `name` is its name as a source. It has a table for each of its `files`, and a `folder` only if one was named.
    """

    name: str
    tables: list[Table]
    files: list[Path]
    folder: Path | None = None


def open_input(
    data: TableLike, wanted: Callable[[str], Collection[str]], options: ReadOptions, name: str | None = None
) -> Input:
    """Open a file, folder, glob or data frame. A file's ending decides its format, and an unknown one means CSV.

    `wanted` gives, for the input's name, the columns by which its header is found. `name` replaces that of `name_of`.
    """
    own_name = name_of(data)
    name = name or own_name
    if not isinstance(data, str | os.PathLike):
        return Input(name, [MemoryTable(to_arrow(data), name)], [])
    path = Path(data)
    files = files_of(path)[1]
    tables = [_open_file(file, wanted(name), options) for file in files]
    return Input(name, tables, files, path if path.is_dir() else None)


def name_of(data: TableLike) -> str:
    """Return an input's default name as a source: the stem of its file or folder, or "table" for a data frame."""
    if isinstance(data, str) and "://" in data:
        raise InputError(f"{data}: only the algorithms spark and mapreduce read URIs. Choose one, or give a path.")
    return files_of(Path(data))[0] if isinstance(data, str | os.PathLike) else "table"


def files_of(path: Path) -> tuple[str, list[Path]]:
    """Return the name as a source of a file, folder or glob, and its data files in sorted order.

    Folders are searched to any depth, leaving out hidden and marker files. If no file is left, it raises `InputError`.
    """
    if path.is_file():
        return path.stem, [path]
    if path.is_dir():
        folder, found = path, list(path.rglob("*"))
    elif path.exists():
        raise InputError(f"{path}: erbench reads its input more than once, so save this stream to a file first.")
    else:
        folder = next(parent for parent in path.parents if glob.escape(str(parent)) == str(parent))
        found = list(folder.glob(str(path.relative_to(folder))))
        if not found:
            raise InputError(f"{path}: there is no such file.")
    # Spark, Hadoop and Excel leave files such as _SUCCESS, .part-0.crc and ~$book.xlsx beside the data.
    files = [
        file
        for file in sorted(found)
        if file.is_file() and not any(step.startswith(("_", ".", "~$")) for step in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{path}: there are no data files here.")
    return folder.resolve().stem, files


def _open_file(path: Path, wanted: Collection[str], options: ReadOptions) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return ParquetTable(path)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json_lines(path, options)
    if suffix in (".xlsx", ".xlsm"):
        from erbench.tables.xlsx.workbook_reader import read_workbook

        return read_workbook(path, wanted, options)
    if suffix in _UNREAD_FORMATS:
        raise InputError(f"{path}: {suffix} files are not read. Unpack it, or save it as CSV, xlsx or Parquet.")
    return DelimitedTable(path, wanted, options)


def to_arrow(frame: Any) -> pa.Table:
    """Convert a Polars, pandas or Arrow table to Arrow. A named pandas index becomes a column."""
    if type(frame).__module__.startswith("pandas"):
        # A column of Python objects may mix numbers and text, which Arrow refuses.
        frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
        columns = [
            pa.array(
                cells.where(cells.notna(), None).map(format_value) if cells.dtype == object else cells, from_pandas=True
            )
            for _, cells in frame.items()
        ]
        return pa.table(columns, names=[str(name) for name in frame.columns])
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"Expected a path, or a Polars, pandas or Arrow table, but got {type(frame).__name__}.")
    return pa.table(frame)
