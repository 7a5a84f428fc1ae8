"""Characters that look like nothing, or like another: invisible ones, full-width forms, and other scripts' digits."""

import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.kernels import text_buffers
from erbench.tables.cells import INVISIBLE, visible

_WIDTH_FORMS = range(0xFF01, 0xFFEF)
_END_OF_DIGITS = 0x20000
_ARABIC_MARKS = {"\u066b": ".", "\u066c": ","}
"""The decimal and the thousands separator that go with Arabic-Indic digits."""


def plain_characters(text: str) -> str:
    """The text without invisible characters, with full- and half-width forms at their usual width, and digits 0 to 9.

    >>> plain_characters("\\u202aＡ－٤２\\u202c")
    'A-42'
    """
    return text if text.isascii() else visible(text).translate(_PLAINER)


class _Plainer(dict[int, str]):
    """A table for `str.translate` that learns characters as they turn up, since all of Unicode would slow the start."""

    def __missing__(self, point: int) -> str:
        character = chr(point)
        plain = unicodedata.normalize("NFKC", character) if point in _WIDTH_FORMS else character
        self[point] = str(unicodedata.decimal(character, _ARABIC_MARKS.get(character, plain)))
        return self[point]


_PLAINER = _Plainer()


@cache
def plainer_characters() -> dict[str, str]:
    """Every visible character that `plain_characters` changes, and what it becomes."""
    suspects = [*filter(str.isdecimal, map(chr, range(128, _END_OF_DIGITS))), *map(chr, _WIDTH_FORMS), *_ARABIC_MARKS]
    return {character: plain for character in suspects if (plain := _PLAINER[ord(character)]) != character}


def visible_cells(cells: pa.LargeStringArray) -> pa.LargeStringArray:
    """The cells without their invisible characters."""
    offsets, data = text_buffers(cells)
    used = data[offsets[0] : offsets[-1]]
    # Each of them is the soft hyphen or has a byte from 0xCD up, so Latin text is passed over quickly.
    if used.max(initial=0) < 0xCD and not np.any(used == 0xC2):
        return cells
    return pc.replace_substring_regex(cells, INVISIBLE.pattern, "")
