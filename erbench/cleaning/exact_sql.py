"""How the SQL of rules is run: its arithmetic and its comparisons of numbers in exact fractions, the rest in DuckDB.

A tree is worked out from its leaves up. Each node gives either `Rationals`, or SQL that waits until its result is
needed, so that most rules share one query. The types alone decide which, so no row bears on another's result.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.expressions import ZONED_TIMES
from erbench.cleaning.rationals import LONG_NUMBERS, Rationals, masked
from erbench.cleaning.sealed_duckdb import projected
from erbench.cleaning.sql_syntax import SqlNode
from erbench.errors import InputError
from erbench.values.dates import date_in_format
from erbench.values.numbers import MOST_DIGITS
from erbench.values.times import at_time, in_utc, time_of_day

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_RELATIONS = {
    "eq": ("=", np.equal),
    "neq": ("<>", np.not_equal),
    "lt": ("<", np.less),
    "gt": (">", np.greater),
    "lte": ("<=", np.less_equal),
    "gte": (">=", np.greater_equal),
    "nullsafeneq": ("IS DISTINCT FROM", np.not_equal),
    "nullsafeeq": ("IS NOT DISTINCT FROM", np.equal),
}
_ARITHMETIC: dict[tuple[str, int | None], Callable[..., Rationals]] = {
    ("neg", 1): Rationals.negated,
    ("add", 2): Rationals.plus,
    ("sub", 2): Rationals.minus,
    ("mul", 2): Rationals.times,
    ("div", 2): Rationals.over,
    ("intdiv", 2): lambda a, b: a.over(b).truncated(),
    ("mod", 2): Rationals.remainder,
    ("abs", 1): Rationals.absolute,
    ("sign", 1): Rationals.signs,
    ("floor", 1): Rationals.floor,
    **dict.fromkeys([("ceil", 1), ("ceiling", 1)], lambda a: a.negated().floor().negated()),
    ("trunc", 1): Rationals.truncated,
    ("round", 1): Rationals.rounded,
    ("nullif", 2): lambda a, b: a._replace(is_known=a.is_known & ~np.logical_and(*a.compared(b, np.equal))),
    **dict.fromkeys([("ifnull", 2), ("coalesce", None)], lambda *columns: reduce(Rationals.or_else, columns)),
    ("greatest", None): lambda *columns: reduce(partial(Rationals.extreme, beats=np.greater), columns),
    ("least", None): lambda *columns: reduce(partial(Rationals.extreme, beats=np.less), columns),
}
"""By a node's kind and its count of operands, which is None for any."""
_WITH_A_COUNT: dict[str, Callable[[Rationals, int], Rationals]] = {
    "trunc": Rationals.truncated,
    "round": Rationals.rounded,
    **dict.fromkeys(("pow", "power"), Rationals.power),
}
_TO_DOUBLES = ("div", "floor", "ceil", "ceiling", "pow", "power")
"""What DuckDB would make a double of, even from integers."""
_ON_TEXTS = ("concat", "concat_ws", "dpipe")
_ON_THE_CALENDAR = """
year month day quarter dayofweek isodow dayofyear last_day hour minute second extract date_part datepart date_trunc
strftime
""".split()  # noqa: SIM905


class _Sql(NamedTuple):
    """An expression for DuckDB, with the arrays that it reads by their names in it."""

    text: str
    inputs: Mapping[str, pa.Array] = {}
    constant: str = ""
    """The value, if it is a number or a string."""
    as_written: "_Sql | None" = None
    """Of a column of datetimes in UTC, the times on their own clocks."""
    exactly: Callable[[], Rationals] | None = None
    """Of arithmetic on integers, the same in fractions, since DuckDB would overflow at 32 bits."""


_Value = _Sql | Rationals


class SqlEvaluation:
    """The results of expressions on some columns of one length.

    Floats and `LONG_NUMBERS` are exact numbers, and any other struct but `ZONED_TIMES` is a joined table.
    """

    def __init__(self, columns: Mapping[str, pa.Array]) -> None:
        self._columns = {name.casefold(): column for name, column in columns.items()}
        self._rows, self._arrays = len(next(iter(columns.values()))), 0
        self._values: dict[tuple[str, ...], _Value] = {}

    def results(self, trees: Sequence[SqlNode]) -> list[pa.Array]:
        """Return an array for each tree. One that cannot run at all raises `InputError`."""
        return self._computed([self._plain(self._value(tree), Rationals.as_decimals) for tree in trees])

    def _computed(self, sqls: Sequence[_Sql]) -> list[pa.Array]:
        """Have DuckDB work out, in one query, those of the expressions that are more than an array's name."""
        arrays = {name: array for sql in sqls for name, array in sql.inputs.items()}
        if waiting := [sql for sql in sqls if sql.text not in arrays]:
            texts, inputs = [sql.text for sql in waiting], _joined("", waiting).inputs
            arrays |= zip(texts, projected(texts, inputs or {"rows": pa.nulls(self._rows)}), strict=True)
        return [arrays[sql.text] for sql in sqls]

    def _value(self, node: SqlNode) -> _Value:
        if node.path:
            return self._column(tuple(name.casefold() for name in node.path))
        if not node.operands:
            return _Sql(node.template, constant=node.text if node.kind in ("number", "string") else "")
        kind, operands = node.kind, list(map(self._value, node.operands))
        first, *others = operands
        if kind in _RELATIONS:
            return self._comparison(kind, *operands)
        if kind == "between":
            above, below = self._comparison("gte", first, others[0]), self._comparison("lte", first, others[1])
            return _joined("AND", [above, below])
        if kind == "in" and (_is_a(pa.types.is_timestamp, first) or _are_exact(operands)):
            return self._membership(first, others)
        if kind in ("cast", "trycast") and not others:
            return _filled(node, [self._to_cast(node, first)])
        if kind == "case" and _are_exact([*operands[1::2], operands[-1]]):
            return self._case(operands)
        count = _small_integer(others[0]) if kind in _WITH_A_COUNT and len(others) == 1 else None
        if count is not None and _are_exact([first], kind in _TO_DOUBLES):
            return _WITH_A_COUNT[kind](self._number(first), count)
        function = _ARITHMETIC.get((kind, len(operands))) or _ARITHMETIC.get((kind, None))
        if function and _are_exact(operands, kind in _TO_DOUBLES):
            return function(*map(self._number, operands))
        plain = [self._plain(one, Rationals.as_texts if kind in _ON_TEXTS else Rationals.as_floats) for one in operands]
        if function and _are_exact(operands, True):
            return _filled(node, plain)._replace(exactly=lambda: function(*map(self._number, operands)))
        if kind == "sub" and all(_is_a(pa.types.is_time, value) for value in plain):  # DuckDB needs their dates
            plain = [_joined("+", [_Sql(f"DATE '{date.min}'"), time]) for time in plain]
        return _filled(node, [value.as_written or value for value in plain] if kind in _ON_THE_CALENDAR else plain)

    def _column(self, path: tuple[str, ...]) -> _Value:
        if path not in self._values:
            column = self._columns[path[0]]
            for name in path[1:]:
                fields = [field.name.casefold() for field in column.type] if pa.types.is_struct(column.type) else []
                if name not in fields:
                    raise InputError(f"there is no column {'.'.join(path)!r}.")
                column = pc.struct_field(column, fields.index(name))
            if column.type in (pa.float64(), LONG_NUMBERS):
                self._values[path] = Rationals.of(column)
            elif column.type == ZONED_TIMES:
                moments, as_written = map(self._named, column.flatten())
                self._values[path] = moments._replace(as_written=as_written)
            else:
                is_table = pa.types.is_struct(column.type)
                self._values[path] = self._named(pc.if_else(column.is_valid(), True, None) if is_table else column)
        return self._values[path]

    def _case(self, operands: list[_Value]) -> Rationals:
        result, tests = self._number(operands[-1]), self._computed(list(map(self._plain, operands[:-1:2])))
        for test, chosen in reversed(list(zip(tests, operands[1::2], strict=True))):
            holds = test.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False)
            result = self._number(chosen).where(holds, result)
        return result

    def _comparison(self, kind: str, left: _Value, right: _Value) -> _Sql:
        sign, relation = _RELATIONS[kind]
        if not _are_exact([left, right]):
            left, right = self._plain(left), self._plain(right)
            return _joined(sign, [_beside(left, right), _beside(right, left)])
        ours, theirs = self._number(left), self._number(right)
        holds, is_known = ours.compared(theirs, relation)
        if "DISTINCT" in sign:
            holds = np.where(is_known, holds, relation(ours.is_known, theirs.is_known))
        return self._named(masked(holds, is_known | ("DISTINCT" in sign), self._rows))

    def _membership(self, value: _Value, options: list[_Value]) -> _Sql:
        if isinstance(value, Rationals) and all(listed := tuple(map(_constant, options))):
            return self._named(masked(value.is_in(listed), value.is_known, self._rows))
        return _joined("OR", [self._comparison("eq", value, option) for option in options])

    def _to_cast(self, cast: SqlNode, value: _Value) -> _Sql:
        """A cast's operand in the form that loses nothing on the way to its new type."""
        if isinstance(value, _Sql) and not value.as_written:
            return value
        kind = _type(_filled(cast, [_Sql("NULL")]))
        if isinstance(value, _Sql):
            return value.as_written or value if pa.types.is_date(kind) or pa.types.is_time(kind) else value
        if pa.types.is_decimal(kind) or kind == pa.string():
            return self._plain(value if kind == pa.string() else value.rounded(kind.scale), Rationals.as_texts)
        return self._plain(value, Rationals.as_integers if pa.types.is_integer(kind) else Rationals.as_floats)

    def _number(self, value: _Value) -> Rationals:
        if isinstance(value, Rationals):
            return value
        if value.constant:
            return Rationals.constant(value.constant)
        return value.exactly() if value.exactly else Rationals.of(self._computed([value])[0])

    def _plain(self, value: _Value, form: Callable[[Rationals, int], pa.Array] = Rationals.as_floats) -> _Sql:
        """The value as DuckDB can take it, which for an exact number is in the given form."""
        return self._named(form(value, self._rows)) if isinstance(value, Rationals) else value

    def _named(self, array: pa.Array) -> _Sql:
        self._arrays += 1
        return _Sql(name := f"array_{self._arrays}", {name: array})


def _filled(node: SqlNode, operands: Sequence[_Sql]) -> _Sql:
    return _joined("", operands)._replace(text=f"({node.filled([operand.text for operand in operands])})")


def _joined(sign: str, operands: Sequence[_Sql]) -> _Sql:
    inputs = {name: array for operand in operands for name, array in operand.inputs.items()}
    return _Sql("(" + f" {sign} ".join(operand.text for operand in operands) + ")", inputs)


def _beside(ours: _Sql, theirs: _Sql) -> _Sql:
    """One side of a comparison. A datetime meets a date as its day, and DuckDB would ignore a constant's zone."""
    is_timestamp = partial(_is_a, pa.types.is_timestamp)
    if is_timestamp(ours) and (date_in_format(theirs.constant, "%Y-%m-%d") or _is_a(pa.types.is_date, theirs)):
        return _joined("::", [ours.as_written or ours, _Sql("DATE")])
    day, clock = date_in_format(ours.constant[:10], "%Y-%m-%d"), time_of_day(ours.constant)
    if day and clock and (moment := at_time(day, clock)) and is_timestamp(theirs):
        return _Sql(f"'{in_utc(moment)}'")
    return ours


def _are_exact(operands: Sequence[_Value], makes_fractions: bool = False) -> bool:
    """Whether an operation is done in fractions: all its operands are exact numbers, and not only DuckDB's integers.

    Those stay integers, which functions such as `left` ask for.
    """
    for operand in operands:
        if isinstance(operand, Rationals):
            makes_fractions = True
        elif _NUMBER.fullmatch(operand.constant):
            makes_fractions |= not re.fullmatch(r"'.*'|\(-?\d{1,38}\)", operand.text)
        elif _is_a(pa.types.is_decimal, operand) and not operand.exactly:
            makes_fractions = True
        elif not (operand.exactly or _is_a(pa.types.is_integer, operand) or _is_a(pa.types.is_null, operand)):
            return False
    return makes_fractions


def _constant(value: _Value) -> str:
    return value.constant if isinstance(value, _Sql) else ""


def _small_integer(value: _Value) -> int | None:
    text = _constant(value)
    return int(text) if re.fullmatch(r"-?\d{1,2}", text) and abs(int(text)) <= 2 * MOST_DIGITS else None


def _is_a(is_of_type: Callable[[pa.DataType], bool], value: _Value) -> bool:
    return isinstance(value, _Sql) and not value.constant and is_of_type(_type(value))


def _type(sql: _Sql) -> pa.DataType:
    types = {name: array.type for name, array in sql.inputs.items()}
    return types[sql.text] if sql.text in types else _result_type(sql.text, *types.items())


@lru_cache(4096)
def _result_type(text: str, *inputs: tuple[str, pa.DataType]) -> pa.DataType:
    """DuckDB is asked once, on no rows, and not again for each batch."""
    return projected([text], {name: pa.nulls(0, kind) for name, kind in inputs or [("rows", pa.null())]})[0].type
