"""What every database offers: the rows of a table or a query, and tables that are written in one transaction."""

import re
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa

from erbench.core.encoding import printable
from erbench.core.permissions import note_inputs, note_private_input
from erbench.errors import InputError, suggest
from erbench.tables.cells import as_text
from erbench.tables.columnar import MemoryTable
from erbench.tables.databases import place_of
from erbench.tables.databases.sql_types import MIXED, fits
from erbench.tables.outputs import replacing
from erbench.tables.table import refuse_too_many

FirstColumns = Mapping[str, Sequence[str]]
"""For each table of an output, the first columns by which an earlier output is known."""
_PART = r'"(?:[^"]|"")+"|[^.]+'
_QUALIFIED = re.compile(rf"(?:({_PART})\.)??({_PART})")


def quoted(*names: str | None) -> str:
    """The SQL for a name, whatever characters it has. Of several names, each that is not None qualifies the next."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names if name is not None)


def name_parts(name: str) -> tuple[str | None, str]:
    """The schema, if any, and the table that a user's name means. A part that holds a dot stands in double quotes.

    >>> name_parts('crm.Old "clients"'), name_parts('"v1.2"')
    (('crm', 'Old "clients"'), (None, 'v1.2'))
    """

    def unquoted(part: str) -> str:
        return part[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', part) else part

    if not (parts := _QUALIFIED.fullmatch(name)):
        return None, name
    return parts[1] and unquoted(parts[1]), unquoted(parts[2])


class DatabaseRows(MemoryTable):
    """The rows that one `select` gave. They are fetched once, so every scan sees the same ones in the same order.

    `file` is the database's, if it has one. `relations` identifies what a server read for them.
    """

    has_order = False

    def __init__(self, table: pa.Table, label: str, select: str, file: Path | None, relations: Collection[Any]) -> None:
        super().__init__(table, label)
        self.select, self.file, self.relations = select, file, relations


class Column(NamedTuple):
    """A column that is to be written: its name, its cells as text, and the SQL type that the database casts them to."""

    name: str
    cells: pa.LargeStringArray
    kind: str


class Database(ABC):
    """One database, which is connected to only while a method runs. Whatever it refuses raises `InputError`."""

    label: str
    """Its address, without any password."""
    name: str
    """Its name as a source."""
    file: Path | None = None
    _errors: tuple[type[Exception], ...]
    """What its driver raises."""
    _TABLES = (
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"
    )
    _COLUMNS: str
    """A query for the names of a table's columns, in order. It takes the schema and the table's name."""

    def read(self, table: str | None = None, query: str | None = None) -> DatabaseRows:
        """Fetch a table, a view or a query's rows, on a connection that cannot write.

        With neither, a file's only table is meant. The command's outputs inherit the file's permissions, and those
        from a server are private.
        """
        if not self.file:
            note_private_input()
        elif self.file.is_file():
            note_inputs([self.file])
        else:
            raise InputError("there is no such file.", path=self.label)
        if table is None and query is None:
            names = self._table_names()
            if len(names) != 1 or not self.file:
                raise InputError(
                    "it is not clear which table to read.",
                    f"Give --table or --query, or where the command has neither, a file. {suggest('', names)}",
                    path=self.label,
                )
            table = names[0]
        label = place_of(self.label, table)
        # Inside another SELECT, a query can be no other kind of statement.
        rows = quoted(*self._parts(table)) if table is not None else "(" + (query or "").rstrip("; \t\r\n") + "\n)"
        try:
            with self._connected("cannot read it", is_writing=False) as connection:
                cells, relations = self._fetch(connection, select := f"SELECT * FROM {rows} AS fetched")
        except InputError as error:
            error.path, names = label, self._table_names()
            if table is None:
                error.advice = "A query is one SELECT, which reads only this database."
            elif table not in names:
                error.advice = suggest(table, names)
            raise
        refuse_too_many(label, cells.num_columns)
        return DatabaseRows(cells, label, select, self.file, relations)

    def check(self, tables: FirstColumns, inputs: Sequence[DatabaseRows]) -> None:
        """Refuse, before any work, tables that cannot be made, that an input was read from, or that hold other data."""
        columns, advice = {}, "Choose another --out-table."
        for name in tables:
            with self._connected("cannot write it", is_writing=True, table=name) as connection:
                target = self._target(connection, name)
                connection.execute(f"CREATE TABLE {quoted(*target[:-1], 'erbench_' + secrets.token_hex(8))} (id text)")
                columns[name] = [row[0] for row in connection.execute(self._COLUMNS, target[-2:]).fetchall()]
                if self._is_read(connection, name, inputs):
                    raise InputError("the output would replace an input.", advice, path=place_of(self.label, name))
        is_output = all(columns[name][: len(first)] == list(first) for name, first in tables.items())
        if not is_output and (taken := next(filter(columns.get, tables), None)):
            raise InputError("this table exists, and is no earlier output.", advice, path=place_of(self.label, taken))

    def write(self, tables: Mapping[str, pa.Table], types: Mapping[str, Mapping[str, str]]) -> None:
        """Make or replace these tables, all in one transaction. The rest of the database stays as it is.

        `types` has, for each table, the SQL types of some columns. A column keeps its type if all its cells fit that,
        and is text otherwise.
        """
        with self._connected("cannot write it", is_writing=True, commits=True) as connection:
            for name, table in tables.items():
                columns = []
                for heading, cells in zip(_distinct(table.column_names), table.columns, strict=True):
                    texts, kind = as_text(cells.combine_chunks()), types[name].get(heading, "text")
                    columns.append(Column(heading, texts, self._type(kind, texts) if fits(texts, kind) else "text"))
                self._replace(connection, quoted(*self._target(connection, name)), columns)

    @contextmanager
    def _connected(
        self, failure: str, is_writing: bool, commits: bool = False, table: str | None = None
    ) -> Iterator[Any]:
        """A connection in a transaction, which is rolled back unless it `commits` and the block raises nothing."""
        try:
            with self._transaction(is_writing, commits) as connection:
                yield connection
            return
        except self._errors as error:
            cause = self._cause(error)
        # Raised out here, so that it does not carry the driver's error, which may quote the address.
        raise InputError(f"{failure} ({cause}).", path=place_of(self.label, table))

    def _table_names(self) -> list[str]:
        """Every table and view, as a user would name it."""
        with self._connected("cannot read it", is_writing=False) as connection:
            connection.execute(self._TABLES)
            rows = connection.fetchall()
        tables = ([name] if schema in ("main", "public") else [schema, name] for schema, name in rows)
        return [".".join(quoted(part) if set(part) & set('."') else part for part in parts) for parts in tables]

    def _cause(self, error: Exception) -> str:
        return str(error).strip().partition("\n")[0].rstrip(". ")

    def _parts(self, name: str) -> tuple[str | None, str]:
        return name_parts(name)

    def _target(self, connection: Any, name: str) -> tuple[str | None, ...]:
        """The parts of the full name under which a table is written."""
        return self._parts(name)

    def _type(self, kind: str, cells: pa.LargeStringArray) -> str:
        """This database's type for cells that fit `kind`."""
        return "text" if kind == MIXED else kind

    @abstractmethod
    def _transaction(self, is_writing: bool, commits: bool) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def _fetch(self, connection: Any, select: str) -> tuple[pa.Table, Collection[Any]]:
        """The rows, and the `relations` of `DatabaseRows`."""

    @abstractmethod
    def _is_read(self, connection: Any, name: str, inputs: Sequence[DatabaseRows]) -> bool:
        """Whether any of the inputs was read from this table, directly or not. The transaction is then rolled back."""

    @abstractmethod
    def _replace(self, connection: Any, table: str, columns: Sequence[Column]) -> None:
        """Put these columns in the place of the table with this quoted name, if there is one."""


class DatabaseFile(Database):
    """A database in a file. A new file appears whole, as any output does, and one that exists is written in place."""

    file: Path

    def __init__(self, file: Path) -> None:
        self.file, self.label, self.name = file, printable(file), printable(file.stem)

    @contextmanager
    def _transaction(self, is_writing: bool, commits: bool) -> Iterator[Any]:
        if self.file.exists():
            with self._opened(self.file, is_writing, commits) as connection:
                yield connection
            return
        # A driver makes a file and its journal with a mode of its choice, so that happens in a private folder.
        with TemporaryDirectory() as folder:
            with self._opened(made := Path(folder, self.file.name), is_writing, commits) as connection:
                yield connection
            if commits:
                with replacing(self.file) as draft:
                    shutil.copyfile(made, draft)
                    if self.file.exists():
                        raise InputError("something else made this file meanwhile.", "Run it again.", path=self.label)

    def _is_read(self, connection: Any, name: str, inputs: Sequence[DatabaseRows]) -> bool:
        """An input that can no longer be planned once the table is gone has read it, through whatever views."""
        connection.execute(f"DROP TABLE IF EXISTS {quoted(*self._target(connection, name))}")
        try:
            for rows in inputs:
                if rows.file and self.file.exists() and self.file.samefile(rows.file):
                    connection.execute(f"EXPLAIN {rows.select}")
        except self._errors:
            return True
        return False

    @abstractmethod
    def _opened(self, file: Path, is_writing: bool, commits: bool) -> AbstractContextManager[Any]: ...


def definitions(columns: Sequence[Column]) -> str:
    """The columns as CREATE TABLE lists them."""
    return ", ".join(f"{quoted(column.name)} {column.kind}" for column in columns)


def staged(columns: Sequence[Column]) -> tuple[pa.Table, str]:
    """The columns' text under plain names, and the list of a SELECT that casts it to their types."""
    texts = pa.table({f"c{number}": column.cells for number, column in enumerate(columns)})
    return texts, ", ".join(f"CAST(c{number} AS {column.kind})" for number, column in enumerate(columns))


def _distinct(headings: Sequence[str]) -> list[str]:
    """A file's headings may be blank, or alike but for their case. Those get a number."""
    names: dict[str, str] = {}
    for heading in (heading or "column" for heading in headings):
        numbered = (heading if number == 1 else f"{heading}_{number}" for number in count(1))
        name = next(name for name in numbered if name.lower() not in names)
        names[name.lower()] = name
    return list(names.values())
