"""Where quoted cells stand in delimited text.

Arrow reads past an unclosed quote without a word, and so swallows rows. These patterns find such a quote, and
with it the places where a file can be cut between rows.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

_QUOTED = '"(?:[^"]|"")*"'


class Quoting:
    """The rules of quoting for one separator, as patterns on bytes.

    A quote at the start of a cell, after any spaces, opens it. Inside a bare cell it is text, as in `5" nail`.
    """

    def __init__(self, separator: str) -> None:
        between = rf"\x{ord(separator):02x}"
        border = rf"{between}\r\n"
        bare = f' *(?:[^ "{border}][^{border}]*)?'
        cell = f"(?: *{_QUOTED} *|{bare})"
        self._rows = rf"(?:{cell}(?:{between}{cell})*(?:\r\n?|\n|\z))*"
        self._cells = f"(?:{cell}[{border}])*"
        self._unpadded_cells = rf"(?:(?:{_QUOTED}|{bare})(?:[{border}]|\z))*"
        self._padded = re.compile(f'(?<![^{border}]) *+("(?:[^"]++|"")*+") *+'.encode())

    def whole_rows(self, lines: bytes) -> int:
        """How many bytes at the start of these lines are rows whose quotes all close."""
        return _matched_length(self._rows, lines) if b'"' in lines else len(lines)

    def open_quote(self, lines: bytes) -> int:
        """Return the offset of the first cell whose quote does not close."""
        return _matched_length(self._cells, lines)

    def unpadded(self, rows: bytes) -> bytes:
        """Remove spaces around quoted cells, as in `1, "Kiss, Eva"`, where Arrow would take the quotes for text."""
        if b'"' not in rows or _matched_length(self._unpadded_cells, rows) == len(rows):
            return rows
        return self._padded.sub(rb"\1", rows)


def _matched_length(pattern: str, text: bytes) -> int:
    """With Arrow's RE2, which is five times as fast as `re` here and lets other threads run."""
    rest = pc.replace_substring_regex(pa.scalar(text, pa.large_binary()), rf"\A{pattern}", "")
    return len(text) - int(pc.binary_length(rest).as_py())
