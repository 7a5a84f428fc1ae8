"""Finding the header among a file's first rows, and a column in the header."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from unicodedata import normalize

from erbench.errors import InputError
from erbench.tables.cells import visible

ROWS_SEARCHED = 100
Row = Sequence[str]


def find_header(readings: Sequence[Sequence[Row]], wanted: Collection[str]) -> tuple[int, int]:
    """Return which of several parses of a file's first rows is right, and which of its rows is the header.

    `readings` has one parse for each separator. The header is the first row that names the most `wanted` columns. If
    none names any, it is the first row of the table's usual width, in the parse whose rows agree best on a width.
    """
    places = [(reading, row) for row in range(ROWS_SEARCHED) for reading, rows in enumerate(readings) if rows[row:]]
    best = max(places, key=lambda place: names_found(readings[place[0]][place[1]], wanted), default=None)
    if best and names_found(readings[best[0]][best[1]], wanted):
        return best
    reading = max(range(len(readings)), key=lambda reading: _usual_width(readings[reading])[::-1])
    filled = [sum(bool(cell.strip()) for cell in row) for row in readings[reading]]
    usual = max(Counter(count for count in filled if count > 1).items(), key=lambda item: item[::-1], default=(1, 0))
    return reading, next((row for row, count in enumerate(filled) if count >= usual[0]), 0)


def names_found(row: Row, wanted: Collection[str]) -> int:
    """Count the `wanted` column names that a row holds, whatever their letter case and spacing."""
    return len(set(map(_loose, row)) & set(map(_loose, wanted)))


def find_column(header: Row, name: str, label: str) -> int | None:
    """Return the position of the column `name` in a header, or None if there is none.

    Letter case and spaces count only where they tell two columns apart. If several fit equally, it raises an
    `InputError` that starts with `label`.
    """
    positions = [position for position, cell in enumerate(header) if _loose(cell) == _loose(name)]
    positions = [position for position in positions if header[position].strip() == name] or positions
    if len(positions) > 1:
        numbers = " and ".join(str(position + 1) for position in positions)
        raise InputError(f"{label}: columns {numbers} are all called {name!r}. Rename all but one of them.")
    return positions[0] if positions else None


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


@lru_cache(4096)
def _loose(name: str) -> str:
    return normalize("NFC", " ".join(visible(name).split()).casefold())
