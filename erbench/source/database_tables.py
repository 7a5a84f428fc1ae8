"""`--table`, `--query` and `--out-table`: the tables of databases that a command reads and writes."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import pyarrow as pa

from erbench.core.permissions import widest_mode
from erbench.errors import InputError
from erbench.source.input_names import Data, all_collected, named_inputs
from erbench.source.scan import Source
from erbench.tables import Input, Table, TableLike, check_output
from erbench.tables.databases import ENDINGS, database_at, is_database, place_of
from erbench.tables.databases.database import DatabaseRows, FirstColumns, name_parts
from erbench.tables.databases.sql_types import common_type, sql_type
from erbench.tables.inputs import fetch

Selection = str | Sequence[str] | None
"""The names of tables, or queries: one for all the databases, one for each, or several for the only one."""
_A_DATABASE = "a .sqlite or .duckdb file or a postgresql:// URI"
_RESULT = {"": ("id", "entity")}


def refuse_databases(engine: str, data: Data, out: object) -> None:
    """Raise `InputError` if an input or the output of an engine that runs on a cluster is a database."""
    for address in filter(is_database, [*(item for _, item in named_inputs(data)), out]):
        advice = "Run it on this machine, or export the table to Parquet."
        raise InputError(f"{engine} neither reads nor writes databases.", advice, path=str(address))


def with_fetched(data: Data, table: Selection, query: Selection) -> Data:
    """Return the inputs with the rows of each database in the place of its address.

    A table has its name as a source, unless that is given for several databases. Otherwise the database's name serves.
    """
    if table and query:
        raise InputError("Give --table or --query, not both.")
    option, chosen = ("table", table) if table else ("query", query)
    choices: Sequence[str | None] = [chosen] if isinstance(chosen, str) else chosen or [None]
    inputs = named_inputs(data)
    databases = sum(is_database(item) for _, item in inputs)
    if not databases:
        if chosen:
            raise InputError(f"--{option} needs {_A_DATABASE} as an input.")
        return data
    is_several_of_one = databases == 1 and not isinstance(data, Mapping)
    if len(choices) not in (1, databases) and not is_several_of_one:
        raise InputError(f"Give --{option} once, or once for each database.")

    opened: list[Any] = []
    remaining = cycle(choices)
    are_named_apart = table and len({name_parts(name or "")[1] for name in choices}) >= max(databases, len(choices))
    for _, address in inputs:
        if not isinstance(address, str | os.PathLike) or not is_database(address):
            opened.append(address)
            continue
        for number, choice in enumerate(choices if is_several_of_one else [next(remaining)], 1):
            rows = fetch(address, **{option: choice})
            if choice and are_named_apart:
                rows = replace(rows, name=name_parts(choice)[1])
            elif databases < len(choices):
                rows = replace(rows, name=choice if table and choice else f"query{number}")
            opened.append(rows)
    if isinstance(data, Mapping):
        return dict(zip(data, opened, strict=True))
    return opened if len(opened) > 1 or isinstance(data, list | tuple) else opened[0]


def fetched(data: TableLike, table: str | None, query: str | None) -> TableLike:
    """`with_fetched` for a command that takes one input."""
    return named_inputs(with_fetched([data], table, query))[0][1]


class OutputTable:
    """The table `name` of the database at `address`, as a command's output."""

    def __init__(self, address: str | os.PathLike[str], name: str) -> None:
        self.database, self.name = database_at(address), name

    def __str__(self) -> str:
        return place_of(self.database.label, self.name)

    def name_with(self, suffix: str) -> str:
        """The name of a table beside this one, which ends in `suffix`."""
        is_quoted = name_parts(self.name)[1][-1] != self.name[-1]
        return f'{self.name[:-1]}{suffix}"' if is_quoted else self.name + suffix

    def check(self, inputs: Iterable[Input], paths: Iterable[Path], suffixes: FirstColumns = _RESULT) -> None:
        """Refuse, before any work, a table that cannot be written, would replace other data, or would expose an input.

        `paths` are all the files and folders that the command reads. A database may be among them only as one of the
        `inputs`, since it is known which of its tables those read.
        """
        read = [table for opened in inputs for table in opened.tables if isinstance(table, DatabaseRows)]
        if file := self.database.file:
            check_output(file, Counter(paths) - Counter(rows.file for rows in read if rows.file), endings=ENDINGS)
            # A file that is replaced is closed to others, but here that would shut them out of their own tables.
            if file.exists() and file.stat().st_mode & 0o044 & ~widest_mode(file.resolve().parent, file.stat().st_gid):
                advice = "Write a new file, or close this one to them with chmod."
                raise InputError("users who cannot read the input can read this database.", advice, path=file)
        self.database.check({self.name_with(suffix): first for suffix, first in suffixes.items()}, read)

    def write(self, rows: pa.Table, id_kind: str, tables: Iterable[Table] = ()) -> None:
        """Write a result, with `id` and `entity` in the type `id_kind`, and any columns of `tables` in theirs."""
        types = column_types(tables) | {"id": id_kind, "entity": id_kind, "source": "text"}
        self.database.write({self.name: rows}, {self.name: types})

    def write_result(self, rows: pa.Table, source: Source) -> None:
        """`write` for the result of these records."""
        self.write(rows, source.id_type(), (bound.table for bound in source.tables))


def output_table(out: str | os.PathLike[str] | None, name: str | None) -> OutputTable | None:
    """Return the table that `out` and `out_table` name, or None if the output is no database."""
    if out is None or not is_database(out):
        if name is not None:
            raise InputError(f"--out-table needs {_A_DATABASE} as --out.")
        return None
    if not name:
        raise InputError("this is a database.", "Name the table to write with --out-table.", path=str(out))
    return OutputTable(out, name)


def with_databases(
    data: Data, table: Selection, query: Selection, out: Any, out_table: str | None, runtime: str | None
) -> tuple[Data, Any, OutputTable | None]:
    """The inputs with their rows fetched, `out` unless it is a database, and else its table. A `runtime` takes none."""
    if runtime is not None:
        refuse_databases(runtime, data, out)
    target = output_table(out, out_table)
    return with_fetched(all_collected(data), table, query), None if target else out, target


def column_types(tables: Iterable[Table]) -> dict[str, str]:
    """The SQL type of each column that these tables have, by its name."""
    kinds = defaultdict(set)
    for table in tables:
        for position, name in enumerate(table.header):
            kinds[name].add(sql_type(table.column_type(position)))
    return {name: common_type(several) for name, several in kinds.items()}
