"""Finding the header among a file's first rows, and a column in the header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import PurePath
from typing import Any
from unicodedata import normalize

from erbench.errors import InputError
from erbench.tables.cells import is_blank_text, visible

ROWS_SEARCHED = 100
Row = Sequence[str]


class Header(list[str]):
    """A table's headings. A name is found among them in constant time, so they must not be changed."""

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """Where each heading stands, by its form with no capitals and no extra spaces."""
        positions: dict[str, list[int]] = {}
        for position, heading in enumerate(self):
            positions.setdefault(_loose(heading), []).append(position)
        return positions


def find_header(readings: Sequence[Sequence[Row]], wanted: Collection[str]) -> tuple[int, int]:
    """Return which of several parses of a file's first rows is right, and which of its rows is the header.

    `readings` has one parse for each separator. The header is the first row that names the most `wanted` columns. If
    none names any, it is the first row of the table's usual width, in the parse whose rows agree best on a width.
    """
    reading = max(range(len(readings)), key=lambda reading: _usual_width(readings[reading])[::-1])
    by_shape = reading, _header_by_shape(readings[reading])
    places = [(reading, row) for row in range(ROWS_SEARCHED) for reading, rows in enumerate(readings) if rows[row:]]
    best = max(places, key=lambda place: names_found(readings[place[0]][place[1]], wanted), default=None)
    if not best or not (named := names_found(readings[best[0]][best[1]], wanted)):
        return by_shape
    is_below = best[0] == reading and best[1] > by_shape[1]
    return by_shape if named == 1 and is_below and _is_idaho(readings[reading], by_shape[1], best[1]) else best


def refuse_records_above(rows: Sequence[Row], header: int, path: PurePath | str) -> None:
    """Raise `InputError` if the rows above the header are no title but a table, as where exports are pasted together.

    That shows in rows that start as the first record does, with a number or the like, or in a header and its rows.
    """
    above = [row for row in rows[:header] if sum(not is_blank_text(cell) for cell in row) > 1]
    first = next((_shape(row[0]) for row in rows[header + 1 :] if any(row)), None)
    records = sum(_shape(row[0]) == first for row in above) if first else 0
    heads_records = (
        is_other_header(row, rows[header]) and not names_found(below, row) for row, below in pairwise(above)
    )
    if records > 1 or any(heads_records):
        raise second_header(path, line=header + 1)


def is_other_header(row: Row, header: Row) -> bool:
    """Whether a row names two of a header's columns, and has fewer other cells than that. A number is no name."""
    cells = [cell for cell in row if not is_blank_text(cell)]
    return 2 * names_found([cell for cell in cells if not _shape(cell)], header) > max(len(cells), 2)


def second_header(path: PurePath | str, **place: Any) -> InputError:
    """The error for a row that heads other columns than the rows above it have."""
    advice = "Save each table as a file of its own, and give their folder."
    return InputError("a second table with other columns starts here.", advice, path=path, **place)


def names_found(row: Row, wanted: Collection[str]) -> int:
    """Count the `wanted` column names that a row holds, whatever their letter case and spacing."""
    return len(set(map(_loose, row)) & set(map(_loose, wanted)))


def find_column(header: Row, name: str, label: str) -> int | None:
    """Return the position of the column `name` in a header, or None if there is none.

    Letter case and spaces count only where they tell two columns apart. If several fit equally, it raises an
    `InputError` that starts with `label`.
    """
    positions = (header if isinstance(header, Header) else Header(header)).positions.get(_loose(name), [])
    positions = [position for position in positions if header[position].strip() == name] or positions
    if len(positions) > 1:
        numbers = " and ".join(str(position + 1) for position in positions)
        raise InputError(f"columns {numbers} are all called {name!r}.", "Rename all but one of them.", path=label)
    return positions[0] if positions else None


def value_among(header: Row, columns: Sequence[Sequence[str | None]]) -> str | None:
    """Return a heading that is surely a value, or None: a number, date or mail address like most cells in its column.

    A year is not one, since it often heads a column of numbers.
    """
    for heading, cells in zip(header, columns, strict=True):
        if (shape := _shape(heading)) and not re.fullmatch(r"(19|20)\d\d", heading.strip()):
            shapes = [_shape(cell) for cell in cells if cell]
            if 2 * shapes.count(shape) > len(shapes):
                return heading
    return None


def _shape(cell: str) -> str | None:
    if re.fullmatch(r"[^@\s]+@[^@\s]+\.\w+", cell := cell.strip()[:200]):
        return "@"
    return re.sub(r"\d+", "9", cell) if re.fullmatch(r"[-+(]?\d[\d\s./:,()-]*", cell) else None


def never_a_pattern(name: str) -> str:
    """Return a column's name, with a space after it if Polars would take it for a pattern, as it does `^price$`.

    Even the methods of a series fail on such a name. `find_column` ignores the space, and `str.strip` takes it off.
    """
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def _header_by_shape(rows: Sequence[Row]) -> int:
    """The first row that is as full as most, unless that is a record under a header with blank cells."""
    filled = [sum(not is_blank_text(cell) for cell in row) for row in rows]
    usual = max(Counter(count for count in filled if count > 1).items(), key=lambda item: item[::-1], default=(1, 0))[0]
    full = next((row for row, count in enumerate(filled) if count >= usual), 0)
    has_numbers = [any(cell.strip()[:1].isdigit() for cell in row) for row in rows]
    if any(has_numbers[full + 1 :]) and not has_numbers[full] and _are_headings(rows[full], rows[full + 1 :]):
        return full
    for row in range(full):
        # A title fills few cells, or starts in the first column, and often has a date or an empty row after it.
        is_wide = filled[row] >= max(usual / 2, 2) or (filled[row] == usual - 1 > 0 and is_blank_text(rows[row][0]))
        stands_apart = not filled[row + 1] and any(filled[full + 1 : full + 2])
        if is_wide and len(rows[row]) >= usual and not stands_apart and has_numbers[row] <= has_numbers[full]:
            return row
    return full


def _are_headings(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row could head the rows below it: none of its cells stands again in its column."""
    return not any(cell and cell == value for other in below for cell, value in zip(row, other, strict=False))


def _is_idaho(rows: Sequence[Row], header: int, row: int) -> bool:
    """Whether a row's cell `ID` is a value, as of a state, and no heading: its column repeats or has such codes."""
    column = next((at for at, cell in enumerate(rows[row]) if _loose(cell) == "id"), None)
    if column is None:
        return False
    cells = [cell for row in rows[header + 1 :] if column < len(row) and (cell := row[column].strip())]
    return 2 * sum(len(cell) == 2 and cell.isalpha() for cell in cells) > len(cells) or 2 * len(set(cells)) < len(cells)


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


@lru_cache(1 << 15)
def _loose(name: str) -> str:
    return normalize("NFC", " ".join(visible(name).split()).casefold())
