"""CSV and TSV. The file is cut into blocks of whole rows, which are the table's parts, and Arrow parses each."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from erbench.core.encoding import choose_encoding, count_lines, decode, is_utf8, printable
from erbench.core.kernels import allocate
from erbench.core.threads import core_count, on_all_cores
from erbench.errors import EmptyFileError, InputError, NotATableError, TooLargeError
from erbench.tables.cells import is_blank_text
from erbench.tables.header import (
    ROWS_SEARCHED,
    Header,
    find_header,
    is_other_header,
    refuse_records_above,
    second_header,
)
from erbench.tables.plain_rows import PADDING, PlainRows, survey
from erbench.tables.quoting import Quoting
from erbench.tables.table import Place, ReadOptions, Table, refuse_too_many

BLOCK_BYTES = 16 << 20
_HEAD, _TAIL = 1 << 20, 1 << 16
_WORTH_COMPILING = 1 << 20
LONGEST_ROW = 64 << 20
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


class DelimitedTable(Table):
    """A CSV or TSV file, whose encoding, separator and header are found when it is opened.

    The header is the row that names the most `wanted` columns. A file in UTF-8 is read a block at a time, and any other
    is first converted in memory.
    """

    def __init__(self, path: Path, wanted: Collection[str], options: ReadOptions) -> None:
        self._path, self.label = path, printable(path)
        self._has_quotes, first_non_ascii = survey(path) if path.stat().st_size >= _WORTH_COMPILING else (True, 0)
        encoding, self._converted = options.encoding or "utf-8", None
        if encoding != "utf-8" or not (options.encoding or is_utf8(_sample(path, first_non_ascii))):
            content = path.read_bytes()
            if (encoding := options.encoding or choose_encoding(content, path)) != "utf-8":
                self._converted = decode(content, encoding, path).encode()
        self._has_quotes |= self._converted is not None
        self._size = path.stat().st_size if self._converted is None else len(self._converted)
        start = self._read_header(wanted)
        blocks = list(self._blocks(start))
        self._bounds, self._are_padded = [start, *(end for end, _ in blocks)], [is_padded for _, is_padded in blocks]
        self.parts = len(self._bounds) - 1
        self.reading = f"{encoding}, {SEPARATORS[self._separator]}"

    def read_typed(self, part: int, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        if plain := self._plain_rows(part):
            yield plain.columns(columns)
            return
        try:
            table = self._parse(self._block(part), columns)
        except pa.ArrowInvalid:  # Arrow neither pads a short row nor knows the line of a faulty one
            table = self._parse(self._padded_block(part), columns)
        yield [column.combine_chunks() for column in table.columns]

    def read_with_lines(self, part: int) -> Iterator[tuple[list[pa.LargeStringArray], pa.LargeStringArray | None]]:
        if self._separator == "," and (plain := self._plain_rows(part)) and not plain.has_returns:
            columns = plain.columns(range(len(self.header)))
            self._check_batch(columns, part, 0)
            return iter([(columns, plain.lines())])
        return super().read_with_lines(part)

    def locate(self, part: int, row: int) -> Place:
        lines_before, _ = next(islice(self._rows(part), row, None))
        return {"line": self._line_at(self._bounds[part]) + lines_before}

    def _read_header(self, wanted: Collection[str]) -> int:
        """Find the separator and the header, and return where the rows start."""
        lines = self._bytes(0, _HEAD).splitlines(keepends=True)[: 2 * ROWS_SEARCHED]
        texts = [line.decode(errors="replace").removeprefix("\ufeff") for line in lines]
        if not "".join(texts).strip():
            raise EmptyFileError("the file is empty.", "It needs a header that names the columns.", path=self.label)
        if "\0" in texts[0]:
            raise NotATableError(
                "this is not plain text.",
                "Other formats are known by their endings: .parquet, .jsonl and .xlsx.",
                path=self.label,
            )
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))

        def row_at(line: int, separator: str) -> tuple[list[str], int]:
            reader = csv.reader(texts[line:], delimiter=separator, skipinitialspace=True)
            return next(reader, []), reader.line_num

        searched = range(min(len(texts), ROWS_SEARCHED))
        readings = [[row_at(line, separator)[0] for line in searched] for separator in SEPARATORS]
        reading, self.lines_above = find_header(readings, wanted)
        self._separator = list(SEPARATORS)[reading]
        self._quoting = Quoting(self._separator)
        refuse_records_above(readings[reading], self.lines_above, self.label)
        headings, height = row_at(self.lines_above, self._separator)
        self.header = Header(headings)
        below = self.lines_above + height
        self.first_row_number = len(list(csv.reader(texts[: self.lines_above], delimiter=self._separator))) + 2
        refuse_too_many(self.label, len(self.header))
        if sum(map(len, lines[:below])) == _HEAD < self._size:
            raise InputError(
                f"the header does not end within {_HEAD >> 20} MB.", "Check the file's line ends.", path=self.label
            )
        decode(b"".join(lines[self.lines_above : below]), "utf-8", self._path, lambda: self.lines_above + 1)
        if not self._quoting.whole_rows("".join(texts[self.lines_above : below]).encode())[0]:
            raise self._unclosed_quote(self.lines_above + 1)
        # Some programs end every row with a separator, but not the header. One row alone proves no such habit.
        rows = csv.reader(texts[below:], delimiter=self._separator, skipinitialspace=True)
        widths = [len(row) for row in islice(rows, 20) if any(row)]
        self._widest = max(len(self.header), min(widths) if len(widths) > 1 else 0)
        return sum(map(len, lines[:below]))

    def _blocks(self, start: int) -> Iterator[tuple[int, bool]]:
        """Yield the end of each block of whole rows, and whether it has spaces around quoted cells."""

        def whole_rows(span: tuple[int, int]) -> tuple[int, bool]:
            length = span[1] - span[0]
            return self._quoting.whole_rows(self._bytes(span[0], length)) if self._has_quotes else (length, False)

        # Each part has a fixed cost, and a very large file has enough of them for all cores anyway.
        size = usual = BLOCK_BYTES * (2 if self._size > 64 * BLOCK_BYTES else 1)
        while start < self._size:
            # Few line ends are inside quotes. So each core checks a block, on the guess that a row starts there.
            guesses = [start, self._last_line_end(start, size)]
            while self._has_quotes and len(guesses) <= core_count() and guesses[-1] < self._size:
                guesses.append(self._last_line_end(guesses[-1], usual))
            for number, (length, is_padded) in enumerate(on_all_cores(whole_rows, list(pairwise(guesses)))):
                if guesses[number] != start or not length:
                    break
                start += length
                yield start, is_padded
            if start > guesses[0]:
                size = usual
            elif start + size < self._size and size < LONGEST_ROW:
                size *= 2
            elif lines := self._bytes(start, guesses[1] - start):
                raise self._unclosed_quote(self._line_at(start + self._quoting.open_quote(lines)))
            else:
                raise TooLargeError(
                    f"the row is longer than the limit of {LONGEST_ROW >> 20} MB.",
                    "Check the file's line ends.",
                    path=self.label,
                    line=self._line_at(start),
                )

    def _last_line_end(self, start: int, size: int) -> int:
        """Where the last whole line of so many bytes ends, which is at `start` if there is none."""
        if start + size >= self._size:
            return self._size
        for first in (max(start, start + size - _TAIL), start):
            block = self._bytes(first, start + size - first)
            # A carriage return at the very end may be the first half of a line end.
            if length := max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1:
                return first + length
        return start

    def _plain_rows(self, part: int) -> PlainRows | None:
        start, end = self._bounds[part : part + 2]
        if self._size < _WORTH_COMPILING:
            return None
        block = allocate(end - start + PADDING, np.uint8)
        if self._converted is None:
            with self._path.open("rb") as file:
                file.seek(start)
                size = file.readinto(block[: end - start].data)
        else:
            block[: (size := end - start)] = np.frombuffer(self._converted, np.uint8, end - start, start)
        return PlainRows.of(block, size, self._separator, len(self.header))

    def _parse(self, block: bytes, columns: Sequence[int]) -> pa.Table:
        names = [str(position) for position in range(len(self.header))]
        if block.startswith(codecs.BOM_UTF8):
            block = codecs.BOM_UTF8 + block  # Arrow drops one, and a row must read the same wherever a block starts
        return pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=[names[column] for column in columns],
                column_types=dict.fromkeys(names, pa.large_string()),
            ),
        )

    def _padded_block(self, part: int) -> bytes:
        """The block with every row as wide as the header."""
        width, text = len(self.header), io.StringIO()
        refuse_too_many(self.label, width, count_lines(self._block(part)))
        writer = csv.writer(text, delimiter=self._separator)
        narrowest = last = width
        for lines_before, cells in self._rows(part):
            if not is_blank_text("".join(cells if len(cells) > self._widest else cells[width:])):
                if is_other_header(cells, self.header):
                    raise second_header(self.label, line=self._line_at(self._bounds[part]) + lines_before)
                raise InputError(
                    f"the row has {len(cells)} cells and the header has {width}.",
                    f"Put quotes around a cell that holds {SEPARATORS[self._separator]}.",
                    path=self.label,
                    line=self._line_at(self._bounds[part]) + lines_before,
                )
            if not is_blank_text("".join(cells)):
                narrowest, last, last_line = min(narrowest, last), len(cells), lines_before
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
        # Some programs leave out a row's last empty cells, but then in other rows too, and they end the line.
        if last < narrowest and last_line == lines_before and self._bytes(self._bounds[part + 1] - 1, 1) not in b"\r\n":
            raise InputError(
                f"the file ends in the middle of a row, after {last} of its {width} cells.",
                "Export or copy it again. If it is whole, add a line break at its end.",
                path=self.label,
                line=self._line_at(self._bounds[part]) + last_line,
            )
        return text.getvalue().encode()

    def _rows(self, part: int) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of the block's lines before it."""
        text = decode(self._block(part), "utf-8", self._path, lambda: self._line_at(self._bounds[part]))
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self._separator)
        lines_before = 0
        for cells in reader:
            yield lines_before, cells
            lines_before = reader.line_num

    def _block(self, part: int) -> bytes:
        start, end = self._bounds[part : part + 2]
        block = self._bytes(start, end - start)
        return self._quoting.unpadded(block) if self._are_padded[part] else block

    def _bytes(self, start: int, size: int) -> bytes:
        if self._converted is not None:
            return self._converted[start : start + size]
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def _line_at(self, position: int) -> int:
        line = 1
        for start in range(0, position, BLOCK_BYTES):
            # One byte of overlap, so that a CRLF on the border counts once.
            overlap = min(start, 1)
            chunk = self._bytes(start - overlap, min(BLOCK_BYTES, position - start) + overlap)
            line += count_lines(chunk) - count_lines(chunk[:overlap])
        return line

    def _unclosed_quote(self, line: int) -> InputError:
        return InputError(
            "a quote opens a cell and does not close it.",
            'Close it at the end of the cell, and write a quote inside the cell twice ("").',
            path=self.label,
            line=line,
        )


def _sample(path: Path, start: int) -> bytes:
    """About a megabyte of the file, from `start` to the end of a line."""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(_HEAD) + file.readline(_TAIL)
