"""How the SQL of rules is run: its arithmetic and its comparisons of numbers in exact fractions, the rest in DuckDB.

An expression is rewritten from its leaves up. A part that has become exact is a step of the plan, and what is left
refers to that step's result as to a column. The types alone decide the plan, so no row bears on another's result.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.rationals import LONG_NUMBERS, Rationals, masked
from erbench.cleaning.sealed_duckdb import Tree, nodes, parsed, projected, sql_of
from erbench.errors import InputError
from erbench.values.dates import date_in_format
from erbench.values.numbers import MOST_DIGITS
from erbench.values.times import at_time, in_utc, time_of_day

ZONED_TIMES = pa.struct({"in UTC": pa.timestamp("us"), "as written": pa.timestamp("us")})
"""The type of a column of datetimes of which some name a zone."""
_ROWS = "rows"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_RELATIONS = {
    "COMPARE_EQUAL": np.equal,
    "COMPARE_NOTEQUAL": np.not_equal,
    "COMPARE_LESSTHAN": np.less,
    "COMPARE_GREATERTHAN": np.greater,
    "COMPARE_LESSTHANOREQUALTO": np.less_equal,
    "COMPARE_GREATERTHANOREQUALTO": np.greater_equal,
    "COMPARE_DISTINCT_FROM": np.not_equal,
    "COMPARE_NOT_DISTINCT_FROM": np.equal,
}


def _extreme(beats: Any, *columns: Rationals) -> Rationals:
    return reduce(lambda a, b: a.where(a.is_known & (a.compared(b, beats)[0] | ~b.is_known), b), columns)


def _first_known(*columns: Rationals) -> Rationals:
    return reduce(lambda a, b: a.where(a.is_known, b), columns)


def _unless_equal(ours: Rationals, theirs: Rationals) -> Rationals:
    return ours._replace(is_known=ours.is_known & ~np.logical_and(*ours.compared(theirs, np.equal)))


_ARITHMETIC: dict[tuple[str, int | None], Callable[..., Rationals]] = {
    ("+", 1): lambda a: a,
    ("-", 1): Rationals.negated,
    ("+", 2): Rationals.plus,
    ("-", 2): Rationals.minus,
    ("*", 2): Rationals.times,
    ("/", 2): Rationals.over,
    ("//", 2): lambda a, b: a.over(b).truncated(),
    **dict.fromkeys([("%", 2), ("mod", 2)], Rationals.remainder),
    **dict.fromkeys([("abs", 1), ("@", 1)], Rationals.absolute),
    ("sign", 1): Rationals.signs,
    ("floor", 1): Rationals.floor,
    **dict.fromkeys([("ceil", 1), ("ceiling", 1)], lambda a: a.negated().floor().negated()),
    ("trunc", 1): Rationals.truncated,
    ("round", 1): partial(Rationals.truncated, is_rounding=True),
    ("nullif", 2): _unless_equal,
    **dict.fromkeys([("ifnull", 2), ("operator_coalesce", None)], _first_known),
    ("greatest", None): partial(_extreme, np.greater),
    ("least", None): partial(_extreme, np.less),
}
"""By a function's name and its count of arguments, which is None for any."""
_POWERS = ("pow", "power", "**", "^")
_WITH_A_COUNT: dict[str, Callable[[Rationals, int], Rationals]] = {
    "trunc": Rationals.truncated,
    "round": partial(Rationals.truncated, is_rounding=True),
    **dict.fromkeys(_POWERS, Rationals.power),
}
_TO_DOUBLES = ("/", "floor", "ceil", "ceiling")
"""What DuckDB would make a double of, even from integers."""
_ON_TEXTS = ("concat", "concat_ws", "||")
_ON_THE_CALENDAR = """
year month day quarter dayofweek isodow dayofyear last_day hour minute second date_part datepart date_trunc strftime
""".split()  # noqa: SIM905


class QueryPlan:
    """Some expressions, prepared for columns of these types. It is never changed, so threads can share it.

    Floats and `LONG_NUMBERS` are exact numbers, and any other struct but `ZONED_TIMES` is a joined table.
    """

    def __init__(self, sqls: Sequence[str], types: Mapping[str, pa.DataType]) -> None:
        self._steps: list[tuple[str, Callable[..., Any], tuple[str, ...]]] = []
        self._samples: dict[str, Any] = {_ROWS: 0}
        """What each step gives for no rows, which shows its type."""
        self._inputs = {name.casefold(): f"column {n}" for n, name in enumerate(types)}
        self._samples |= {self._inputs[name.casefold()]: pa.nulls(0, kind) for name, kind in types.items()}
        self._columns: dict[tuple[str, ...], Tree] = {}
        self._as_written: dict[str, Tree] = {}
        try:
            trees = [self._plain(self._rewritten(parsed(sql)[1]), Rationals.as_decimals) for sql in sqls]
            self._results = self._computed(trees)
        except RecursionError:
            raise InputError("the expression is nested too deeply.") from None

    def run(self, columns: Mapping[str, pa.Array]) -> list[pa.Array]:
        """Return each expression's results on these columns, which must be of the plan's types and of one length."""
        values: dict[str, Any] = {self._inputs[name.casefold()]: column for name, column in columns.items()}
        values[_ROWS] = len(next(iter(columns.values())))
        for name, function, inputs in self._steps:
            values[name] = function(*(values[one] for one in inputs))
        return [values[_step_of(result)] for result in self._results]

    def _step(self, function: Callable[..., Any], *inputs: Tree | str) -> Tree:
        """Add a step on the results of earlier ones, and return a reference to its own."""
        name, names = (
            f"step {len(self._steps)}",
            tuple(one if isinstance(one, str) else _step_of(one) for one in inputs),
        )
        self._samples[name] = function(*(self._samples[one] for one in names))
        self._steps.append((name, function, names))
        return _reference(name)

    def _computed(self, trees: Sequence[Tree]) -> list[Tree]:
        """Have DuckDB work out those of the trees that are not yet the result of a step, in one query."""
        waiting = [tree for tree in trees if not _step_of(tree)]
        if not waiting:
            return list(trees)
        query, names = self._query(waiting)
        found = self._step(query, *names)
        places = iter(range(len(waiting)))
        return [
            tree if _step_of(tree) else self._step(partial(lambda at, results: results[at], next(places)), found)
            for tree in trees
        ]

    def _query(self, trees: Sequence[Tree]) -> tuple[Callable[..., list[pa.Array]], list[str]]:
        sqls, names = list(map(sql_of, trees)), list(dict.fromkeys(filter(None, map(_step_of, nodes(list(trees))))))

        def query(rows: int, *columns: pa.Array) -> list[pa.Array]:
            return projected(sqls, dict(zip(names, columns, strict=True)) or {_ROWS: pa.nulls(rows)})

        return query, [_ROWS, *names]

    def _rewritten(self, tree: Tree) -> Tree:
        done: dict[int, Tree] = {}
        for node in reversed(list(nodes(tree))):  # with no recursion, since a sum of 200 columns is 200 deep
            done[id(node)] = self._rewritten_node(_with_operands(node, lambda operand: done[id(operand)]))
        return done[id(tree)]

    def _rewritten_node(self, tree: Tree) -> Tree:
        """The node as a step if it can be exact, or else as DuckDB needs it. Its operands have been rewritten."""
        if tree["class"] == "COLUMN_REF":
            return self._column(tuple(name.casefold() for name in tree["column_names"]))
        if tree["class"] in ("TYPE", "CONSTANT"):
            return tree
        if tree["class"] == "COMPARISON":
            return self._comparison(tree["type"], tree["left"], tree["right"])
        if tree["class"] == "BETWEEN":
            above = self._comparison("COMPARE_GREATERTHANOREQUALTO", tree["input"], tree["lower"])
            return _joined("AND", [above, self._comparison("COMPARE_LESSTHANOREQUALTO", tree["input"], tree["upper"])])
        if tree["class"] == "CAST":
            return self._cast(tree)
        name, operands = str(tree.get("function_name", tree["type"])).lower(), _operands(tree)
        if name in ("compare_in", "compare_not_in") and (self._is_timestamp(operands[0]) or self._are_exact(operands)):
            found = self._membership(operands[0], operands[1:])
            return {"class": "OPERATOR", "type": "OPERATOR_NOT", "children": [found]} if "not" in name else found
        if exact := self._case(tree) if tree["class"] == "CASE" else self._arithmetic(name, operands):
            return exact
        if name == "-" and [self._is_a(pa.types.is_time, one) for one in operands] == [True, True]:
            on_a_day = parsed("DATE '2000-01-01' + at_time")[1]  # DuckDB subtracts times only with their dates
            return _with_operands(
                tree, lambda time: _with_operands(on_a_day, lambda part: time if _step_of(part) else part)
            )
        if name in _ON_THE_CALENDAR:
            tree = _with_operands(tree, self._on_its_own_clock)
        form = Rationals.as_texts if name in _ON_TEXTS else Rationals.as_floats
        return _with_operands(tree, partial(self._plain, form=form))

    def _column(self, path: tuple[str, ...]) -> Tree:
        if path not in self._columns:
            column = _reference(self._inputs[path[0]])
            for name in path[1:]:
                kind = self._type(column)
                fields = [field.name.casefold() for field in kind] if pa.types.is_struct(kind) else []
                if name not in fields:
                    raise InputError(f"there is no column {'.'.join(path)!r}.")
                column = self._step(partial(pc.struct_field, indices=fields.index(name)), column)
            if (kind := self._type(column)) in (pa.float64(), LONG_NUMBERS):
                column = self._step(Rationals.of, column)
            elif kind == ZONED_TIMES:
                column, written = (self._step(partial(pc.struct_field, indices=at), column) for at in (0, 1))
                self._as_written[_step_of(column)] = written
            elif pa.types.is_struct(kind):
                column = self._step(lambda rows: pc.if_else(rows.is_valid(), True, None), column)
            self._columns[path] = column
        return self._columns[path]

    def _arithmetic(self, name: str, operands: list[Tree], is_wanted: bool = False) -> Tree | None:
        if name in _WITH_A_COUNT and len(operands) == 2:
            count = _literal(operands[1])
            is_small = re.fullmatch(r"-?\d{1,2}", count) and abs(int(count)) <= 2 * MOST_DIGITS
            if is_small and self._are_exact(operands[:1], name in _POWERS):
                return self._step(lambda a: _WITH_A_COUNT[name](a, int(count)), self._number(operands[0]))
        function = _ARITHMETIC.get((name, len(operands))) or _ARITHMETIC.get((name, None))
        if function and operands and self._are_exact(operands, is_wanted or name in _TO_DOUBLES):
            return self._step(function, *map(self._number, operands))
        return None

    def _case(self, tree: Tree) -> Tree | None:
        if not self._are_exact([*(one["then_expr"] for one in tree["case_checks"]), tree["else_expr"]]):
            return None

        def chosen(holds: pa.Array, ours: Rationals, theirs: Rationals) -> Rationals:
            return ours.where(holds.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False), theirs)

        found = self._number(tree["else_expr"])
        tests = self._computed([self._plain(one["when_expr"]) for one in tree["case_checks"]])
        for test, one in reversed(list(zip(tests, tree["case_checks"], strict=True))):
            found = self._step(chosen, test, self._number(one["then_expr"]), found)
        return found

    def _comparison(self, relation: str, left: Tree, right: Tree) -> Tree:
        def compared(ours: Rationals, theirs: Rationals, rows: int) -> pa.Array:
            holds, is_known = ours.compared(theirs, _RELATIONS[relation])
            if "DISTINCT" in relation:
                holds = np.where(is_known, holds, _RELATIONS[relation](ours.is_known, theirs.is_known))
            return masked(holds, is_known | ("DISTINCT" in relation), rows)

        if self._are_exact([left, right]):
            return self._step(compared, self._number(left), self._number(right), _ROWS)
        left, right = self._plain(left), self._plain(right)
        left, right = self._beside(left, right), self._beside(right, left)
        return {"class": "COMPARISON", "type": relation, "left": left, "right": right}

    def _membership(self, value: Tree, options: list[Tree]) -> Tree:
        if self._is_rational(value) and all(map(_literal, options)):
            listed = [Fraction(Decimal(_literal(option))) for option in options]
            return self._step(lambda own, rows: masked(own.is_in(listed), own.is_known, rows), value, _ROWS)
        return _joined("OR", [self._comparison("COMPARE_EQUAL", value, option) for option in options])

    def _beside(self, ours: Tree, theirs: Tree) -> Tree:
        """One side of a comparison. A datetime meets a date as its day, and DuckDB would ignore a literal's zone."""
        if self._is_timestamp(ours) and (
            date_in_format(_literal(theirs), "%Y-%m-%d") or self._type(theirs) == pa.date32()
        ):
            return {**parsed("CAST(0 AS DATE)")[1], "child": self._on_its_own_clock(ours)}
        day, clock = date_in_format(_literal(ours)[:10], "%Y-%m-%d"), time_of_day(_literal(ours))
        if day and clock and (moment := at_time(day, clock)) and self._is_timestamp(theirs):
            return parsed(f"'{in_utc(moment)}'")[1]
        return ours

    def _cast(self, tree: Tree) -> Tree:
        if not self._is_rational(child := tree["child"]) and _step_of(child) not in self._as_written:
            return tree
        kind = self._type({**tree, "child": parsed("NULL")[1]})
        if pa.types.is_date(kind) or pa.types.is_time(kind):
            return {**tree, "child": self._plain(self._on_its_own_clock(child))}
        if pa.types.is_decimal(kind) and self._is_rational(child):
            child = self._step(partial(Rationals.truncated, places=kind.scale, is_rounding=True), child)
        form = Rationals.as_texts if pa.types.is_decimal(kind) or kind == pa.string() else Rationals.as_floats
        return {**tree, "child": self._plain(child, Rationals.as_integers if pa.types.is_integer(kind) else form)}

    def _are_exact(self, operands: Sequence[Tree], makes_fractions: bool = False) -> bool:
        """Whether an operation on these is ours: all are exact numbers, and not only DuckDB's own integers.

        Those stay integers, which functions such as `left` ask for.
        """
        for operand in operands:
            if self._is_rational(operand):
                makes_fractions = True
            elif _NUMBER.fullmatch(text := _literal(operand)):
                makes_fractions |= operand["literal"]["kind"] == "NUMERIC"
            elif text or not (_is_whole(kind := self._type(operand)) or pa.types.is_decimal(kind)):
                return False
            else:
                makes_fractions |= pa.types.is_decimal(kind)
        return makes_fractions

    def _number(self, tree: Tree) -> Tree:
        if self._is_rational(tree):
            return tree
        if text := _literal(tree):
            constant = Rationals.constant(text)
            return self._step(lambda: constant)
        # Even its arithmetic on integers, which in DuckDB would overflow at 32 bits.
        exact = self._arithmetic(tree.get("function_name", ""), _operands(tree), is_wanted=True)
        return exact or self._step(Rationals.of, *self._computed([tree]))

    def _plain(self, tree: Tree, form: Callable[[Rationals, int], pa.Array] = Rationals.as_floats) -> Tree:
        """The tree as DuckDB can take it, which for an exact number is in the given form."""
        return self._step(form, tree, _ROWS) if self._is_rational(tree) else tree

    def _on_its_own_clock(self, tree: Tree) -> Tree:
        return self._as_written.get(_step_of(tree), tree)

    def _is_rational(self, tree: Tree) -> bool:
        return isinstance(self._samples.get(_step_of(tree)), Rationals)

    def _is_timestamp(self, tree: Tree) -> bool:
        return self._is_a(pa.types.is_timestamp, tree)

    def _is_a(self, is_of_type: Callable[[pa.DataType], bool], tree: Tree) -> bool:
        return not self._is_rational(tree) and not _literal(tree) and is_of_type(self._type(tree))

    def _type(self, tree: Tree) -> pa.DataType:
        if _step_of(tree):
            return self._samples[_step_of(tree)].type
        query, names = self._query([tree])
        return query(*(self._samples[name] for name in names))[0].type


def _is_whole(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_null(kind))


def _reference(step: str) -> Tree:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [step]}


def _step_of(tree: Tree) -> str:
    """The step whose result a rewritten tree is, or nothing if DuckDB has yet to work it out."""
    return str(tree["column_names"][0]) if tree["class"] == "COLUMN_REF" else ""


def _literal(tree: Tree) -> str:
    if tree["class"] != "CONSTANT":
        return ""
    text = str(tree["literal"]["text"])
    return text if tree["literal"]["kind"] == "STRING" else text.replace("_", "")


def _joined(word: str, tests: list[Tree]) -> Tree:
    return {"class": "CONJUNCTION", "type": f"CONJUNCTION_{word}", "children": tests} if tests[1:] else tests[0]


def _with_operands(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    """A copy of a node in which each expression directly below it is changed."""

    def changed(part: Any) -> Any:
        if isinstance(part, dict):
            return change(part) if "class" in part else {name: changed(own) for name, own in part.items()}
        return list(map(changed, part)) if isinstance(part, list) else part

    return {name: changed(part) for name, part in tree.items()}


def _operands(tree: Tree) -> list[Tree]:
    return list(tree.get("children") or [argument["expression"] for argument in tree.get("arguments", ())])
