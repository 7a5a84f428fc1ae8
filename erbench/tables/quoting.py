"""Where quoted cells stand in delimited text.

Arrow reads past an unclosed quote without a word, and so swallows rows. These patterns find such a quote, and
with it the places where a file can be cut between rows.
"""

import re

import numpy as np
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
        self._rows, self._tidy_rows = (
            rf"(?:{pattern}(?:{between}{pattern})*(?:\r\n?|\n|\z))*" for pattern in (cell, f"(?:{_QUOTED}|{bare})")
        )
        self._cells = f"(?:{cell}[{border}])*"
        self._padded = re.compile(f'(?<![^{border}]) *+("(?:[^"]++|"")*+") *+'.encode())

    def whole_rows(self, lines: bytes) -> tuple[int, bool]:
        """How many bytes at the start of these lines are rows whose quotes all close, and whether those are padded."""
        if b'"' not in lines or pc.match_substring_regex(_as_cell(lines), rf"\A{self._tidy_rows}\z")[0].as_py():
            return len(lines), False
        tidy = _matched_length(self._tidy_rows, lines)
        padded = _matched_length(self._rows, lines[tidy:])
        return tidy + padded, padded > 0

    def open_quote(self, lines: bytes) -> int:
        """Return the offset of the first cell whose quote does not close."""
        return _matched_length(self._cells, lines)

    def unpadded(self, rows: bytes) -> bytes:
        """Remove spaces around quoted cells, as in `1, "Kiss, Eva"`, where Arrow would take the quotes for text."""
        return self._padded.sub(rb"\1", rows)


def _matched_length(pattern: str, text: bytes) -> int:
    """With Arrow's RE2, which is five times as fast as `re` here and lets other threads run."""
    rest = pc.replace_substring_regex(_as_cell(text), rf"\A{pattern}", "")
    return len(text) - int(pc.binary_length(rest)[0].as_py())


def _as_cell(text: bytes) -> pa.LargeBinaryArray:
    """An array of one item, without a copy."""
    offsets = np.array([0, len(text)], np.int64)
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
