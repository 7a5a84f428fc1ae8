"""DuckDB files, through DuckDB's own interface to Arrow."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from erbench.tables.databases.database import Column, DatabaseFile, definitions, staged
from erbench.tables.databases.sql_types import digits, from_json, tagged

_SEALED = {
    "enable_external_access": False,  # a file that a query read could not be kept from being replaced
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # what it spills beside the file would be readable by others
}
_MOST_DIGITS = 38


class DuckDBFile(DatabaseFile):
    """A DuckDB database. While another process writes to the file, it cannot be opened."""

    _errors = (duckdb.Error,)
    _COLUMNS = """SELECT column_name FROM duckdb_columns() WHERE database_name = current_database()
        AND lower(schema_name) = lower(?) AND lower(table_name) = lower(?) ORDER BY column_index"""

    @contextmanager
    def _opened(self, file: Path, is_writing: bool, commits: bool) -> Iterator[Any]:
        with duckdb.connect(str(file.absolute()), read_only=not is_writing, config=_SEALED) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; BEGIN")
            yield connection
            if commits:
                # DuckDB would make its log by the umask, however private the database is.
                os.close(os.open(f"{file.resolve()}.wal", os.O_CREAT, stat.S_IMODE(file.stat().st_mode)))
                connection.execute("COMMIT")

    def _target(self, connection: Any, name: str) -> tuple[str | None, ...]:
        """With the catalog, which is named after the file, since a schema may have that name too."""
        schema, table = self._parts(name)
        return connection.execute("SELECT current_database()").fetchall()[0][0], schema or "main", table

    def _fetch(self, connection: Any, select: str) -> tuple[pa.Table, tuple[()]]:
        if len(connection.extract_statements(select)) > 1:
            raise duckdb.ParserException("it holds several statements")
        rows = connection.sql(select)
        kinds = list(map(str, rows.types))
        expressions = (_expression(f"#{number}", kind) for number, kind in enumerate(kinds, 1))
        table = rows.project(", ".join(expressions)).to_arrow_table().rename_columns(rows.columns)
        for number, kind in enumerate(kinds):
            if kind in ("UUID", "JSON"):  # both come as plain text
                texts = table[number].cast(pa.large_string()).combine_chunks()
                cells = tagged(texts, "uuid") if kind == "UUID" else from_json(texts)
                table = table.set_column(number, table.column_names[number], cells)
        return table, ()

    def _type(self, kind: str, cells: pa.LargeStringArray) -> str:
        if kind != "numeric":
            return super()._type(kind, cells)
        before, after = digits(cells)
        return f"decimal({_MOST_DIGITS}, {after})" if before + after <= _MOST_DIGITS else "text"

    def _replace(self, connection: Any, table: str, columns: Sequence[Column]) -> None:
        texts, casts = staged(columns)
        connection.register("erbench_rows", texts)
        connection.execute(f"CREATE OR REPLACE TABLE {table} ({definitions(columns)})")
        connection.execute(f"INSERT INTO {table} SELECT {casts} FROM erbench_rows")


def _expression(column: str, kind: str) -> str:
    """The SQL that fetches a column. Some types would reach Arrow in DuckDB's inner form, so they come as text."""
    if kind in ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"):
        return f"CASE WHEN isfinite({column}) THEN {column} END"
    return f"{column}::text" if kind in ("BIGNUM", "BIT", "INTERVAL", "TIME WITH TIME ZONE") else column
