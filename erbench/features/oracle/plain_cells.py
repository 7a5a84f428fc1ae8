"""The oracle's definition of a record's values: normal forms, lists and combined fields, in plain Python."""

import json
import re
import unicodedata
from collections.abc import Iterable
from itertools import product

import pyarrow as pa

from erbench.features.batch import Batch
from erbench.features.conditions.date import Date
from erbench.features.fields import Field, columns_of
from erbench.tables.cells import INVISIBLE
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form

Cells = dict[str, str | None]
Record = tuple[Cells, Batch]


def _exact(text: str) -> str:
    return unicodedata.normalize("NFC", INVISIBLE.sub("", text).strip())


def _plain(text: str) -> str:
    def usual(character: str) -> str:
        if unicodedata.decomposition(character).startswith(("<wide>", "<narrow>")):
            character = unicodedata.normalize("NFKC", character)
        return (
            str(int(character)) if character.isdecimal() else {"\u066b": ".", "\u066c": ","}.get(character, character)
        )

    return unicodedata.normalize("NFC", " ".join("".join(map(usual, INVISIBLE.sub("", text))).split()).casefold())


def _digits(text: str) -> str:
    whole = re.fullmatch("[-+]?([0-9]+)[.,]00?", _plain(text))
    return whole[1] if whole else re.sub("[^0-9]", "", _plain(text))


NORMAL_FORMS = {Form.PLAIN: _plain, Form.EXACT: _exact, Form.DIGITS: _digits}


def items_of(cell: str | None, markers: Markers) -> list[str]:
    """Return the trimmed items of a cell, with "" for each missing one. A cell that is no list is its one item."""
    items = [text := _trimmed(cell)]
    if text.startswith("[") and text not in markers:
        try:
            parsed = json.loads(text, parse_int=str, parse_float=str, parse_constant=str, strict=False)
            if not any(isinstance(item, list | dict) for item in parsed):
                items = [
                    json.dumps(item) if isinstance(item, bool) else (item or "").encode().decode() for item in parsed
                ]
        except (ValueError, RecursionError):  # it is no JSON, or holds half a character
            pass
    return ["" if item in markers else item for item in map(_trimmed, items)]


def choices_of(columns: Iterable[str], cells: Cells, markers: Markers) -> list[dict[str, str]]:
    """Return each way to take one item from each of these columns of a record, with "" where it has none."""
    items = {column: [*filter(None, items_of(cells[column], markers))] or [""] for column in columns}
    return [dict(zip(items, chosen, strict=True)) for chosen in product(*items.values())]


def parts_of(field: Field, cells: Cells, markers: Markers) -> list[list[str]]:
    """Return the parts of each of a record's values in a field, with "" for a missing optional one."""
    return [
        [chosen[column] for column, _ in field.parts]
        for chosen in choices_of(columns_of((field,)), cells, markers)
        if any(chosen.values()) and all(chosen[column] or optional for column, optional in field.parts)
    ]


def texts_of(field: Field, cells: Cells, markers: Markers) -> list[str]:
    """Return each of a record's values in a field as one text, with its parts joined by spaces."""
    return [" ".join(filter(None, parts)) for parts in parts_of(field, cells, markers)]


def days_of(condition: Date, batch: Batch) -> list[set[int]]:
    """Return the numbers of the days in each record's pool. How a text is read as a day is the condition's to say."""
    records = batch.cells.to_pylist()
    of_records: list[set[int]] = [set() for _ in records]
    for field in condition.pool:
        held = [(row, text) for row, cells in enumerate(records) for text in texts_of(field, cells, batch.markers)]
        days = condition.days(pa.array([text for _, text in held], pa.large_string()), field, batch.source)
        for (row, _), day in zip(held, days.to_pylist(), strict=True):
            of_records[row] |= {day} - {None}
    return of_records


def _trimmed(text: str | None) -> str:
    return INVISIBLE.sub("", text or "").strip()
