"""The tables behind a `lookup` step."""

from collections.abc import Iterable
from pathlib import Path

from erbench.errors import InputError
from erbench.features import Form
from erbench.tables import ReadOptions, Table, open_input
from erbench.tables.frames import TextColumns


def read_entries(path: Path) -> dict[str, str]:
    """From the first column to the second. A header is one more entry, so a file with none loses nothing."""

    def two_columns(table: Table) -> list[int]:
        if len(table.header) < 2:
            raise InputError(f"{table.label}: a lookup table has two columns: a value, and what it becomes.")
        return [0, 1]

    rows = TextColumns(open_input(path, lambda _: (), ReadOptions()).tables, two_columns, header_is_row=True)
    values, replacements = rows.columns
    rows.refuse(values.is_null(), "the value to look up is empty. Remove the row.")
    return checked_entries(zip(values, replacements.fill_null(""), strict=True))


def checked_entries(entries: Iterable[tuple[str, str]]) -> dict[str, str]:
    table: dict[str, str] = {}
    for value, replacement in entries:
        earlier = table.setdefault(Form.PLAIN.apply(value), replacement.strip())
        if Form.PLAIN.apply(earlier) != Form.PLAIN.apply(replacement):
            raise InputError(f"the lookup table turns {value!r} into both {earlier!r} and {replacement!r}. Keep one.")
    return table
