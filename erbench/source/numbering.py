"""Ids for the records of an input that has no id column."""

from collections.abc import Callable, Sequence

from erbench.errors import InputError
from erbench.rules import Rules
from erbench.tables import Input, Table
from erbench.tables.added_columns import numbered
from erbench.tables.header import names_found

Numbering = Callable[[Input], Sequence[Table]]
"""Gives an input's tables with a column `id`, or raises `InputError`."""


def needs_numbers(opened: Input, rules: Rules) -> bool:
    """Whether an input's rows are to be numbered: the rules name no id, and none of its tables has a column `id`."""
    is_named = rules.id_is_named or rules.id != "id" or "id" in (*rules.columns, *rules.sources.get(opened.name, ()))
    return not is_named and not any(names_found(table.header, ["id"]) for table in opened.tables)


def in_row_order(opened: Input) -> Sequence[Table]:
    """The usual `Numbering`: from 1, through all the files of the input, without the empty rows."""
    return numbered(opened.tables)


def refused(reason: str) -> Numbering:
    """Return a `Numbering` for a place where numbers would be wrong. Its error ends with the `reason`."""

    def refuse(opened: Input) -> Sequence[Table]:
        raise InputError(f"{opened.tables[0].label}: there is no column 'id', and {reason}")

    return refuse
