"""Rules in SQL, which mean the same on every engine. A rule is an expression on one row, and reaches no further."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from erbench.cleaning.query_plan import QueryPlan
from erbench.cleaning.sealed_duckdb import nodes, parsed
from erbench.errors import InputError, suggest

FUNCTIONS = """
abs ceil ceiling floor round trunc sign sqrt exp ln log log10 pow power mod greatest least nullif ifnull
length len lower upper trim ltrim rtrim left right substr substring concat concat_ws replace reverse position strpos
instr contains starts_with ends_with prefix suffix split_part strip_accents levenshtein jaro_winkler_similarity
like_escape not_like_escape regexp_matches regexp_full_match regexp_extract regexp_replace
year month day quarter dayofweek isodow dayofyear last_day make_date date_part datepart date_diff datediff date_sub
date_add date_trunc strftime strptime try_strptime to_days to_weeks to_months to_years to_hours to_minutes
hour minute second epoch make_time make_timestamp to_seconds to_milliseconds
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
    sql, tree = parsed(text)
    for node in nodes(tree):
        if node["class"] not in _NODES:
            raise InputError(
                f"{text!r} has a {node['class'].lower()}, but a rule sees one row. Name other files under `tables`."
            )
        name = node.get("function_name", "")
        if any(map(str.isalpha, name)) and name.lower() not in FUNCTIONS:
            raise InputError(f"a rule cannot call {name!r}. {suggest(name, FUNCTIONS)}")
    return Expression(
        f"({sql})", [tuple(node["column_names"]) for node in nodes(tree) if node["class"] == "COLUMN_REF"]
    )


def evaluate(sqls: Sequence[str], columns: Mapping[str, pa.Array]) -> list[pa.Array]:
    """Evaluate SQL expressions on these columns, and return an array for each. Arithmetic is exact.

    Where an expression fails on a row, as by a division by zero, its result there is null. One that cannot run at all
    raises `InputError`.

    >>> evaluate(["a / 3 * 3 = a", "1 / a > 0"], {"a": pa.array([0.1, 0.0])})[1].to_pylist()
    [True, None]
    """
    return _plan(tuple(sqls), tuple((name, values.type) for name, values in columns.items())).run(columns)


@lru_cache(256)
def _plan(sqls: tuple[str, ...], types: tuple[tuple[str, pa.DataType], ...]) -> QueryPlan:
    return QueryPlan(sqls, dict(types))
