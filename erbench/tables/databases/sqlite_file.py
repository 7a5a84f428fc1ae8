"""SQLite files, through Python's own module.

ADBC's driver gives a column the type of its first rows and fails on a later row of another, which SQLite allows. It
also brings a second copy of SQLite, and two copies in one process do not see each other's locks.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import NoneType

import pyarrow as pa

from erbench.core.threads import spans
from erbench.tables.cells import as_text, format_values
from erbench.tables.databases.database import Column, DatabaseFile, definitions, name_parts
from erbench.tables.databases.sql_types import INTEGERS, MIXED, digits, fits, tagged
from erbench.tables.table import BATCH_ROWS

_ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.large_string(), bytes: pa.large_binary()}
_EXACT_DIGITS = 15
"""SQLite keeps a number that is no integer of 64 bits as a float."""
_SECONDS_WAITED = 30
"""For another program's lock."""


class SQLiteFile(DatabaseFile):
    """A SQLite database."""

    _errors = (sqlite3.Error,)
    _TABLES = (
        "SELECT 'main', name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 2"
    )
    _COLUMNS = "SELECT name FROM pragma_table_info WHERE schema = ? AND arg = ? ORDER BY cid"

    @contextmanager
    def _opened(self, file: Path, is_writing: bool, commits: bool) -> Iterator[sqlite3.Cursor]:
        uri = f"{file.absolute().as_uri()}?mode={'rwc' if is_writing else 'ro'}"
        with (
            closing(sqlite3.connect(uri, _SECONDS_WAITED, isolation_level=None, uri=True)) as connection,
            closing(connection.execute("BEGIN IMMEDIATE" if is_writing else "BEGIN")) as cursor,
        ):
            yield cursor
            if commits:
                connection.commit()

    def _parts(self, name: str) -> tuple[str | None, str]:
        """A file has no schema but `main`, so any other dot is a part of the name."""
        schema, table = name_parts(name)
        return "main", table if schema in (None, "main") else name

    def _fetch(self, connection: sqlite3.Cursor, select: str) -> tuple[pa.Table, tuple[()]]:
        names = [name for name, *_ in connection.execute(select).description]
        chunks: list[list[pa.Array]] = [[] for _ in names]
        classes: list[set[type]] = [set() for _ in names]
        while rows := connection.fetchmany(BATCH_ROWS):
            for column, seen, values in zip(chunks, classes, zip(*rows, strict=True), strict=True):
                seen |= (kinds := set(map(type, values)) - {NoneType})
                is_uniform = len(kinds) == 1
                column.append(pa.array(values, _ARROW_TYPES[kinds.pop()]) if is_uniform else format_values(values))
        return pa.table(list(map(_joined, chunks, classes)), names), ()

    def _type(self, kind: str, cells: pa.LargeStringArray) -> str:
        if kind in (*INTEGERS, MIXED):
            return "integer"
        if kind == "numeric" and (fits(cells, "bigint") or sum(digits(cells)) <= _EXACT_DIGITS):
            return "numeric"
        return "real" if kind in ("real", "double precision") else "text"

    def _replace(self, connection: sqlite3.Cursor, table: str, columns: Sequence[Column]) -> None:
        connection.execute(f"DROP TABLE IF EXISTS {table}")
        connection.execute(f"CREATE TABLE {table} ({definitions(columns)})")  # each type's affinity does the cast
        for rows in spans(len(columns[0].cells), BATCH_ROWS):
            values = zip(*(column.cells[rows].to_pylist() for column in columns), strict=True)
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' for _ in columns)})", values)


def _joined(chunks: list[pa.Array], classes: set[type]) -> pa.ChunkedArray:
    """One column from its batches. It is text if its values are of several classes."""
    if len(classes) <= 1:
        kind = _ARROW_TYPES[classes.pop() if classes else str]
        return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)
    return pa.chunked_array(tagged(as_text(chunk), "numeric" if classes == {int, float} else MIXED) for chunk in chunks)
