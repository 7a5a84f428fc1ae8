"""Where quoted cells stand in delimited text.

Arrow reads past an unclosed quote without a word, and so swallows rows. These patterns find such a quote, and
with it the places where a file can be cut between rows.
"""

import re

_QUOTED = rb'"(?:[^"]++|"")*+"'


class Quoting:
    """A quote at the start of a cell, after any spaces, opens it. Inside a bare cell it is text, as in `5" nail`."""

    def __init__(self, separator: str) -> None:
        border = re.escape(separator).encode() + rb"\r\n"
        cell = rb" *+%b *+(?![^%b])" % (_QUOTED, border)
        cell_or_bare = rb'(?:%b|(?! *+")[^%b]*+)' % (cell, border)
        self._rows = re.compile(rb"(?:%b(?:%b%b)*+(?:\r\n?+|\n|\Z))*+" % (cell_or_bare, border[:-4], cell_or_bare))
        self._cells = re.compile(rb"(?:%b[%b])*+" % (cell_or_bare, border))
        self._padded = re.compile(rb"(?<![^%b]) *+(%b) *+" % (border, _QUOTED))

    def whole_rows(self, lines: bytes) -> int:
        """How many bytes at the start of these lines are rows whose quotes all close."""
        return _end_of(self._rows, lines) if b'"' in lines else len(lines)

    def open_quote(self, lines: bytes) -> int:
        """Where the first cell starts whose quote does not close."""
        return _end_of(self._cells, lines)

    def unpadded(self, rows: bytes) -> bytes:
        """Without spaces around quoted cells, as in `1, "Kiss, Eva"`, where Arrow would take the quotes for text."""
        return self._padded.sub(rb"\1", rows) if b'"' in rows and b' "' in rows else rows


def _end_of(pattern: re.Pattern[bytes], text: bytes) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
