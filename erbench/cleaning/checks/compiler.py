"""Compiling cleaning rules, with a file's first rows, into the one rule set that every engine runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from erbench.cleaning.checks.cell_checks import CellChecker, Today, today
from erbench.cleaning.checks.column_checks import ColumnChecker
from erbench.cleaning.checks.cross_row_checks import CrossRowCheck, Dependency, Outliers, Unchanged, Unique
from erbench.cleaning.checks.references import Reference, master_values
from erbench.cleaning.checks.slips import FEW_TIMES
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.corrections import reason_column
from erbench.cleaning.expressions import columns_in, evaluate
from erbench.cleaning.format_sampling import column_formats, markers_for, stated_kind, value_counts
from erbench.cleaning.loading import LoadedChecks
from erbench.cleaning.schema import ChecksFile, ColumnRule, NamedRule, TableRule
from erbench.core.base_model import naming_the_setting
from erbench.errors import InputError, suggest
from erbench.tables import Input
from erbench.tables.text_columns import batches, positions_of
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form

Level = Literal["element", "business", "industry"]
LEVELS: tuple[Level, ...] = ("element", "business", "industry")
_TODAY = ("today", "current_date")
_NO_RULE = ColumnRule()


class RuleError(InputError):
    """A rule's SQL cannot run on the `columns` that it reads, as when it takes texts for numbers."""

    def __init__(self, error: InputError, label: str, check: "Check", columns: Sequence[str]) -> None:
        super().__init__(error.cause, error.advice, path=label, setting=f"{check.level}.{check.rule}")
        self.columns = list(dict.fromkeys([*check.columns, *columns]))


@dataclass(frozen=True)
class Check:
    """One compiled check, whose failures are reported under its level, rule and columns.

    It is a cross-row check if it has `cross_row`, a test on one row if it has the SQL `check`, and otherwise the cell
    check that `rule` names. `when` limits its scope, and `fix` computes its suggestion. Unless it `rejects`, it only
    warns.
    """

    level: Level
    rule: str
    columns: tuple[str, ...]
    """The columns that an anomaly names. A suggestion is for the first."""
    rejects: bool
    cross_row: CrossRowCheck | None = None
    check: str | None = None
    when: str | None = None
    fix: str | None = None
    reads: tuple[str, ...] = ()
    """The columns and tables in its SQL."""


@dataclass(frozen=True)
class RuleSet:
    """Cleaning rules compiled for one input: its columns' checkers, all the checks, and the reference tables.

    Columns go by their names in the header, and a check's number is its position in `checks`.
    """

    columns: Mapping[str, ColumnChecker]
    checks: Sequence[Check]
    tables: Mapping[str, Reference]
    today: Today
    positions: Mapping[str, int]
    """Where each of the `columns` stands in the header."""
    header: Sequence[str]
    """That of the outputs. It is the input's, without the columns that an earlier rejected.xlsx added at its end."""
    type_notes: list[str]
    """For the rules' author, on the types that the data decided."""
    convention_notes: list[str]
    """For the file's owner, on the decimal marks and orders of dates that the data decided."""

    def for_sql(self, rows: TypedBatch, names: Sequence[str], day: date | None = None) -> dict[str, pa.Array]:
        """Return what these names mean in SQL for a batch: a typed column, a joined table's rows, or today's date.

        That date is `day`, or else UTC's.
        """

        def values(name: str) -> pa.Array:
            if name in self.tables:
                return self.tables[name].joined(rows)
            if name not in self.columns:
                return pa.repeat(day or self.today.in_utc, len(rows))
            return pa.nulls(len(rows)) if rows.cell_checker(name).column_format.is_void else rows.exact_values(name)

        return {name.strip(): values(name) for name in dict.fromkeys(names)}

    def columns_behind(self, check: Check) -> list[str]:
        """Return the input's columns that a cross-row or SQL check reads, the keys of its joins included."""
        keys = [name for table in check.reads if table in self.tables for name in self.tables[table].key]
        compared = check.cross_row.columns if check.cross_row else ()
        return [*compared, *keys, *(name for name in check.reads if name in self.columns)]


def named_columns(rules: ChecksFile, label: str = "rules") -> list[str]:
    """Return the columns that a file must have for these rules, each once. Its header is found by them.

    SQL that a rule may not have raises an `InputError` that names the rules' `label`.
    """
    tables: dict[str, Sequence[str]] = {name.casefold(): list(table.key) for name, table in rules.tables.items()}
    tables |= dict.fromkeys(_TODAY, ())
    names = [*rules.columns, *(name for key in rules.unique for name in key)]
    for level in LEVELS[1:]:
        for title, rule in getattr(rules, level).items():
            with naming_the_setting(f"{label}: {level}.{title}"):
                paths = [path for sql in (rule.check, rule.when, rule.fix) if sql for path in columns_in(sql)]
            names += [name for path in paths for name in tables.get(path[0].casefold(), path[:1])]
            names += [*(rule.key or ()), *(rule.determines or ()), *filter(None, [rule.column])]
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.strip().casefold(), name)
    return list(spellings.values())


def compile_rules(loaded: LoadedChecks, opened: Input, is_whole: bool, is_fixing: bool = False) -> RuleSet:
    """Bind the rules to an input's columns, or raise `InputError` for a rule that cannot run.

    The formats of numbers and dates are inferred from the first rows, or with `is_whole` from all. `is_fixing`
    takes a scan of the columns that have a list, since a typo is sure only if it is rare.
    """
    return _Compiler(loaded, opened).compiled(is_whole, is_fixing)


class _Compiler:
    def __init__(self, loaded: LoadedChecks, opened: Input) -> None:
        self._file, self._label, self._opened = loaded.rules, loaded.label, opened
        self._markers, self._today = Markers.of(self._file.missing, self._file.also_missing), today()
        self._upload, self._table = loaded.upload, opened.tables[0]
        self._headings = {name.strip().casefold() for name in self._table.header}
        self._positions: dict[str, int] = {}
        self._rules: dict[str, ColumnRule] = {}
        self._typed: set[str] = set()
        self._table_columns: dict[str, list[str]] = {}

    def compiled(self, is_whole: bool, is_fixing: bool) -> RuleSet:
        if self._upload:  # she cannot see the rules, and would else learn of one column at a time
            positions_of(self._table, named_columns(self._file), "the rules use")
        for name, rule in self._file.columns.items():
            if self._rules.get(heading := self._column(name)) != _NO_RULE:
                cause = f"{name!r} stands twice, in two spellings."
                raise InputError(cause, "Join them.", path=self._label, setting="columns")
            self._rules[heading] = rule
        keys = [tuple(map(self._column, key)) for key in self._file.unique]
        named = []
        for level in LEVELS[1:]:
            for name, declared in getattr(self._file, level).items():
                with naming_the_setting(f"{self._label}: {level}.{name}"):
                    named += self._named(level, name, declared)
        joins = {name: self._with_headings(self._file.tables[name]) for name in self._table_columns}

        header, reason = self._table.header, reason_column(self._table.header) if self._upload else None
        if reason and reason not in self._rules:
            header, reason = header[:-2], self._column(reason)
        else:
            reason = None

        columns = {}
        formats = column_formats(self._opened, self._rules, self._typed, self._markers, is_whole, self._upload)
        listed = [name for name, rule in self._rules.items() if rule.allowed or rule.lookup]
        counts = self._frequent([name for name in listed if is_fixing and formats[name].kind == "text"])
        for name, rule in self._rules.items():
            with naming_the_setting(f"{self._label}: columns.{name}"):
                master = master_values(rule.lookup, name, markers_for(rule, self._markers)) if rule.lookup else None
                cell_checker = CellChecker(rule, formats[name], self._markers, master, self._today, counts.get(name))
                columns[name] = ColumnChecker(cell_checker)
        tables = {
            name: Reference(joins[name], used, columns, self._markers, self._today)
            for name, used in self._table_columns.items()
        }
        elements = [check for name in columns for check in _element_checks(name, columns[name].cell_checker, named)]
        elements += [Check("element", "unique", key, True, Unique(key)) for key in dict.fromkeys(keys)]
        checks = [variant for check in elements + named for variant in _with_earlier_faults(check, reason)]
        notes = list(_type_notes(columns)), list(_convention_notes(columns))
        rule_set = RuleSet(columns, checks, tables, self._today, self._positions, header, *notes)
        self._try(rule_set)
        return rule_set

    def _frequent(self, names: list[str]) -> dict[str, dict[str, int]]:
        """Count the texts of these columns, in their exact form, that stand more often than a slip does by chance."""
        shares = self._opened.in_shares(partial(_exact_counts, names, self._markers)) if names else []
        counts = {name: Counter[str]() for name in names}
        for share in shares:
            for name in names:
                counts[name].update(share[name])
        return {name: {text: n for text, n in times.items() if n > FEW_TIMES} for name, times in counts.items()}

    def _column(self, name: str) -> str:
        [position] = positions_of(self._table, [name], "the rules use")
        self._positions[heading := self._table.header[position]] = position
        self._rules.setdefault(heading, _NO_RULE)
        return heading

    def _with_headings(self, table: TableRule) -> TableRule:
        return table.model_copy(update={"key": {self._column(ours): theirs for ours, theirs in table.key.items()}})

    def _named(self, level: Level, name: str, rule: NamedRule) -> list[Check]:
        check, when, fix = rule.check, rule.when, rule.fix
        reads = tuple(dict.fromkeys(self._read(path) for sql in (check, when, fix) if sql for path in columns_in(sql)))
        rejects = rule.severity == "error"
        if rule.key and rule.determines:
            if when and not reads:
                raise InputError("`when` reads no column.")
            dependencies = [
                Dependency(tuple(map(self._column, rule.key)), self._column(name)) for name in rule.determines
            ]
            return [Check(level, name, (one.column,), rejects, one, when=when, reads=reads) for one in dependencies]
        keys = [
            self._column(key) for table in reads if table in self._table_columns for key in self._file.tables[table].key
        ]
        subjects = [self._column(rule.column)] if rule.column else [one for one in reads if one in self._rules] + keys
        if not subjects or not reads:
            raise InputError(
                "the rule reads no column. Put a text in single quotes, and a column's name in none or double."
            )
        return [Check(level, name, (subjects[0],), rejects, None, check, when, fix, reads)]

    def _read(self, path: tuple[str, ...]) -> str:
        tables = {name.casefold(): name for name in self._file.tables}
        is_column = path[0].casefold() in self._headings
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
        """Evaluate all SQL on an empty batch, so that a rule that cannot run is refused before any is checked."""
        empty = TypedBatch(
            dict.fromkeys(rule_set.columns, pa.array([], pa.large_string())), np.empty(0, np.int64), rule_set.columns
        )
        checks = [check for check in rule_set.checks if check.reads]

        def attempt(some: list[Check]) -> None:
            tests = list(dict.fromkeys(sql for check in some for sql in (check.when, check.check) if sql))
            columns = rule_set.for_sql(empty, [name for check in some for name in check.reads])
            if any(result.type != pa.bool_() for result in evaluate(tests, columns)):
                raise InputError("`check` and `when` must be true or false, as in premium > 0.")
            for check in some:
                if check.fix:
                    evaluate([check.fix], rule_set.for_sql(empty, check.reads))

        try:
            if checks:
                attempt(checks)  # together, as the batches will need them planned
        except InputError:
            for check in checks:
                try:
                    attempt([check])
                except InputError as error:
                    raise RuleError(error, self._label, check, rule_set.columns_behind(check)) from None
            raise


def _exact_counts(names: list[str], markers: Markers, share: Input) -> dict[str, Counter[str]]:
    counts = {name: Counter[str]() for name in names}
    for batch in batches(share, names):
        for name, cells in batch.items():
            for text, count in value_counts(cells, markers).items():
                counts[name][Form.EXACT.apply(text)] += count
    return counts


def _element_checks(name: str, cell_checker: CellChecker, named: list[Check]) -> Iterator[Check]:
    """A type that the column has only for the sake of the `named` rules rejects no row unless one of those does."""
    rule, rejects = cell_checker.rule, cell_checker.rule.severity == "error"
    type_rejects = bool(stated_kind(rule)) or any(check.rejects and name in check.reads for check in named)
    for asked in cell_checker.rules:
        yield Check("element", asked, (name,), rejects and (type_rejects or asked == "required"))
    if rule.unique:
        yield Check("element", "unique", (name,), rejects, Unique((name,)))
    if far := rule.outliers:
        outliers = Outliers((name,), far.beyond, far.log)
        yield Check("element", "outlier", (name,), (far.severity or rule.severity) == "error", outliers)


def _with_earlier_faults(check: Check, reason: str | None) -> Iterator[Check]:
    """Yield a check and, if it compares rows, another for the cells that failed it in an earlier upload."""
    yield check
    if reason and check.cross_row:
        # A row that disagreed with its key's others may have been mended in the key, so it is only pointed out.
        rejects = check.rejects and not isinstance(check.cross_row, Dependency)
        yield replace(check, rejects=rejects, cross_row=Unchanged((*check.columns, reason)))


def _type_notes(columns: Mapping[str, ColumnChecker]) -> Iterator[str]:
    for name, column in columns.items():
        cell_checker = column.cell_checker
        if cell_checker.kind != "text" and not stated_kind(cell_checker.rule):
            yield f"Column {name!r} has no `type`, and rules see it as a {cell_checker.kind}"
        if cell_checker.kind == "date" and cell_checker.column_format.has_times and not cell_checker.rule.format:
            yield f"Column {name!r} has times of day, which `type: date` leaves aside. `type: datetime` keeps them"


def _convention_notes(columns: Mapping[str, ColumnChecker]) -> Iterator[str]:
    words = {",": "has a decimal comma", "dmy": "has the day first", "mdy": "has the month first"}
    for name, column in columns.items():
        convention, rule = column.cell_checker.column_format.convention, column.cell_checker.rule
        if convention in words and not (rule.format or rule.decimal):
            yield f"Column {name!r} {words[convention]}"
