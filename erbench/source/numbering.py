"""Ids for the records of an input that has no id column."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from erbench.errors import InputError
from erbench.rules import Rules
from erbench.source.input_names import Data, named_inputs
from erbench.tables import Input, ReadOptions, Table, open_input
from erbench.tables.added_columns import numbered
from erbench.tables.header import ROWS_SEARCHED, names_found, value_among
from erbench.tables.inputs import files_of

Numbering = Callable[[Input], Sequence[Table]]
"""Gives an input's tables with a column `id`, or raises `InputError`."""


def needs_numbers(opened: Input, rules: Rules) -> bool:
    """Whether an input's rows are to be numbered: the rules name no id, and none of its tables has a column `id`."""
    is_named = rules.id_is_named or rules.id != "id" or "id" in (*rules.columns, *rules.sources.get(opened.name, ()))
    ids = ((table.header, [rules.names_in(opened.name, table.header)["id"]]) for table in opened.tables)
    return not is_named and not any(names_found(header, names) for header, names in ids)


def with_ids(opened: Input, rules: Rules, numbering: Numbering) -> Sequence[Table]:
    """Return an input's tables, numbered if they need it.

    Where the rules name no column either, nothing has shown that a file has a header. One that seems to start with a
    record raises `InputError`, since that record would be lost.
    """
    if not needs_numbers(opened, rules):
        return opened.tables
    if not all(table.has_order for table in opened.tables):
        raise InputError(
            "there is no column 'id', and a database's rows have no order to number them by.",
            "Name the id column, or select one as id with --query.",
            path=opened.tables[0].label,
        )
    for table in () if rules.columns else opened.tables:
        if table.first_row_number > 1 and table.parts:  # its header is a row like the others
            columns = [cells[:ROWS_SEARCHED].to_pylist() for cells in next(table.read(0, range(len(table.header))))]
            if value := value_among(table.header, columns):
                raise InputError(
                    f"{value!r} looks like a value, so the file seems to have no header.",
                    "Add a first line that names the columns.",
                    path=table.label,
                    line=table.lines_above + 1,
                )
    return numbering(opened)


def refuse_stale_numbers(citing: object, data: Data, rules: Rules, options: ReadOptions) -> None:
    """Raise `InputError` if a file cites ids that are row numbers, of an input that was changed after it was written.

    Nothing else could show that rows were sorted or removed meanwhile, so that the numbers mean other records. Only
    files on this machine have such times.
    """
    if (written := _last_change(citing)) is None:
        return
    for name, item in named_inputs(data):
        if (_last_change(item) or 0) > written:
            opened = open_input(item, lambda source: rules.names_in(source).values(), options, name)
            if needs_numbers(opened, rules):
                raise InputError(
                    f"it has no id column and was changed after {citing} was written, so the row numbers there may now "
                    "mean other records.",
                    f"If no row has moved, save {citing} again (`touch` will do). Otherwise give the input an id "
                    "column, and start anew.",
                    path=str(item),
                )


def _last_change(table: object) -> int | None:
    if not isinstance(table, str | os.PathLike) or "://" in str(table):
        return None
    return max(file.stat().st_mtime_ns for file in files_of(Path(table))[1])


def in_row_order(opened: Input) -> Sequence[Table]:
    """The usual `Numbering`: from 1, through all the files of the input, without the empty rows."""
    return numbered(opened.tables)


def refused(reason: str) -> Numbering:
    """Return a `Numbering` for a place where numbers would be wrong. Its error ends with the `reason`."""

    def refuse(opened: Input) -> Sequence[Table]:
        raise InputError(f"there is no column 'id', and {reason}", path=opened.tables[0].label)

    return refuse
