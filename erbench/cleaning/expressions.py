"""Rules in SQL, which DuckDB evaluates on every engine. A rule is an expression on one row, and reaches no further."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from erbench.errors import InputError, suggest

FUNCTIONS = """
abs ceil ceiling floor round trunc sign sqrt exp ln log log10 pow power mod greatest least nullif ifnull
length len lower upper trim ltrim rtrim left right substr substring concat concat_ws replace reverse position strpos
instr contains starts_with ends_with prefix suffix split_part strip_accents levenshtein jaro_winkler_similarity
like_escape not_like_escape regexp_matches regexp_full_match regexp_extract regexp_replace
year month day quarter dayofweek isodow dayofyear last_day make_date date_part datepart date_diff datediff date_sub
date_add date_trunc strftime strptime try_strptime to_days to_weeks to_months to_years to_hours to_minutes
""".split()  # noqa: SIM905
"""All that a rule may call. None reads a file, a setting, the clock or another row."""
_NODES = {
    "BETWEEN",
    "CASE",
    "CAST",
    "COLUMN_REF",
    "COMPARISON",
    "CONJUNCTION",
    "CONSTANT",
    "FUNCTION",
    "OPERATOR",
    "TYPE",
}
_LONGEST = 20_000
_SEALED = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
    "memory_limit": "1GB",
    "lock_configuration": True,
}
_own = threading.local()


class Expression(NamedTuple):
    """A rule's SQL expression that has been parsed, and found to stay within one row."""

    sql: str
    """The expression in brackets, as DuckDB writes it back, with no comment and no second statement."""
    names: list[tuple[str, ...]]
    """The columns that it reads, each as `(column,)` or `(table, column)`."""


def parse_expression(text: str) -> Expression:
    """Parse a rule's SQL. Raises `InputError` unless it is one expression on one row that calls only `FUNCTIONS`."""
    if len(text) > _LONGEST:
        raise InputError(f"the expression is longer than the limit of {_LONGEST:,} characters.")
    try:
        [(tree,)] = _connection().execute("SELECT json_serialize_sql(?)", [f"SELECT ({text}\n)"]).fetchall()
        sql, tree = str(duckdb.SQLExpression(text)), json.loads(tree)
    except (duckdb.Error, RecursionError) as error:
        raise InputError(
            f"{text!r} is not one SQL expression ({_cause(error)}). "
            'Put a column such as "end" or "net pay" in double quotes.'
        ) from None
    query = {} if tree["error"] or len(tree["statements"]) > 1 else tree["statements"][0]["node"]
    if len(query.get("select_list", ())) != 1 or query["from_table"]["type"] != "EMPTY":
        raise InputError(f"{text!r} is not one SQL expression.")
    nodes = list(_nodes(query["select_list"]))
    for node in nodes:
        if node["class"] not in _NODES:
            raise InputError(
                f"{text!r} has a {node['class'].lower()}, but a rule sees one row. Name other files under `tables`."
            )
        name = node.get("function_name", "")
        if any(map(str.isalpha, name)) and name.lower() not in FUNCTIONS:
            raise InputError(f"a rule cannot call {name!r}. {suggest(name, FUNCTIONS)}")
    return Expression(f"({sql})", [tuple(node["column_names"]) for node in nodes if node["class"] == "COLUMN_REF"])


def evaluate(sqls: Sequence[str], columns: Mapping[str, pa.Array]) -> list[pa.Array]:
    """Evaluate SQL expressions on these columns in one query, and return an array for each.

    Where an expression fails on a row, as by an overflow, its result there is null. One that cannot run at all raises
    `InputError`.
    """
    table = pa.record_batch({name: as_decimals(values) for name, values in columns.items()})
    rows = pa.RecordBatchReader.from_batches(table.schema, [table]).__arrow_c_stream__()
    try:
        found = _connection().from_arrow(rows).project(", ".join(f'TRY({sql}) AS "{n}"' for n, sql in enumerate(sqls)))
        return [column.combine_chunks() for column in found.to_arrow_table().columns]
    except duckdb.Error as error:
        raise InputError(f"{_cause(error)}. Check the expression, and its columns' `type`.") from None


def _connection() -> Any:
    if not hasattr(_own, "connection"):
        _own.connection = duckdb.connect(config=_SEALED)
    return _own.connection


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict) and "class" in part:
            yield part
        if isinstance(part, dict | list):
            waiting += reversed(list(part.values() if isinstance(part, dict) else part))


def _cause(error: BaseException) -> str:
    return str(error).splitlines()[0].partition("Error: ")[2].rstrip(". ") or "it is nested too deeply"


def as_decimals(values: pa.Array) -> pa.Array:
    """Return floats as decimals, so that 0.1 + 0.2 = 0.3 holds. Arrays of other types are returned as they are.

    The decimals get few places where that is exact, so that a product of them does not overflow.
    """
    if not pa.types.is_floating(values.type):
        return values
    plain = (values.fill_null(0) if values.null_count else values).to_numpy()
    for places in (0, 2, 4, 6):
        if (np.rint(plain[:16] * 10**places) / 10**places != plain[:16]).any():
            continue
        units = np.rint(plain * 10**places)
        if (units / 10**places == plain).all() and np.abs(units).max(initial=0) < 2**53:
            words = np.stack([whole := units.astype(np.int64), whole >> 63], axis=1)
            validity = values.is_valid().buffers()[1] if values.null_count else None
            return pa.Array.from_buffers(pa.decimal128(38, places), len(values), [validity, pa.py_buffer(words)])
    return pl.Series(values).cast(pl.String).cast(pl.Decimal(38, 12), strict=False).rechunk().to_arrow()
