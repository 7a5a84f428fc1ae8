"""Reading one sheet of a workbook as text."""

import re
import warnings
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError, iterparse
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from erbench.errors import InputError, suggest
from erbench.tables.cells import format_value
from erbench.tables.columnar import LoadedTable
from erbench.tables.header import ROWS_SEARCHED, find_header, names_found
from erbench.tables.table import BATCH_ROWS, ReadOptions, refuse_too_many
from erbench.tables.xlsx import MOST_ROWS

_LARGEST = 1 << 30
_ZERO_PADDED = re.compile(r"0[0 -]*")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


class _Reader(ExcelReader):
    """openpyxl's reader, with shared strings left as they are stored. Its own undoes one escape and not the others."""

    def read_strings(self) -> None:
        if part := self.package.find(SHARED_STRINGS):  # type: ignore[no-untyped-call]
            with self.archive.open(part.PartName[1:]) as xml:
                for _, node in iterparse(xml):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)  # type: ignore[arg-type, union-attr]
                        node.clear()


def read_workbook(path: Path, wanted: Collection[str], options: ReadOptions) -> LoadedTable:
    """Read one sheet of a workbook into memory, as text. A formula gives the value that was saved with it.

    The sheet is that of `options`, or else the one whose header names the most `wanted` columns.
    """
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which are not read
            with ZipFile(file) as archive:  # which reads no more of a member than its stated size
                if (size := sum(member.file_size for member in archive.infolist())) > _LARGEST:
                    raise InputError(
                        f"{path}: it unpacks to {size >> 20:,} MB, and the limit is {_LARGEST >> 20:,}. Save it as CSV."
                    )
            book = _opened(file)
            return _read_sheet(_choose_sheet(book.worksheets, path, wanted, options.sheet), path, wanted)
    except (BadZipFile, KeyError, ParseError) as error:
        raise InputError(f"{path}: this is not a whole xlsx file ({error}). Save it again, with no password.") from None


def read_written(path: Path) -> pa.Table:
    """Read back a workbook of `write_workbook`, whose first row is its header. Empty cells are null."""
    with path.open("rb") as file:
        header, *rows = _rows(_opened(file).worksheets[0])
    columns = zip_longest(header, *rows)
    return pa.table([pa.array([cell or None for cell in cells[1:]], pa.large_string()) for cells in columns], header)


def _opened(file: IO[bytes]) -> Any:
    reader = _Reader(file, read_only=True, data_only=True)
    reader.read()
    return reader.wb


def _choose_sheet(sheets: list[Any], path: Path, wanted: Collection[str], name: str | None) -> Any:
    """The one sheet whose header names the most wanted columns."""
    by_title = {sheet.title: sheet for sheet in sheets}
    if name is not None:
        if name not in by_title:
            raise InputError(f"{path}: there is no sheet {name!r}. {suggest(name, by_title)}")
        return by_title[name]
    fit = {
        title: max((names_found(row, wanted) for row in islice(_rows(sheet), ROWS_SEARCHED) if any(row)), default=-1)
        for title, sheet in by_title.items()
    }
    best = [title for title in fit if fit[title] == max(fit.values())]
    if len(best) > 1 and (fit[best[0]] > 0 or not wanted):
        raise InputError(f"{path}: the sheets {', '.join(map(repr, best))} fit equally well. Choose one with --sheet.")
    return by_title[best[0]]


def _read_sheet(sheet: Any, path: Path, wanted: Collection[str]) -> LoadedTable:
    rows = _rows(sheet)
    head = list(islice(rows, ROWS_SEARCHED))
    if not any(map(any, head)):
        raise InputError(f"{path}: sheet {sheet.title!r} is empty. It needs a header that names the columns.")
    _, above = find_header([head], wanted)
    header, body = head[above], chain(head[above + 1 :], rows)
    chunks: list[list[pa.Array]] = [[] for _ in header]
    done = above + 1
    refuse_too_many(path, len(header))
    while some := [row[: len(header)] for row in islice(body, min(BATCH_ROWS, 4_000_000 // len(header)))]:
        refuse_too_many(path, len(header), done := done + len(some))
        if done > MOST_ROWS:
            raise InputError(f"{path}: the sheet has over {MOST_ROWS:,} rows, which is the limit. Save it as CSV.")
        # Cells to the right of the header cannot have shifted the others, as they might in CSV: they are notes.
        for column, cells in zip(chunks, zip_longest(header, *some, fillvalue=""), strict=False):
            column.append(pa.array(cells[1:], pa.large_string()))
    table = LoadedTable(str(path), header, [pa.chunked_array(c, pa.large_string()) for c in chunks], above + 2)
    table.lines_above, table.reading = above, f"sheet {sheet.title!r}"
    return table


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state too small a size, and rows past it would be lost
    for row in sheet.iter_rows():
        yield [_as_shown(cell) for cell in row]


def _as_shown(cell: Any) -> str:
    """Return a cell as text, with the zeros of a format such as `00000`, which postal codes and ids often have."""
    if isinstance(cell.value, str):
        return _unescaped(cell.value)
    # Excel shows 15 digits, so 0.1 + 0.2 is 0.3 there.
    text = format_value(float(f"{cell.value:.15g}") if isinstance(cell.value, float) else cell.value) or ""
    if (
        cell.data_type == "n"
        and text.isdigit()
        and _ZERO_PADDED.fullmatch(mask := cell.number_format.replace("\\", ""))
    ):
        digits = list(text.zfill(mask.count("0")))
        shown = [digits.pop() if mark == "0" else mark for mark in reversed(mask)]
        return "".join([*digits, *reversed(shown)])
    return text


def _unescaped(text: str) -> str:
    """Undo escapes such as `_x000D_`, each of which stands for one UTF-16 unit."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
