"""Opening what a user gives as an input: a file, a folder, a glob, a data frame or a database."""

import glob
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from erbench.core.deferred_imports import hide_pandas_from_arrow
from erbench.core.encoding import printable
from erbench.core.permissions import note_inputs
from erbench.errors import InputError, NotATableError
from erbench.tables.added_columns import with_folder_cells
from erbench.tables.cells import as_text, format_values
from erbench.tables.columnar import MemoryTable, ParquetTable
from erbench.tables.databases import database_at, is_database
from erbench.tables.folders import UNFINISHED, folder_cells, is_hidden, left_out_note, refuse_misleading_folder
from erbench.tables.table import ReadOptions, Table


class Frame(Protocol):
    """A Polars, pandas or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyFrame(Protocol):
    """A Polars query that has not run yet."""

    def collect_schema(self) -> Any:
        """The names and types of its columns."""


Outcome = TypeVar("Outcome")

_UNREAD_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz", ".bz2", ".xz", ".zst", ".pdf"}


@dataclass(frozen=True)
class Input:
    """An opened input: one file, one folder or glob of files, one table in memory, or the rows from a database.

    `name` is its name as a source. It has a table for each of its `files`, and a `folder` only if one was named.
    """

    name: str
    tables: list[Table]
    files: list[Path]
    folder: Path | None = None

    def in_shares(self, work: "Callable[[Input], Outcome]", files: slice = slice(None)) -> list[Outcome]:
        """What `work` makes of some of the files, in order. Here they are one share, and on a cluster each is."""
        return [work(replace(self, tables=self.tables[files], files=self.files[files]))]


TableLike = str | os.PathLike[str] | Frame | LazyFrame | Input


def fetch(address: str | os.PathLike[str], table: str | None = None, query: str | None = None) -> Input:
    """Read a table or a query's rows from a database into memory, as an input that has the database's name."""
    database = database_at(address)
    return Input(database.name, [database.read(table, query)], [database.file] if database.file else [])


def open_input(
    data: TableLike, wanted: Callable[[str], Collection[str]], options: ReadOptions, name: str | None = None
) -> Input:
    """Open a file, folder, glob, data frame or database of one table. An ending that is not known means CSV.

    `wanted` gives, for the input's name, the columns by which its header is found. `name` replaces that of `name_of`.
    """
    hide_pandas_from_arrow()
    if isinstance(data, str | os.PathLike) and is_database(data):
        data = fetch(data)
    default_name = name_of(data)  # which refuses a URI
    name = name or default_name
    if isinstance(data, Input):
        return replace(data, name=name)
    if not isinstance(data, str | os.PathLike):
        return Input(name, [MemoryTable(to_arrow(data), name)], [])
    path = Path(data)
    (_, files, left_out), folder = list_input(path), folder_of(path)
    tables = [
        with_folder_cells(_open_file(file, wanted(name), options), folder_cells(file.relative_to(folder)))
        for file in files
    ]
    if left_out:
        tables[-1].reading = "; ".join(filter(None, [tables[-1].reading, left_out]))
    return Input(name, tables, files, path if path.is_dir() else None)


def name_of(data: TableLike) -> str:
    """Return an input's default name as a source: the stem of its file or folder, or "table" for a data frame."""
    if isinstance(data, Input):
        return data.name
    if isinstance(data, str | os.PathLike) and is_database(data):
        return database_at(data).name
    if isinstance(data, str) and "://" in data:
        raise InputError("only the algorithms spark and mapreduce read URIs.", "Choose one, or give a path.", path=data)
    return files_of(Path(data))[0] if isinstance(data, str | os.PathLike) else "table"


def files_of(path: Path) -> tuple[str, list[Path]]:
    """Return the name as a source of a file, folder or glob, and its data files in sorted order.

    Folders are searched to any depth, leaving out empty, hidden and marker files. If no file is left, or the folder is
    a Delta, Iceberg or Hudi table, it raises `InputError`. The command's outputs inherit the files' permissions.
    """
    return list_input(path)[:2]


def list_input(path: Path) -> tuple[str, list[Path], str]:
    """What `files_of` returns, and the `left_out_note` of the other files."""
    if path.is_file():
        note_inputs([path])
        return printable(path.stem), [path], ""
    if path.exists() and not path.is_dir():
        raise InputError("erbench reads its input more than once, so save this stream to a file first.", path=path)
    folder = folder_of(path)
    entries = list(folder.rglob("*") if path.is_dir() else folder.glob(str(path.relative_to(folder))))
    if not entries and not path.is_dir():
        raise InputError("there is no such file.", path=path)
    is_data = {
        file: not (is_hidden(file.relative_to(folder)) or _is_empty(file)) for file in sorted(entries) if file.is_file()
    }
    files = [file for file in is_data if is_data[file]]
    if not files:
        raise InputError("there are no data files here.", path=path)
    folders = {folder / parent for file in files for parent in file.relative_to(folder).parents}
    # A glob leaves a lake's log out, and one partition or Iceberg's `data` lies below it.
    above = folder.resolve()
    roots = [step.parent for step in takewhile(lambda s: "=" in s.name or s.name == "data", [above, *above.parents])]
    logs = ("_delta_log", ".hoodie", "metadata/*.metadata.json*")
    found_logs = (log for root in (*folders, *roots) for pattern in logs for log in root.glob(pattern))
    refuse_misleading_folder(path, [*found_logs, *files])
    note_inputs([*files, *folders] if path.is_dir() else files)
    left_out = left_out_note(file.relative_to(folder) for file in is_data if not is_data[file])
    return printable(above.stem), files, left_out


def _is_empty(file: Path) -> bool:
    """Whether a part has no header either. Programs write no rows as no bytes, or as a line end, a mark or `""`."""
    is_marker = file.name.startswith(UNFINISHED)
    return file.stat().st_size <= 8 and not is_marker and not file.read_bytes().strip(b'\0\r\n "\xef\xbb\xbf\xff\xfe')


def folder_of(path: Path) -> Path:
    """Return the folder below which `key=value` names are columns: a folder itself, or that of a file or glob."""
    if path.exists():
        return path if path.is_dir() else path.parent
    return next(parent for parent in path.parents if glob.escape(str(parent)) == str(parent))


def _open_file(path: Path, wanted: Collection[str], options: ReadOptions) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return ParquetTable(path)
    if suffix in (".jsonl", ".ndjson", ".json"):
        from erbench.tables.json_lines import read_json_lines

        return read_json_lines(path, options)
    if suffix in (".xlsx", ".xlsm"):
        from erbench.tables.xlsx.workbook_reader import read_workbook

        return read_workbook(path, wanted, options)
    if suffix in _UNREAD_FORMATS:
        raise NotATableError(
            f"{suffix} files are not read.", "Unpack it, or save it as CSV, xlsx or Parquet.", path=path
        )
    from erbench.tables.delimited import DelimitedTable

    return DelimitedTable(path, wanted, options)


def collected(data: Any) -> Any:
    """Return the rows of a Polars LazyFrame, and any other input as it is."""
    return data.collect() if type(data).__module__.startswith("polars.lazyframe") else data


def to_arrow(frame: Any) -> pa.Table:
    """Convert a Polars, pandas or Arrow table to Arrow. A named pandas index becomes a column.

    A column of a type that Arrow or Parquet lacks becomes text.
    """
    frame = collected(frame)
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas":
        frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
        table = pa.table([_from_pandas(cells) for _, cells in frame.items()], list(map(str, frame.columns)))
    elif not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"Expected a path, or a Polars, pandas or Arrow table, but got {type(frame).__name__}.")
    elif library == "polars":
        table = pa.table(list(map(_from_polars, frame)), frame.columns)
    else:
        table = pa.table(frame)
    for number, (name, kind) in enumerate(zip(table.column_names, table.schema.types, strict=True)):
        if pa.types.is_union(kind) or pa.types.is_interval(kind) or pa.types.is_run_end_encoded(kind):
            table = table.set_column(number, name, as_text(table[number].combine_chunks()))
    return table


def _from_pandas(cells: Any) -> pa.Array:
    from pandas.api.types import infer_dtype

    # Python objects may mix numbers and text, which Arrow refuses, and it would store a period as a bare number.
    if not str(cells.dtype).startswith(("object", "period", "interval")) or infer_dtype(cells) == "string":
        with suppress(pa.ArrowException, TypeError):
            return pa.array(cells, from_pandas=True)
    return format_values(cells.astype(object).where(cells.notna(), None))


def _from_polars(cells: Any) -> pa.Array | pa.ChunkedArray:
    if not cells.dtype.is_object():
        with suppress(pa.ArrowInvalid):  # it has no integers of 128 bits
            return pa.chunked_array(cells)
    return format_values(cells.to_list())
