"""PostgreSQL, through ADBC, which moves rows by binary COPY."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from erbench.errors import InputError, without_passwords
from erbench.tables.databases import place_of
from erbench.tables.databases.database import Column, Database, DatabaseRows, definitions, quoted, staged
from erbench.tables.databases.sql_types import ARROW_TYPES, from_json, from_numeric, tagged

_TEXT = r"(?:[^@/%\s]|%(?!00)[0-9a-fA-F]{2})"
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d*)?"
_URI = re.compile(
    rf"postgres(?:ql)?://(?:{_TEXT}*@)?{_HOST}(?:,{_HOST})*(?:/(?P<name>(?:(?!\?){_TEXT})*))?(?:\?(?:{_TEXT}|/)*)?"
)
"""In a URI of any other form, libpq could take a part of the password for a host, look that up, and quote it."""
_LONGEST_NAME = 63
"""In bytes. The server cuts a longer one short, and says nothing."""
_TIMES = ("date", "timestamp without time zone", "timestamp with time zone")
_RELATIONS_READ = """
    WITH RECURSIVE sources (oid, source) AS (
        SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = oid
        WHERE refclassid = 'pg_class'::regclass
        UNION SELECT inhrelid, inhparent FROM pg_inherits
    ), read (oid) AS (
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
        UNION SELECT source FROM read JOIN sources USING (oid)
    )
    SELECT current_database()::text, oid::bigint, relname::text FROM read JOIN pg_class USING (oid)
"""
"""A transaction holds a lock on all that it has read. To those come the sources of materialized views, and parents."""


class PostgreSQL(Database):
    """A database on a server. The URI is as for `psql`, so PGPASSWORD and ~/.pgpass serve too."""

    _COLUMNS = """SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(format('%I.%I', $1, $2))
        AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""

    def __init__(self, uri: str) -> None:
        if not (parts := _URI.fullmatch(uri)):
            raise InputError(
                "The PostgreSQL URI cannot be read.",
                "Write it as postgresql://user@host:5432/database. In a password or a setting, write @ as %40, / as "
                "%2F, % as %25 and a space as %20, or put the password in PGPASSWORD.",
            )
        if not find_spec("adbc_driver_postgresql"):
            raise InputError("This needs the extra `postgresql`: in erbench's folder, run pip install '.[postgresql]'.")
        from adbc_driver_manager import Error

        self._uri, self.label, self.name = uri, without_passwords(uri), unquote(parts["name"] or "postgresql")
        self._errors = Error, pa.ArrowException, OSError  # the last two while rows arrive

    @contextmanager
    def _transaction(self, is_writing: bool, commits: bool) -> Iterator[Any]:
        from adbc_driver_postgresql.dbapi import connect

        with connect(self._uri) as connection, connection.cursor() as cursor:
            cursor.execute("SET LOCAL client_encoding = 'UTF8'")
            cursor.execute("SET LOCAL TimeZone = 'UTC'")
            if not is_writing:
                cursor.execute("SET TRANSACTION READ ONLY")
            yield cursor
            if commits:
                connection.commit()

    def _cause(self, error: Exception) -> str:
        cause = super()._cause(error)
        if "URI" in cause:  # libpq quotes the part, which may be the rest of a password
            return "a setting after the URI's ? is not known or not well formed. In a value, write & as %26"
        return re.sub(r"^.*?(ERROR: +|Failed to connect: )", "", cause)

    def _fetch(self, connection: Any, select: str) -> tuple[pa.Table, set[tuple[Any, ...]]]:
        names = connection.execute(f"{select} LIMIT 0").fetch_arrow_table().column_names
        aliases = [f"c{number}" for number in range(len(names))]
        renamed = f"AS renamed ({', '.join(aliases)})"
        # COALESCE turns a domain into its base type.
        oids = ", ".join(f"pg_typeof(COALESCE({alias}, NULL))" for alias in aliases)
        types = connection.execute(
            "SELECT format_type(kind, NULL), typcategory IN ('A', 'C') "
            f"FROM (SELECT ARRAY[{oids}]::oid[] AS kinds FROM ({select} LIMIT 0) {renamed} RIGHT JOIN (SELECT) one "
            "ON true) described, unnest(kinds) WITH ORDINALITY AS listed (kind, place), pg_type "
            "WHERE oid = kind ORDER BY place"
        ).fetchall()
        kinds = ["json" if is_nested or kind == "jsonb" else kind for kind, is_nested in types]
        expressions = ", ".join(map(_expression, aliases, kinds))
        table = connection.execute(f"SELECT {expressions} FROM ({select}) {renamed}").fetch_arrow_table()
        relations = set(connection.execute(_RELATIONS_READ).fetchall())
        return pa.table(list(map(_converted, table.columns, kinds)), names), relations

    def _target(self, connection: Any, name: str) -> tuple[str | None, ...]:
        """With the schema in which it would be made, since DROP would search the others on the path too."""
        schema, table = self._parts(name)
        if len(table.encode()) > _LONGEST_NAME:
            cause = f"PostgreSQL's names have at most {_LONGEST_NAME} bytes."
            raise InputError(cause, "Choose a shorter --out-table.", path=place_of(self.label, name))
        return schema or connection.execute("SELECT current_schema()::text").fetchone()[0], table

    def _is_read(self, connection: Any, name: str, inputs: Sequence[DatabaseRows]) -> bool:
        """A server has many addresses, so a table is known by its database's name, its oid and its name.

        The name is looked up as an input's would be, so a new table cannot hide one that is later on the search path.
        """
        relation = connection.execute(
            "SELECT current_database()::text, oid::bigint, relname::text FROM pg_class WHERE oid = to_regclass($1)",
            [quoted(*self._parts(name))],
        ).fetchone()
        return any(relation in rows.relations for rows in inputs)

    def _replace(self, connection: Any, table: str, columns: Sequence[Column]) -> None:
        texts, casts = staged(columns)
        connection.adbc_ingest("erbench_rows", texts, temporary=True)
        layout = connection.execute(
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "
            "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            [table],
        ).fetchall()
        if layout == [(column.name, column.kind) for column in columns]:
            connection.execute(f"TRUNCATE ONLY {table}")  # which keeps its grants, its indexes and the views on it
        else:
            if layout:
                connection.execute(f"DROP TABLE {table}")
            connection.execute(f"CREATE TABLE {table} ({definitions(columns)})")
        connection.execute(f"INSERT INTO {table} SELECT {casts} FROM pg_temp.erbench_rows")
        connection.execute("DROP TABLE pg_temp.erbench_rows")


def _expression(column: str, kind: str) -> str:
    """The SQL that fetches a column. The driver gives a type that Arrow lacks as raw bytes, so those come as text."""
    if kind in _TIMES:
        return f"CASE WHEN isfinite({column}) THEN {column} END"
    if kind in (*ARROW_TYPES, "bytea", "time without time zone"):
        return f"COALESCE({column}, NULL)"
    if kind == "json":
        return f"to_json({column})::text"
    return f"{column}::numeric::text" if kind == "money" else f"{column}::text"


def _converted(cells: pa.ChunkedArray, kind: str) -> pa.Array | pa.ChunkedArray:
    if kind not in ("json", "numeric", "money", "uuid"):
        return cells
    texts = cells.cast(pa.large_string()).combine_chunks()
    if kind == "uuid":
        return tagged(texts, kind)
    return from_json(texts) if kind == "json" else from_numeric(texts)
