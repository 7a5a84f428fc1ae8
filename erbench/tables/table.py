"""What every format's reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import TypedDict

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Flags, text_buffers
from erbench.errors import TooLargeError
from erbench.tables.cells import Words, as_text, is_blank
from erbench.tables.header import ROWS_SEARCHED, is_other_header, names_found, second_header

BATCH_ROWS = 131_072
"""Half or a quarter of this is no faster."""
MOST_COLUMNS = 10_000
LONGEST_CELL = 16 << 20
MOST_CELLS = 200_000_000
"""The limit on a table that is padded with empty cells in memory, where a small file can stand for a huge one."""

FolderCells = tuple[tuple[str, str | None], ...]
"""The column and the value that each `key=value` folder above a file gives to all its rows."""


class Place(TypedDict, total=False):
    """Where a row stands, as the fields of an `InputError`: on a file's line, or in a table that has no lines."""

    line: int
    row: int


def refuse_too_many(label: PurePath | str, columns: int, rows: int = 0) -> None:
    """Raise `InputError` for a table of over `MOST_COLUMNS` columns, or of over `MOST_CELLS` cells in `rows` rows."""
    if columns > MOST_COLUMNS:
        raise TooLargeError(
            f"it has over {MOST_COLUMNS:,} columns, which is the limit.", "Export only those you need.", path=label
        )
    if columns * rows > MOST_CELLS:
        raise TooLargeError(
            f"with its empty ones it has over {MOST_CELLS:,} cells, which is the limit for this form.",
            "Save it as Parquet, or as CSV with all its rows as wide as the header.",
            path=label,
        )


def blank_rows(columns: Sequence[pa.Array]) -> Flags:
    """Flag the rows that are blank in all these columns. It stops as soon as no row is left that may be."""
    blank = is_blank(columns[0])
    for cells in columns[1:]:
        if blank.any():
            blank = blank & is_blank(cells)
    return blank


@dataclass(frozen=True)
class ReadOptions:
    """The user's `--encoding` and `--sheet`. Where one is None, the reader finds it out."""

    encoding: str | None = None
    sheet: str | None = None


class Table(ABC):
    """One file, or one table in memory. Its parts can be read again, in any order, and on several threads."""

    label: str
    header: Sequence[str]
    parts: int
    lines_above: int = 0
    first_row_number: int = 1
    """The number that a spreadsheet shows beside the first row of the first part.

    Each row that `read` yields after it, through all parts and with the empty ones, has the next number. So the header
    and the rows above it count, and a line break inside quotes does not. In JSON Lines the number is the line's, and
    the rows of Parquet and of frames count from 1.
    """
    reading: str = ""
    """The choices that the reader made, for the user to check."""
    has_order: bool = True
    """Whether its rows come in the same order each time that it is opened, so that a row's number means something."""
    is_columnar: bool = False
    """Whether reading its columns a few at a time costs no more than reading them together."""
    header_is_row: bool = False
    """Set by a caller that reads the header as data, so that a row like it is no second header."""

    @abstractmethod
    def read_typed(self, part: int, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield a part's columns at these positions in their own types, a batch at a time, empty rows included."""

    @abstractmethod
    def locate(self, part: int, row: int) -> Place:
        """Where a person finds this row of this part."""

    def column_type(self, column: int) -> pa.DataType:
        """The type that the column at this position has where it is stored. Most formats have only text."""
        return pa.large_string()

    def place(self, part: int, row: int) -> str:
        """What `locate` gives in words, as in "line 6"."""
        return " ".join(f"{unit} {number}" for unit, number in self.locate(part, row).items()) or "a row"

    def read(self, part: int, columns: Sequence[int]) -> Iterator[list[pa.LargeStringArray]]:
        """Yield a part's columns at these positions as text, a batch at a time, empty rows included.

        A cell over `LONGEST_CELL` bytes, or the header of a second table with other columns, raises `InputError`.
        """
        first = 0
        for arrays in self.read_typed(part, columns):
            texts = list(map(as_text, arrays))
            self._check_batch(texts, part, first)
            yield texts
            first += len(texts[0]) if texts else 0

    def read_with_lines(self, part: int) -> Iterator[tuple[list[pa.LargeStringArray], pa.LargeStringArray | None]]:
        """Yield each batch of a part as all its columns in text, and its rows as lines of plain CSV.

        The lines are None unless the file already has them in that form. They are quick to copy to an output.
        """
        return ((arrays, None) for arrays in self.read(part, range(len(self.header))))

    def empty_rows(self, part: int) -> Flags:
        """Flag the rows of a part that are blank in every column."""
        batches = self.read_typed(part, range(len(self.header)))
        return np.concatenate(list(map(blank_rows, batches)))

    @cached_property
    def _spellings(self) -> Words:
        """The headings, as a second export might write them."""
        return Words(spell(name.strip()) for name in self.header for spell in (str, str.lower, str.upper, str.title))

    def _refuse_second_header(self, cells: pa.LargeStringArray, part: int, first_row: int) -> None:
        """Rows under another header would be read into the wrong columns. Only `cells`, one column, is searched."""
        if not len(rows := self._spellings.rows_in(cells)[:ROWS_SEARCHED] + first_row):
            return
        batches = zip(*self.read_typed(part, range(len(self.header))), strict=True)
        columns = (pa.chunked_array(column).take(rows).to_pylist() for column in batches)
        for number, row in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
            is_same = all(not cell or names_found([cell], [name]) for cell, name in zip(row, self.header, strict=True))
            if not is_same and is_other_header([cell or "" for cell in row], self.header):
                raise second_header(self.label, **self.locate(part, number))

    def _check_batch(self, columns: list[pa.LargeStringArray], part: int, first_row: int) -> None:
        if columns and self.first_row_number > 1 and not self.header_is_row:  # other formats have no row of names
            self._refuse_second_header(columns[0], part, first_row)
        for offsets, _ in map(text_buffers, columns):
            if offsets[-1] - offsets[0] > LONGEST_CELL and len(rows := np.flatnonzero(np.diff(offsets) > LONGEST_CELL)):
                raise TooLargeError(
                    f"a cell is longer than the limit of {LONGEST_CELL >> 20} MB.",
                    "Shorten it, or leave its column out.",
                    path=self.label,
                    **self.locate(part, first_row + int(rows[0])),
                )
