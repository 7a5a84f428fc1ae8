"""The SQL type in which a column of text is written, so that it joins back to the column that it came from.

Types go by PostgreSQL's names, which DuckDB knows too.
"""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from erbench.tables.cells import as_text, format_distinct, format_value

MIXED = "mixed"
"""Whole numbers and text in one column, which only SQLite has."""
INTEGERS = ("smallint", "integer", "bigint")
ARROW_TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
}
_MOMENT = r"\d{4}-\d\d-\d\d( [\d:]+(\.\d{6})?([+-][\d:]+)?)?"
_PATTERNS = {
    "numeric": r"-?(0|[1-9]\d*)(\.\d+)?",
    "uuid": "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "timestamp without time zone": _MOMENT,
    "timestamp with time zone": _MOMENT,
    MIXED: r"0|-?[1-9]\d{0,17}|.*([^\deE\s.+-]|\d-).*",  # SQLite would turn a text such as 007 or 1e3 into a number
}


def tagged(texts: pa.Array, kind: str) -> pa.Array:
    """Mark a column of text as having had an SQL type that Arrow lacks. It still reads as that text."""
    return pa.ExtensionArray.from_storage(pa.opaque(texts.type, kind, "SQL"), texts)


def sql_type(kind: pa.DataType) -> str:
    """The SQL type for an Arrow type, which is text for all that no id is likely to have."""
    if isinstance(kind, pa.OpaqueType) and kind.type_name in _PATTERNS:
        return str(kind.type_name)
    if isinstance(kind, pa.UuidType):
        return "uuid"
    if pa.types.is_timestamp(kind):
        return "timestamp with time zone" if kind.tz else "timestamp without time zone"
    if pa.types.is_decimal(kind) or kind == pa.uint64():
        return "numeric"
    exact = (name for name, other in ARROW_TYPES.items() if other == kind)
    return next(exact, "bigint" if pa.types.is_integer(kind) else "text")


def common_type(kinds: set[str]) -> str:
    """The one type for columns of several inputs that become one column."""
    if len(kinds) == 1:
        return min(kinds)
    return "bigint" if kinds and kinds <= set(INTEGERS) else "text"


def fits(texts: pa.LargeStringArray, kind: str) -> bool:
    """Whether every cell can have this type, and still read as it does now."""
    if kind in _PATTERNS:
        return bool(pc.all(pc.match_substring_regex(texts, f"^({_PATTERNS[kind]})$"), min_count=0).as_py())
    try:
        return kind in ARROW_TYPES and as_text(texts.cast(ARROW_TYPES[kind])).equals(texts)
    except pa.ArrowInvalid:
        return False


def digits(numbers: pa.LargeStringArray) -> tuple[int, int]:
    """The most digits that these numbers have before their point, and the most after it."""
    sides = (pc.replace_substring_regex(numbers, rest, "") for rest in (r"^-|\..*", r"^[^.]*\.?"))
    before, after = (pc.max(pc.binary_length(side)).as_py() or 0 for side in sides)
    return before, after


def from_numeric(texts: pa.Array) -> pa.Array:
    """Numbers of any length, as a decimal column of a file reads."""
    return tagged(format_distinct(texts, lambda text: format_value(Decimal(text))), "numeric")


def from_json(texts: pa.Array) -> pa.Array:
    """JSON values, as they read in a JSON Lines file."""
    from erbench.tables.json_lines import DECODER  # few tables need it, and every store imports this module

    return format_distinct(texts, lambda text: format_value(DECODER.decode(text)))
