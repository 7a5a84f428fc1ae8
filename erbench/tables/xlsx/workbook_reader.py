"""Reading one sheet of a workbook as text."""

import zlib
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from openpyxl.utils import get_column_letter

from erbench.core.encoding import printable
from erbench.errors import DamagedFileError, EmptyFileError, InputError, SheetError, TooLargeError, suggest
from erbench.tables.columnar import LoadedTable
from erbench.tables.header import ROWS_SEARCHED, find_header, names_found, refuse_records_above
from erbench.tables.table import BATCH_ROWS, ReadOptions, refuse_too_many
from erbench.tables.xlsx import MOST_ROWS
from erbench.tables.xlsx.workbook_xml import Sheet, Workbook

_LARGEST = 1 << 30
_CELLS_AT_ONCE = 4_000_000
_NOTHING = pa.scalar("", pa.large_string())
_DAMAGE = BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, LookupError, ValueError
"""What a broken or locked archive raises, then broken XML, a part that is missing, and a number that is none."""


def read_workbook(path: Path, wanted: Collection[str], options: ReadOptions) -> LoadedTable:
    """Read one sheet of a workbook into memory, as text. A formula gives the value that was saved with it.

    The sheet is that of `options`, or else the one whose header names the most `wanted` columns. A cell that is
    merged over several rows stands in each of them.
    """
    try:
        with ZipFile(path) as archive:  # which reads no more of a member than its stated size
            if (size := sum(member.file_size for member in archive.infolist())) > _LARGEST:
                cause = f"it unpacks to {size >> 20:,} MB, and the limit is {_LARGEST >> 20:,}."
                raise TooLargeError(cause, "Save it as CSV.", path=path)
            sheet, others = _choose_sheet(Workbook(archive).sheets, path, wanted, options.sheet)
            table = _read_sheet(sheet, path, wanted)
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f"this is not a whole xlsx file ({error})."
        raise DamagedFileError(cause, "Save it again, with no password.", path=path) from None
    table.reading += f", and not {', '.join(map(repr, others))}" if others else ""
    return table


def read_written(path: Path) -> pa.Table:
    """Read back a workbook of `write_workbook`, whose first row is its header. Empty cells are null."""
    with ZipFile(path) as archive:
        header, *rows = Workbook(archive).sheets[0].rows()
    columns = zip_longest(header, *rows)
    return pa.table([pa.array([cell or None for cell in cells[1:]], pa.large_string()) for cells in columns], header)


def _choose_sheet(
    sheets: list[Sheet], path: Path, wanted: Collection[str], name: str | None
) -> tuple[Sheet, list[str]]:
    """The sheet to read, and the titles of others that hold a table. One that may hold records too is an error."""
    by_title = {sheet.title: sheet for sheet in sheets}
    if name is not None:
        if name not in by_title:
            raise SheetError(f"there is no sheet {name!r}.", suggest(name, by_title), list(by_title), path=path)
        return by_title[name], []
    best, *others = sorted((_Outline.of(sheet, wanted) for sheet in sheets), key=lambda sheet: sheet.fit, reverse=True)
    if rivals := [other.title for other in others if other.rivals(best)]:
        titles = ", ".join(map(repr, [best.title, *rivals]))
        raise SheetError(
            f"the sheets {titles} could each hold the records.",
            "Choose one with --sheet.",
            [best.title, *rivals],
            path=path,
        )
    return by_title[best.title], [other.title for other in others if other.is_table]


class _Outline(NamedTuple):
    """What the first rows of a sheet show."""

    title: str
    headings: list[str]
    names_found: int
    is_table: bool

    @classmethod
    def of(cls, sheet: Sheet, wanted: Collection[str]) -> "_Outline":
        head = _head(sheet.rows())
        above = find_header([head], wanted)[1]
        headings = [cell for row in head[above : above + 1] for cell in row if cell]
        is_table = len(headings) > 1 and any(sum(map(bool, row)) > 1 for row in head[above + 1 :])
        return cls(sheet.title, headings, names_found(headings, wanted), is_table)

    @property
    def fit(self) -> tuple[int, bool, bool]:
        return self.names_found, self.is_table, bool(self.headings)

    def rivals(self, best: "_Outline") -> bool:
        if not self.is_table:
            return self.fit == best.fit and bool(self.headings)
        is_alike = 2 * names_found(self.headings, best.headings) > len(best.headings)
        # A list of codes has an id too, so one name does not outweigh a wider table.
        is_as_likely = best.names_found == 1 and len(self.headings) > len(best.headings)
        return self.names_found >= best.names_found or is_alike or is_as_likely


def _read_sheet(sheet: Sheet, path: Path, wanted: Collection[str]) -> LoadedTable:
    rows = _filled_in(sheet.rows(), merged := sheet.merged())
    if not any(map(any, head := _head(rows))):
        raise EmptyFileError(f"sheet {sheet.title!r} is empty.", "It needs a header that names the columns.", path=path)
    _, above = find_header([head], wanted)
    # Where headings are merged over two rows, the lower row has all the columns' own names.
    lower = min(max((last for _, last in merged.get(above, ())), default=above), len(head) - 1)
    if any(head[lower]) and names_found(head[lower], wanted) >= names_found(head[above], wanted):
        above = lower
    refuse_records_above(head, above, path)
    header, body = _trimmed(head[above]), chain(head[above + 1 :], rows)
    chunks: dict[int, list[pa.Array]] = {position: [] for position in range(len(header))}
    done = 0
    refuse_too_many(path, len(header))
    while some := _next_rows(body, len(chunks)):
        # A cell to the right of the header makes a column with no heading, as it does once the sheet is saved as CSV.
        beyond = {at for row in some for at in range(len(header), len(row)) if row[at]}
        chunks |= {position: [pa.repeat(_NOTHING, done)] for position in beyond - chunks.keys()}
        refuse_too_many(path, len(chunks), done := done + len(some))
        if above + 1 + done > MOST_ROWS:
            raise TooLargeError(
                f"the sheet has over {MOST_ROWS:,} rows, which is the limit.", "Save it as CSV.", path=path
            )
        for at, column in chunks.items():
            column.append(pa.array([row[at] if at < len(row) else "" for row in some], pa.large_string()))
    for at, row in sheet.uncalculated().items():
        # With one name at most, which is the id's, the command takes every column.
        if row > above and (len(wanted) <= 1 or names_found(header[at : at + 1], wanted)):
            raise InputError(
                f"the formula in cell {get_column_letter(at + 1)}{row + 1} was saved without its result.",
                "Open the file in a spreadsheet, have it calculate, and save it.",
                path=path,
            )
    columns = [pa.chunked_array(chunks[position], pa.large_string()) for position in sorted(chunks)]
    table = LoadedTable(printable(path), header + [""] * (len(chunks) - len(header)), columns, above + 2)
    table.lines_above, table.reading = above, f"sheet {sheet.title!r}"
    return table


def _trimmed(row: list[str]) -> list[str]:
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)]


def _head(rows: Iterator[list[str]]) -> list[list[str]]:
    """The rows in which the header is sought, all of one width."""
    head = list(islice(rows, ROWS_SEARCHED))
    width = max(map(len, head), default=0)
    return [row + [""] * (width - len(row)) for row in head]


def _next_rows(rows: Iterator[list[str]], width: int) -> list[list[str]]:
    some, cells = [], 0
    for row in islice(rows, BATCH_ROWS):
        some.append(row)
        if (cells := cells + max(len(row), width)) > _CELLS_AT_ONCE:
            break
    return some


def _filled_in(rows: Iterator[list[str]], merged: dict[int, list[tuple[int, int]]]) -> Iterator[list[str]]:
    """The rows, with a merged cell's value in each that it spans. A row with nothing of its own stays empty."""
    spanning: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(rows):
        spanning = {column: span for column, span in spanning.items() if span[0] >= number}
        for column, (_, value) in spanning.items() if row else ():
            row += [""] * (column + 1 - len(row))
            row[column] = row[column] or value
        spanning |= {at: (last, row[at]) for at, last in merged.get(number, ()) if any(row[at : at + 1])}
        yield row
