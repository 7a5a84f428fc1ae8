"""From rules and a file's first rows to the one compiled rule set that every engine runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa

from erbench.cleaning.checks.cell_checks import Element
from erbench.cleaning.checks.column_checks import Column
from erbench.cleaning.checks.cross_row_checks import Across, Dependency, Outliers, Unique
from erbench.cleaning.checks.references import Reference, master_values
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.expressions import Expression, evaluate, parsed
from erbench.cleaning.format_sampling import column_formats
from erbench.cleaning.loading import LoadedChecks
from erbench.cleaning.schema import ChecksFile, ColumnRule, NamedRule
from erbench.errors import InputError, suggest
from erbench.rules.loading import naming_the_setting
from erbench.tables import Input
from erbench.tables.text_columns import position_in
from erbench.values.missing import Markers

Level = Literal["element", "business", "industry"]
LEVELS: tuple[Level, ...] = ("element", "business", "industry")
_TODAY = ("today", "current_date")


@dataclass(frozen=True)
class Check:
    level: Level
    rule: str
    columns: tuple[str, ...]
    """Those that an anomaly names. A suggestion is for the first."""
    rejects: bool
    across: Across | None = None
    check: str | None = None
    when: str | None = None
    fix: str | None = None
    reads: tuple[str, ...] = ()
    """The columns and tables in its SQL."""


@dataclass(frozen=True)
class RuleSet:
    """Columns go by their names in the header."""

    columns: Mapping[str, Column]
    checks: Sequence[Check]
    tables: Mapping[str, Reference]
    today: date
    notes: list[str] = field(default_factory=list)

    def for_sql(self, rows: TypedBatch, names: Sequence[str]) -> dict[str, pa.Array]:
        def values(name: str) -> pa.Array:
            if name in self.columns:
                return pa.nulls(len(rows)) if self.columns[name].element.spelling.is_void else rows.values(name)
            return self.tables[name].joined(rows) if name in self.tables else pa.repeat(self.today, len(rows))

        return {name.strip(): values(name) for name in dict.fromkeys(names)}

    def columns_behind(self, check: Check) -> list[str]:
        keys = [name for table in check.reads if table in self.tables for name in self.tables[table].key]
        return [*(check.across.columns if check.across else ()), *keys, *(n for n in check.reads if n in self.columns)]


def named_columns(rules: ChecksFile) -> list[str]:
    """By which a file's header is found."""
    named = [*rules.business.values(), *rules.industry.values()]
    in_sql = [name[0] for rule in named for text in (rule.check, rule.when) if text for name in _names_if_sound(text)]
    keys = [name for rule in named for name in (*(rule.key or ()), *(rule.determines or ()))]
    return [*rules.columns, *(name for key in rules.unique for name in key), *in_sql, *keys]


def _names_if_sound(text: str) -> list[tuple[str, ...]]:
    try:
        return parsed(text).names
    except InputError:  # it is reported with its rule's name when the rules are compiled
        return []


def compile_rules(loaded: LoadedChecks, opened: Input, is_whole: bool) -> RuleSet:
    """With `is_whole`, all rows and not only the first are asked how numbers and dates are written."""
    return _Compiler(loaded, opened).compiled(is_whole)


class _Compiler:
    def __init__(self, loaded: LoadedChecks, opened: Input) -> None:
        self._file, self._label, self._opened = loaded.rules, loaded.label, opened
        self._markers, self._today = Markers.of(self._file.missing, self._file.also_missing), date.today()
        self._rules: dict[str, ColumnRule] = {}
        self._typed: set[str] = set()
        self._table_columns: dict[str, list[str]] = {}

    def compiled(self, is_whole: bool) -> RuleSet:
        for name, rule in self._file.columns.items():
            if self._rules.get(self._column(name)) != ColumnRule():
                raise InputError(f"{self._label}: columns: {name!r} stands twice, in two column_formats. Join them.")
            self._rules[self._column(name)] = rule
        keys = [tuple(map(self._column, key)) for key in self._file.unique]
        named = []
        for level in LEVELS[1:]:
            for name, own in getattr(self._file, level).items():
                with naming_the_setting(f"{self._label}: {level}.{name}"):
                    named += self._named(level, name, own)
        joins = {
            name: {self._column(a): b for a, b in self._file.tables[name].key.items()} for name in self._table_columns
        }

        found, columns = column_formats(self._opened, self._rules, self._typed, self._markers, is_whole), {}
        for name, rule in self._rules.items():
            with naming_the_setting(f"{self._label}: columns.{name}"):
                master = master_values(rule.lookup, name, self._markers) if rule.lookup else None
                columns[name] = Column(Element(rule, found[name], self._markers, master, self._today))
        tables = {
            name: Reference(
                self._file.tables[name].model_copy(update={"key": joins[name]}), used, found, self._markers, self._today
            )
            for name, used in self._table_columns.items()
        }
        elements = [check for name, column in columns.items() for check in _element_checks(name, column.element)]
        elements += [Check("element", "unique", key, True, Unique(key)) for key in dict.fromkeys(keys)]
        rule_set = RuleSet(columns, elements + named, tables, self._today, [*_notes(columns, self._typed)])
        self._try(rule_set)
        return rule_set

    def _column(self, name: str) -> str:
        table = self._opened.tables[0]
        own = table.header[position_in(table, name)]
        self._rules.setdefault(own, ColumnRule())
        return own

    def _named(self, level: Level, name: str, rule: NamedRule) -> list[Check]:
        check, when, fix = (None if text is None else parsed(text) for text in (rule.check, rule.when, rule.fix))
        reads = tuple(dict.fromkeys(self._read(path) for one in (check, when, fix) if one for path in one.names))
        sql = {"when": _sql(when), "reads": reads}
        if rule.key and rule.determines:
            if when and not reads:
                raise InputError("`when` reads no column.")
            dependencies = [
                Dependency(tuple(map(self._column, rule.key)), self._column(one)) for one in rule.determines
            ]
            return [Check(level, name, (one.column,), rule.severity == "error", one, **sql) for one in dependencies]  # type: ignore[arg-type]
        keys = [
            self._column(key) for table in reads if table in self._table_columns for key in self._file.tables[table].key
        ]
        subjects = [self._column(rule.column)] if rule.column else [one for one in reads if one in self._rules] + keys
        if not subjects or not reads:
            raise InputError(
                "the rule reads no column. Put a text in single quotes, and a column's name in none or double."
            )
        return [
            Check(
                level, name, (subjects[0],), rule.severity == "error", None, _sql(check), _sql(when), _sql(fix), reads
            )
        ]

    def _read(self, path: tuple[str, ...]) -> str:
        tables = {name.casefold(): name for name in self._file.tables}
        is_column = path[0].casefold() in (name.strip().casefold() for name in self._opened.tables[0].header)
        if table := tables.get(path[0].casefold()):
            if is_column:
                raise InputError(f"{table!r} is both a table and a column. Give the table another name.")
            used = self._table_columns.setdefault(table, [])
            used += [name for name in path[1:2] if name.casefold() not in map(str.casefold, used)]
            return table
        if len(path) > 1:
            raise InputError(f"there is no table {path[0]!r} under `tables`. {suggest(path[0], tables.values())}")
        if path[0].lower() in _TODAY and not is_column:
            return path[0].lower()
        self._typed.add(column := self._column(path[0]))
        return column

    def _try(self, rule_set: RuleSet) -> None:
        """On no rows, so that a rule that cannot run is refused before any is read."""
        empty = TypedBatch(
            dict.fromkeys(rule_set.columns, pa.array([], pa.large_string())), np.empty(0, np.int64), rule_set.columns
        )
        for check in rule_set.checks:
            if check.reads:
                with naming_the_setting(f"{self._label}: {check.level}.{check.rule}"):
                    tests = list(filter(None, (check.check, check.when)))
                    results = evaluate([*tests, *filter(None, [check.fix])], rule_set.for_sql(empty, check.reads))
                    if any(result.type != pa.bool_() for result in results[: len(tests)]):
                        raise InputError("`check` and `when` must be true or false, as in premium > 0.")


def _sql(expression: Expression | None) -> str | None:
    return expression.sql if expression else None


def _element_checks(name: str, element: Element) -> Iterator[Check]:
    rule, rejects = element.rule, element.rule.severity == "error"
    yield from (Check("element", own, (name,), rejects) for own in element.rules)
    if rule.unique:
        yield Check("element", "unique", (name,), rejects, Unique((name,)))
    if far := rule.outliers:
        yield Check(
            "element",
            "outlier",
            (name,),
            (far.severity or rule.severity) == "error",
            Outliers((name,), far.beyond, far.log),
        )


def _notes(columns: Mapping[str, Column], typed: set[str]) -> Iterator[str]:
    words = {",": "has a decimal comma", "dmy": "has the day first", "mdy": "has the month first"}
    for name, column in columns.items():
        element = column.element
        if name in typed and element.kind != "text" and not element.is_typed:
            yield f"Column {name!r} has no `type`, and rules see it as a {element.kind}"
        if element.spelling.convention in words and not (element.rule.format or element.rule.decimal):
            yield f"Column {name!r} {words[element.spelling.convention]}"
