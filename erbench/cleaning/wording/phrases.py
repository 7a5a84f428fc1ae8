"""Texts that differ from row to row, put together without a loop over the rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.kernels import text_buffers
from erbench.tables.cells import is_blank

Phrase = list[str | pa.LargeStringArray]
"""A text for each of some rows, in pieces: each is the same for all rows, or an array with a text for each."""
_LONGEST, _MOST_LISTED = 80, 12
_TEXT = pa.large_string()
_UNSEEN = {r"\S  +\S": "a double space", r"\S *[\t\r\n\x{A0}\x{2000}-\x{200A}\x{202F}]\s*\S": "an unusual space"}
_MAYBE_UNSEEN = re.compile(rb"  |[\t\r\n\xc2\xe2]")
"""A quick test of a whole array's bytes, which most pass without the slower ones of each cell."""


def must(rejects: bool) -> str:
    """Return the verb for what a check wants: "must" if it rejects a row, and "should" if it only warns."""
    return "must" if rejects else "should"


def texts_of(phrase: Phrase, rows: int) -> pa.LargeStringArray:
    """Join a phrase's pieces into one text for each of its `rows` rows."""
    pieces: list[pa.Scalar | pa.Array] = []
    for is_fixed, run in groupby(phrase, lambda piece: isinstance(piece, str)):
        adjacent = list(run)
        pieces += [pa.scalar("".join(adjacent), _TEXT)] if is_fixed else adjacent
    joined = pc.binary_join_element_wise(*pieces, pa.scalar("", _TEXT), null_handling="replace")
    return pa.repeat(joined, rows) if isinstance(joined, pa.Scalar) else joined


def shown(cells: pa.LargeStringArray, is_quoted: bool = True) -> Phrase:
    """Return cells as a sentence shows them: a long one is cut, a blank one is "empty", and odd spaces are named."""
    closing: str | pa.LargeStringArray
    opening, closing = ("“", "”") if is_quoted else ("", "")
    if np.diff(text_buffers(cells)[0]).max(initial=0) > _LONGEST:
        cut = texts_of([pc.utf8_slice_codeunits(cells, 0, _LONGEST - 1), "…"], len(cells))
        cells = pc.if_else(pc.greater(pc.utf8_length(cells), _LONGEST), cut, cells)
    for spaces, words in _UNSEEN.items() if is_quoted and _MAYBE_UNSEEN.search(text_buffers(cells)[1].data) else ():
        if pc.any(has_them := pc.match_substring_regex(cells, spaces)).as_py():
            closing = pc.if_else(has_them, pa.scalar(f"” (with {words})", _TEXT), texts_of([closing], len(cells)))
    if (blank := is_blank(cells)).any():
        return [pc.if_else(blank, pa.scalar("empty", _TEXT), texts_of([opening, cells, closing], len(cells)))]
    return [opening, cells, closing]


def series(phrases: Iterable[Phrase], last: str = "and") -> Phrase:
    """Join at least one phrase as in "a, b and c", with the word `last` before the last."""
    *others, final = phrases
    pieces = [piece for phrase in others for piece in (*phrase, ", ")]
    return [*pieces[:-1], f" {last} ", *final] if others else final


def choices(values: Sequence[Phrase]) -> Phrase:
    """Join the values of a list as in "a, b or c". Of a long list, only the first few are named."""
    more = len(values) - _MOST_LISTED
    return series([*values[:_MOST_LISTED], [f"one of {more:,} more"]] if more > 1 else values or [["nothing"]], "or")
