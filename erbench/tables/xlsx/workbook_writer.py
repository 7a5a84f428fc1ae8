"""Writing a table as a workbook in which every cell is text, so that a spreadsheet changes none and runs none."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import openpyxl
import pyarrow as pa
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.utils import get_column_letter

from erbench.errors import TooLargeError
from erbench.tables.cells import as_text
from erbench.tables.xlsx import MOST_ROWS

_MOST_COLUMNS, _LONGEST_CELL = 16_384, 32_767
"""Excel's limits. It counts a cell's length in UTF-16 units."""
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
"""What XML cannot hold or would turn into a line feed, and an underscore that would seem to start an escape."""
_ROWS_MEASURED, _WIDEST = 200, 60


def write_workbook(tables: Iterable[pa.Table], file: IO[bytes], label: Path) -> None:
    """Write at least one Arrow table into `file` as one sheet, under a header that stays in view.

    What Excel cannot hold raises an `InputError` that starts with `label`, and nothing is ever cut. The rows are
    counted before the slow work starts, so the tables are held in memory. The workbook is streamed.
    """
    table = _gathered(tables, label)
    book = openpyxl.Workbook(write_only=True)
    sheet: Any = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    for number, (name, cells) in enumerate(zip(table.column_names, table[:_ROWS_MEASURED].columns, strict=True), 1):
        longest = max(len(text or "") for text in [name, *as_text(cells.combine_chunks()).to_pylist()])
        sheet.column_dimensions[get_column_letter(number)].width = min(max(longest, 6) + 2, _WIDEST)
    model: Any = WriteOnlyCell(sheet)
    model.number_format = "@"  # a cell stays text when someone edits it

    def as_cell(text: str, row: int, name: str) -> Cell:
        if len(text) > _LONGEST_CELL // 2 and len(text.encode("utf-16-le")) > 2 * _LONGEST_CELL:
            raise _too_much(label, f"row {row}, column {name[:100]!r}, has over {_LONGEST_CELL:,} characters")
        cell: Any = Cell(sheet, 1, 1, style_array=model._style)
        # The setter of `value` would take `=1+1` for a formula and `#N/A` for an error, and cut the escaped text.
        cell._value, cell.data_type = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text), "s"
        return cell  # type: ignore[no-any-return]

    try:
        names = table.column_names
        for row, texts in enumerate(_rows(table), 1):
            sheet.append([as_cell(text, row, name) if text else None for text, name in zip(texts, names, strict=True)])
        book.save(file)
    finally:
        if sheet._writer and (rows_so_far := Path(sheet._writer.out)).exists():  # openpyxl keeps it until the exit
            rows_so_far.unlink()
            if not sheet.closed:
                sheet.close()


def _gathered(tables: Iterable[pa.Table], label: Path) -> pa.Table:
    held, rows = [], 1
    for table in tables:
        held.append(table)
        if (rows := rows + table.num_rows) > MOST_ROWS:
            raise _too_much(label, f"the table has over {MOST_ROWS - 1:,} rows")
        if table.num_columns > _MOST_COLUMNS:
            raise _too_much(label, f"the table has over {_MOST_COLUMNS:,} columns")
    return pa.concat_tables(held)


def _rows(table: pa.Table) -> Iterable[Sequence[str | None]]:
    yield table.column_names
    for batch in table.to_batches(1 << 13):
        yield from zip(*(as_text(column).to_pylist() for column in batch.columns), strict=True)


def _too_much(label: Path, cause: str) -> TooLargeError:
    return TooLargeError(f"{cause}, which is more than Excel holds.", "Write .csv or .parquet instead.", path=label)
