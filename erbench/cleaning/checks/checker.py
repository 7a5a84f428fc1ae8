"""Running the checks of all three levels on one batch of rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erbench.cleaning.checks.column_checks import Faults
from erbench.cleaning.checks.compiler import LEVELS, Check, RuleSet
from erbench.cleaning.checks.cross_row_checks import Conclusion, Dependency, Tally
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.expressions import evaluate
from erbench.core.kernels import Counts, Flags
from erbench.tables.cells import from_polars

States = NDArray[np.uint8]
"""For each row, whether it passed a check, failed it, could not be checked, or is out of its scope."""
_PASSED, _FAILED, _UNKNOWN, _OUT_OF_SCOPE = range(4)


def _states_of(truths: pa.BooleanArray) -> States:
    def bits(flags: pa.BooleanArray) -> States:
        return np.unpackbits(np.frombuffer(flags.buffers()[1], np.uint8), bitorder="little")[flags.offset :][
            : len(flags)
        ]

    is_known = bits(truths.is_valid())
    return np.asarray((bits(truths) ^ 1) & is_known | (is_known ^ 1) * np.uint8(_UNKNOWN))


class BorrowedFixes(NamedTuple):
    """Sure fixes that rest on other rows or tables with the same `key`, for faults of the check `number`."""

    number: int
    key: tuple[str, ...]
    fixes: Faults


class Findings(NamedTuple):
    """What the checks found in one batch: the faults, the rejected rows, and how many rows each check saw."""

    faults: dict[int, Faults]
    """The failing rows of each check that has any, by the check's position in the rule set."""
    is_rejected: Flags
    counts: Counts
    """For each check, the rows that it applied to, and those of them that it could not check."""
    borrowed: list[BorrowedFixes]
    operands: Mapping[str, pa.Array]
    """The typed columns and joined tables that the checks' SQL read, by the names that it has for them."""


@dataclass(frozen=True)
class Checker:
    """A compiled rule set, with the conclusions that its cross-row checks have reached so far.

    An engine scans the input until no check is `pending`, and can then ask for the `findings` of any batch. It is never
    changed, and can be pickled for workers.
    """

    rule_set: RuleSet
    is_staged: bool = False
    is_row_by_row: bool = False
    fixer: "Checker | None" = None
    """For `--fix`, the checker whose suggestions are applied before this one checks."""
    conclusions: Mapping[int, Conclusion] = field(default_factory=dict)

    def pending(self) -> list[int]:
        """Return the numbers of the cross-row checks that the next scan can conclude.

        When staged, a level waits for the one before.
        """
        checks = self.rule_set.checks
        numbers = [n for n, check in enumerate(checks) if check.cross_row and n not in self.conclusions]
        return [n for n in numbers if not self.is_staged or checks[n].level == checks[numbers[0]].level]

    def conclude(self, number: int, tallies: pa.RecordBatch) -> pl.DataFrame:
        """Reduce all the tallies of one bucket to that bucket's part of the conclusion of check `number`."""
        cross_row = self.rule_set.checks[number].cross_row
        assert cross_row
        return cross_row.conclude(tallies)

    def with_conclusions(self, concluded: Sequence[tuple[int, pl.DataFrame]]) -> "Checker":
        """Return a copy in which the pending checks are concluded.

        `concluded` has a check's number and rows for each bucket.
        """
        new = {number: Conclusion([rows for check, rows in concluded if check == number]) for number in self.pending()}
        return replace(self, conclusions={**self.conclusions, **new})

    def columns_to_tally(self) -> set[str]:
        """Return the columns that the next scan must read."""
        return self._needs[1]

    def rows(self, cells: Mapping[str, pa.LargeStringArray], places: Counts) -> TypedBatch:
        """Wrap raw cells as a `TypedBatch` of this rule set's columns. The `serial` engine judges them at once."""
        rows = TypedBatch(cells, places, self.rule_set.columns)
        if self.is_row_by_row:
            rows.judge_row_by_row()
        return rows

    def tallies(self, rows: TypedBatch, buckets: int) -> Iterator[tuple[int, Tally]]:
        """Yield each pending check's number, with its tally of the batch's rows that are in its scope."""
        checks = {number: self.rule_set.checks[number] for number in self.pending()}
        before, survives = self._below(min(checks)), np.ones(len(rows), np.bool_)
        if self.fixer:
            findings = self.fixer.findings(rows, self._needs[0])
            rows = self.fixed(rows, findings)[0]
        if before:
            at, suspects = self.suspects(rows, findings) if self.fixer else (np.arange(len(rows)), rows)
            survives[at] = ~self.findings(suspects, before).is_rejected
        for (number, check), states in zip(checks.items(), self._states(rows, list(checks.values()))[0], strict=True):
            assert check.cross_row
            yield number, check.cross_row.tally(rows, survives & (states == _PASSED), buckets)

    def findings(self, rows: TypedBatch, only: Collection[int] | None = None) -> Findings:
        """Run all checks on a batch, or `only` those of some numbers. The cross-row ones must have been concluded."""
        checks = {number: check for number, check in enumerate(self.rule_set.checks) if only is None or number in only}
        row_checks = {number: check for number, check in checks.items() if check.cross_row or check.check}
        each, operands = self._states(rows, list(row_checks.values()))
        states, counts = dict(zip(row_checks, each, strict=True)), np.zeros((len(self.rule_set.checks), 2), np.int64)
        findings = Findings({}, np.zeros(len(rows), np.bool_), counts, [], operands)
        level, is_out = "element", findings.is_rejected.copy()
        for number, check in checks.items():
            if self.is_staged and check.level != level:
                level, is_out = check.level, findings.is_rejected.copy()
            faults: Faults | None
            if number in row_checks:
                if self.is_staged:
                    states[number][is_out] = _OUT_OF_SCOPE
                faults, findings.counts[number] = self._row_faults(number, rows, states[number])
            else:
                judged = rows.judged(check.columns[0])
                missing = 0 if check.rule == "required" else judged.missing
                unreadable = judged.unreadable if check.rule in ("min", "max", "format") else 0
                faults, findings.counts[number] = judged.faults.get(check.rule), (len(rows), missing + unreadable)
            if faults and len(faults.rows):
                findings.faults[number] = faults
                findings.is_rejected[faults.rows] |= check.rejects
        for number, check in row_checks.items():
            if isinstance(check.cross_row, Dependency) and self.conclusions[number]:
                self._borrow(number, check.cross_row, rows, states[number], findings)
        return findings

    def fixed(self, rows: TypedBatch, findings: Findings) -> tuple[TypedBatch, list[tuple[int, Faults]]]:
        """Return the rows with the sure fixes applied, and those fixes with the numbers of their checks.

        Of several for a cell, the first wins, and those from a row's own cells come before the borrowed ones. A
        borrowed fix is dropped if its row's key is to be fixed too, or if it would fail a rule that reads its column.
        """
        checks, cells, applied = self.rule_set.checks, dict(rows.cells), []
        row_checks = [check for check in checks if check.check]
        fixable = [(number, (), faults) for number, faults in findings.faults.items() if faults.sure_fixes().any()]
        offered: list[tuple[int, tuple[str, ...], Faults]] = [*fixable, *findings.borrowed]
        is_doubted, is_fixed = ({name: np.zeros(len(rows), np.bool_) for name in cells} for _ in range(2))
        for number, _, faults in offered:
            is_doubted[checks[number].columns[0]][faults.rows[faults.sure_fixes()]] = True
        for number, key, faults in offered:
            name, at = checks[number].columns[0], faults.rows
            is_new = faults.sure_fixes() & ~is_fixed[name][at]
            for part in key:
                is_new &= ~is_doubted[part][at]
            assert faults.suggestions is not None
            if key and is_new.any():
                readers = [check for check in row_checks if name in check.reads]
                is_new &= ~self._fails(readers, cells, rows.places, name, faults)
            if is_new.any():
                applied.append((number, fixes := Faults(at[is_new], faults.suggestions.filter(is_new))))
                now = np.zeros(len(rows), np.bool_)
                now[fixes.rows] = is_fixed[name][fixes.rows] = True
                cells[name] = pc.replace_with_mask(cells[name], now, fixes.suggestions)
        return self.rows(cells, rows.places), applied

    def suspects(self, fixed: TypedBatch, before: Findings) -> tuple[Counts, TypedBatch]:
        """Return the positions and the cells of the only rows that can fail after the fixes, and of the first row.

        A row with no fault `before` them is unchanged, so it can fail now only against other rows.
        """
        faults = list(before.faults.values())
        for number, check in enumerate(self.rule_set.checks):
            if check.cross_row and number in self.conclusions:
                faults.append(check.cross_row.judge(fixed, self.conclusions[number])[0])
        at = np.unique(np.concatenate([[0], *(fault.rows for fault in faults)]))  # no batch may be empty
        return at, self.rows({name: cells.take(at) for name, cells in fixed.cells.items()}, fixed.places[at])

    def _below(self, number: int) -> set[int]:
        """The checks that a row must survive to meet this one: when staged, those of the lower levels."""
        levels = [LEVELS.index(check.level) for check in self.rule_set.checks]
        return {other for other, level in enumerate(levels) if self.is_staged and level < levels[number]}

    @cached_property
    def _needs(self) -> tuple[set[int], set[str]]:
        """The checks that bear on the pending tallies, by rejecting rows or fixing cells, and the columns to read."""
        checks, behind = self.rule_set.checks, self.rule_set.columns_behind
        numbers: set[int] = set()
        columns: set[str] = set()
        new = set(self.pending())
        while new:
            numbers |= new
            for check in (checks[number] for number in new):
                columns.update(check.columns, behind(check))
                if self.fixer and isinstance(check.cross_row, Dependency):  # its fixes are tried on those rules
                    readers = (other for other in checks if other.check and check.columns[0] in other.reads)
                    columns.update(name for reader in readers for name in behind(reader))
            may_fix = (n for n, one in enumerate(checks) if one.columns[0] in columns and (one.fix or not one.check))
            new = set(may_fix if self.fixer else ()).union(*map(self._below, new)) - numbers
        return numbers, columns

    def _states(self, rows: TypedBatch, checks: list[Check]) -> tuple[list[States], Mapping[str, pa.Array]]:
        """What the SQL of each check says of each row, and its operands. A row fails only if it does in every zone."""
        rule_set = self.rule_set
        each, operands = self._states_on(rule_set.today.in_utc, rows, checks)
        for check, states in zip(checks, each, strict=True):
            reads_today = any(name not in rule_set.columns and name not in rule_set.tables for name in check.reads)
            for day in sorted({*rule_set.today} - {rule_set.today.in_utc}) if reads_today else ():
                if (has_failed := states == _FAILED).any():
                    states[has_failed] = self._states_on(day, rows, [check])[0][0][has_failed]
        return each, operands

    def _states_on(
        self, day: date, rows: TypedBatch, checks: list[Check]
    ) -> tuple[list[States], Mapping[str, pa.Array]]:
        """The states and operands from one query, in which `today` is this day."""
        sqls = list(dict.fromkeys(sql for check in checks for sql in (check.when, check.check) if sql))
        columns = self.rule_set.for_sql(rows, [name for check in checks for name in check.reads], day)
        results = dict(zip(sqls, map(_states_of, evaluate(sqls, columns) if sqls else ()), strict=True))

        def states(check: Check) -> States:
            state = results[check.check].copy() if check.check else np.zeros(len(rows), np.uint8)
            if check.when:
                scope = results[check.when]
                state = state * (scope == _PASSED) | scope | (scope == _FAILED) * np.uint8(_OUT_OF_SCOPE)
            return state

        return list(map(states, checks)), columns

    def _row_faults(self, number: int, rows: TypedBatch, states: States) -> tuple[Faults, tuple[int, int]]:
        check = self.rule_set.checks[number]
        if check.cross_row:
            (at, suggestions, _), is_unknown = check.cross_row.judge(rows, self.conclusions[number])
            applies = states[at] == _PASSED
            faults = Faults(at[applies], suggestions and self._vetted(check, suggestions.filter(applies)))
            states[is_unknown & (states == _PASSED)] = _UNKNOWN
        else:
            faults = Faults(np.flatnonzero(states == _FAILED))
            faults = Faults(faults.rows, self._fixes(check, rows, faults.rows), np.ones(len(faults.rows), np.bool_))
        return faults, (int(np.count_nonzero(states != _OUT_OF_SCOPE)), int(np.count_nonzero(states == _UNKNOWN)))

    def _borrow(
        self, number: int, dependency: Dependency, rows: TypedBatch, states: States, findings: Findings
    ) -> None:
        """Suggest their key's value for a dependency's faults and its column's gaps, and list the sure ones.

        A gap is a cell that is unreadable, or required and missing.
        """
        for other, faults in findings.faults.items():
            check, at = self.rule_set.checks[other], faults.rows
            is_gap = check.level == "element" and check.rule in ("required", "type")
            if other != number and not (is_gap and check.columns == (dependency.column,)):
                continue
            known = dependency.concluded_for(rows, self.conclusions[number], at)
            offered = pc.if_else(states[at] == _OUT_OF_SCOPE, None, self._vetted(check, from_polars(known["cell"])))
            is_sure = known["is_sure"].fill_null(False).to_numpy() & offered.is_valid().to_numpy(zero_copy_only=False)
            if not is_gap:
                is_sure &= known["is_by_table"].fill_null(False).to_numpy() | ~self._is_listed(
                    dependency.column, rows, at
                )
            elif faults.suggestions is None:
                findings.faults[other] = Faults(at, offered)
            else:
                better = pc.if_else(is_sure & ~faults.sure_fixes(), offered, faults.suggestions)
                findings.faults[other] = Faults(at, pc.coalesce(better, offered), faults.sure_fixes())
            findings.borrowed.append(BorrowedFixes(other, dependency.key, Faults(at, offered, is_sure)))

    def _is_listed(self, name: str, rows: TypedBatch, at: Counts) -> Flags:
        """Flag the rows `at` whose cell the column's `lookup` or `allowed` vouches for, so that it is no slip."""
        lists, faults = self.rule_set.columns[name].cell_checker.lists, rows.judged(name).faults
        is_listed = np.full(len(at), bool(lists))
        for rule in lists.keys() & faults.keys():
            is_listed &= ~np.isin(at, faults[rule].rows)
        return is_listed

    def _fails(
        self, checks: list[Check], cells: Mapping[str, pa.LargeStringArray], places: Counts, name: str, fixes: Faults
    ) -> Flags:
        """Flag the rows of `fixes` that would fail one of these SQL checks with their suggestion in column `name`."""
        behind = {column for check in checks for column in self.rule_set.columns_behind(check)}
        changed = {column: cells[column].take(fixes.rows) for column in behind} | {name: fixes.suggestions}
        fails = np.zeros(len(fixes.rows), np.bool_)
        for states in self._states(TypedBatch(changed, places[fixes.rows], self.rule_set.columns), checks)[0]:
            fails |= states == _FAILED
        return fails

    def _vetted(self, check: Check, suggestions: pa.Array) -> pa.LargeStringArray:
        """Return the suggestions in the column's format, with null for those that its own checks would fail."""
        cell_checker, coded = self.rule_set.columns[check.columns[0]].cell_checker, suggestions.dictionary_encode()
        texts = map(cell_checker.column_format.written, coded.dictionary.to_pylist())
        return pa.array([None if cell_checker.judge(text).faults else text for text in texts], pa.large_string()).take(
            coded.indices
        )

    def _fixes(self, check: Check, rows: TypedBatch, at: Counts) -> pa.LargeStringArray | None:
        """Evaluate a rule's `fix` on the rows `at`, with null where it would fail that rule or the column's checks."""
        if not check.fix or not len(at):
            return None
        cells = {name: rows.cells[name].take(at) for name in self.rule_set.columns_behind(check)}
        before = TypedBatch(cells, rows.places[at], self.rule_set.columns)
        fixes = self._vetted(check, evaluate([check.fix], self.rule_set.for_sql(before, check.reads))[0])
        return pc.if_else(
            self._fails([check], rows.cells, rows.places, check.columns[0], Faults(at, fixes)), None, fixes
        )
