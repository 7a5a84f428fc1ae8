"""Turning typed cells into the text that a person would see, and quick tests on columns of text."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.kernels import Flags, text_buffers

if TYPE_CHECKING:
    import polars as pl

WHITE_SPACE = "".join(character for character in map(chr, range(0x3001)) if character.isspace())
"""What `str.strip` removes."""
INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
"""Unicode's default-ignorable characters, which draw nothing: soft hyphens, joiners, marks of direction and others."""


def visible(text: str) -> str:
    """The text without its invisible characters."""
    return text if text.isascii() else INVISIBLE.sub("", text)


def format_value(value: Any) -> str | None:
    """Return one typed value as text, or None for None and NaN.

    A whole number has no `.0`, a date is ISO, a time of midnight is left off, and bytes are hexadecimal.
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if number.is_nan():
            return None
        if number.is_infinite() or abs(number.adjusted()) > 400:  # a JSON number may have any exponent
            return str(value)
        return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return value.isoformat() if isinstance(value, date | time) else str(value)


def as_text(array: pa.Array) -> pa.LargeStringArray:
    """Return an Arrow column as text, formatted as by `format_value`, but with a binary column read as UTF-8.

    Arrow casts the common types. Others go through Python, once for each distinct value.
    """
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary).take(array.indices)
    if pa.types.is_floating(kind):
        array = pc.if_else(pc.is_nan(array), None, array)
        if pc.all(pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**53)), min_count=0).as_py():
            return array.cast(pa.int64()).cast(pa.large_string())
        return _format_distinct(array.cast(pa.large_string()), Decimal)  # via text, or float32's 0.1 grows a tail
    if _holds_text(kind) or pa.types.is_integer(kind) or kind in (pa.date32(), pa.bool_(), pa.null()):
        return array.cast(pa.large_string())
    if isinstance(kind, pa.BaseExtensionType):
        return pa.array(map(format_value, array.to_pylist()), pa.large_string())
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):  # how older programs store text
        return array.cast(pa.large_binary()).cast(pa.large_string())
    return _format_distinct(array)


def from_polars(texts: "pl.Series") -> pa.LargeStringArray:
    """Return a Polars series of text as one contiguous Arrow array, the form that the kernels take."""
    return texts.rechunk().to_arrow().cast(pa.large_string())


def trim(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Remove the white space around each text, just as `str.strip` would."""
    return pc.utf8_trim(texts, WHITE_SPACE)


def is_blank(array: pa.Array) -> Flags:
    """Flag the cells that are null, NaN, empty or only white space."""
    if pa.types.is_dictionary(array.type) or _holds_text(array.type):
        texts = as_text(array)
        blank = pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts)).fill_null(True)
    else:
        blank = pc.is_null(array, nan_is_null=True)
    return np.asarray(blank.to_numpy(zero_copy_only=False))


def found_among(texts: pa.LargeStringArray, words: Sequence[str]) -> list[str]:
    """Return the texts that are one of these few words, in order and with repeats.

    Their first bytes rule out nearly all batches, far faster than Arrow would.
    """
    (offsets, data), starts_a_word = text_buffers(texts), np.zeros(256, np.bool_)
    starts_a_word[[word.encode()[0] for word in words if word]] = True
    if not len(data) or not starts_a_word[data.take(offsets[:-1], mode="clip")].any():
        return []
    return list(texts.filter(pc.is_in(texts, pa.array(words, texts.type))).to_pylist())


def _holds_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _format_distinct(array: pa.Array, convert: Any = lambda value: value) -> pa.LargeStringArray:
    coded = array.dictionary_encode()
    texts = [format_value(convert(value)) for value in coded.dictionary.to_pylist()]
    return pa.array(texts, pa.large_string()).take(coded.indices)
