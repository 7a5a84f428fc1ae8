"""Turning typed cells into the text that a person would see, and quick tests on columns of text."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.kernels import Bytes, Flags, Indices, Offsets, allocate, kernel, text_buffers
from erbench.tables.json_cells import CONTAINERS, column_as_json, value_as_json

if TYPE_CHECKING:
    import polars as pl

WHITE_SPACE = "".join(character for character in map(chr, range(0x3001)) if character.isspace())
"""What `str.strip` removes."""
INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
"""Unicode's default-ignorable characters, which draw nothing: soft hyphens, joiners, marks of direction and others."""
BLANK = f"^[{WHITE_SPACE}{INVISIBLE.pattern[1:-1]}]*$"
"""The pattern of a blank text, for Arrow, Polars and Spark alike."""
_MAY_START_BLANK = -np.isin(np.arange(256), [*range(0x21), *b"\xc2\xcd\xd8\xe1\xe2\xe3\xef\xf0\xf3"]).astype(np.int64)
"""All bits set for the first bytes in UTF-8 of those characters, which rule out nearly every cell."""
MOST_PLACES_KEPT = 9
"""A decimal type with more places is some program's default, such as (38, 10) for Oracle's ids, and says nothing."""
_CAST_TO_TEXT = pa.string(), pa.large_string(), pa.string_view(), pa.date32(), pa.bool_(), pa.null()
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_NOT_IN_PYTHON = OverflowError, ValueError, KeyError
"""What a time raises that is out of range, or in a zone that is not known here."""
_SECONDS = re.compile(r"(:\d\d:\d\d)(\.\d+)?")


def visible(text: str) -> str:
    """The text without its invisible characters."""
    return text if text.isascii() else INVISIBLE.sub("", text)


def is_blank_text(text: str) -> bool:
    """Whether a text is empty, or only white space and invisible characters."""
    return not visible(text).strip()


def format_value(value: Any) -> str | None:
    """Return one typed value as text, or None for None and NaN.

    A whole float has no `.0`, and a decimal keeps its places up to `MOST_PLACES_KEPT`. A date is ISO, and a time of
    midnight is left off. Bytes that are no text are hexadecimal, and a list or a dict is JSON.

    >>> [format_value(value) for value in (7.0, Decimal("12.50"), b"\\xff", [1, None])]
    ['7', '12.50', 'ff', '["1", null]']
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        has_places = value.is_finite() and -MOST_PLACES_KEPT <= int(value.as_tuple().exponent) < 0
        return f"{value:f}" if has_places else _shortest(str(value))
    if isinstance(value, float | np.floating):
        return _shortest(str(value))
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return value.hex() if text.encode() != value or _CONTROL.search(text) else text
    if isinstance(value, datetime):
        is_midnight = value.time() == time() and not getattr(value, "nanosecond", 0)
        return value.date().isoformat() if is_midnight else value.isoformat(" ")
    if isinstance(value, CONTAINERS):
        return value_as_json(value, format_value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def format_values(values: Iterable[Any]) -> pa.LargeStringArray:
    """Return Python's values of any types as a column of text, by `format_value`."""
    return pa.array(map(format_value, values), pa.large_string())


def as_text(array: pa.Array) -> pa.LargeStringArray:
    """Return an Arrow column of any type as text, formatted as by `format_value`. Fixed-size binary is hexadecimal.

    Arrow casts the common types. Others go through Python, once for each distinct value.
    """
    kind = array.type
    if kind in _CAST_TO_TEXT or pa.types.is_integer(kind):
        return array.cast(pa.large_string())
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(kind):
        return as_text(pc.run_end_decode(array))
    if pa.types.is_floating(kind):
        array = array.cast(pa.float32()) if kind == pa.float16() else array
        array = pc.if_else(pc.is_nan(array), None, array)
        if pc.all(pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**53)), min_count=0).as_py():
            return array.cast(pa.int64()).cast(pa.large_string())
        return format_distinct(array.cast(pa.large_string()), _shortest)  # via text, or float32's 0.1 grows a tail
    if pa.types.is_decimal(kind):
        return format_distinct(array.cast(pa.large_string()), lambda text: format_value(Decimal(text)))
    if pa.types.is_fixed_size_binary(kind):
        return format_distinct(array, bytes.hex)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):  # how older programs store text
        array = array.cast(pa.large_binary())
        with suppress(pa.ArrowInvalid):
            if not pc.any(pc.match_substring_regex(array, _CONTROL.pattern)).as_py():
                return array.cast(pa.large_string())
        return format_distinct(array, format_value)
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name not in ("arrow.uuid", "arrow.bool8"):
        return as_text(array.storage)
    if pa.types.is_nested(kind) and not pa.types.is_union(kind):
        return column_as_json(array, as_text)
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _format_times(array)
    return format_values(array.to_pylist())


def from_polars(texts: "pl.Series") -> pa.LargeStringArray:
    """Return a Polars series of text as one contiguous Arrow array, the form that the kernels take."""
    return texts.rechunk().to_arrow().cast(pa.large_string())


def trim(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Remove the white space around each text, just as `str.strip` would."""
    return pc.utf8_trim(texts, WHITE_SPACE)


def is_blank(array: pa.Array) -> Flags:
    """Flag the cells that are null, NaN, an empty list, or a text of only white space and invisible characters."""
    kind = array.type
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return np.asarray(pc.is_null(array, nan_is_null=True).to_numpy(zero_copy_only=False))
    offsets, _ = text_buffers(texts := as_text(array))
    blank = offsets[1:] == offsets[:-1]
    if len(rows := _starting_with(texts, _MAY_START_BLANK)):
        matches = pc.match_substring_regex(texts.take(rows), BLANK).fill_null(True)
        blank[rows] = matches.to_numpy(zero_copy_only=False)
    return np.asarray(blank | texts.is_null().to_numpy(zero_copy_only=False) if texts.null_count else blank)


class Words:
    """A few words to look for in columns. First bytes and lengths rule out nearly all cells, far faster than Arrow."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = pa.array(encoded := list({word.encode() for word in words if word}), pa.large_string())
        self._lengths = np.zeros(256, np.int64)
        for word in encoded:
            self._lengths[word[0]] |= 1 << (len(word) & 31)

    def rows_in(self, texts: pa.LargeStringArray) -> Indices:
        """Return the positions of the texts that are one of the words."""
        if len(rows := _starting_with(texts, self._lengths)):
            return rows[np.flatnonzero(pc.is_in(texts.take(rows), self._words).to_numpy(zero_copy_only=False))]
        return rows


def _starting_with(texts: pa.LargeStringArray, lengths: Offsets) -> Indices:
    """The rows of the texts that are not empty, and for whose first byte `lengths` has the bit of their length % 32."""
    rows = allocate(len(texts), np.int32)
    return rows[: _list_starting(*text_buffers(texts), lengths, rows)]


@kernel
def _list_starting(offsets: Offsets, data: Bytes, lengths: Offsets, rows: Indices) -> int:
    count, last = 0, len(data) - 1
    for row in range(len(rows) if len(data) else 0):
        mask, length = lengths[data[np.uint64(min(offsets[row], last))]], offsets[row + 1] - offsets[row]
        if mask and length and mask >> (length & 31) & 1:
            rows[count] = row
            count += 1
    return count


def _shortest(text: str) -> str | None:
    """A number with no exponent and no zeros at the end of its fraction."""
    number = Decimal(text)
    if number.is_nan():
        return None
    if number.is_infinite() or abs(number.adjusted()) > 400:  # a JSON number may have any exponent
        return str(number)
    return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")


def format_distinct(array: pa.Array, format_one: Callable[[Any], str | None]) -> pa.LargeStringArray:
    """Return a column as text, by a function that is called once for each distinct value."""
    coded = array.dictionary_encode()
    return pa.array(map(format_one, coded.dictionary.to_pylist()), pa.large_string()).take(coded.indices)


def _format_times(array: pa.Array) -> pa.LargeStringArray:
    """Timestamps, times and durations. Python's own have no nanoseconds, and no year past 9999."""
    kind, coded = array.type, array.dictionary_encode()
    values, nanoseconds = coded.dictionary, np.zeros(len(coded.dictionary), np.int64)
    if getattr(kind, "unit", None) == "ns":
        microseconds, nanoseconds = np.divmod(values.view(pa.int64()).to_numpy(), 1000)
        coarser = pa.time64("us") if pa.types.is_time(kind) else pa.duration("us")
        values = pa.array(microseconds).view(pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else coarser)

    try:
        moments = values.to_pylist()
    except _NOT_IN_PYTHON:
        moments = list(map(_moment, values))
    texts = [
        _with_nanoseconds(str(moment), rest) if rest else format_value(moment)
        for moment, rest in zip(moments, nanoseconds.tolist(), strict=True)
    ]
    return pa.array(texts, pa.large_string()).take(coded.indices)


def _moment(scalar: pa.Scalar) -> Any:
    """The Python value, or else Arrow's text of it, in UTC."""
    try:
        return scalar.as_py()
    except _NOT_IN_PYTHON:
        in_utc = scalar.cast(pa.timestamp(scalar.type.unit)) if pa.types.is_timestamp(scalar.type) else scalar
        return in_utc.cast(pa.string()).as_py()


def _with_nanoseconds(text: str, nanoseconds: int) -> str:
    return _SECONDS.sub(lambda match: f"{match[1]}{match[2] or '.000000'}{nanoseconds:03}", text, count=1)
