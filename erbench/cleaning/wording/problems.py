"""The sentence that says of each anomaly what was wanted and what was found."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.cell_checks import CellChecker
from erbench.cleaning.checks.checker import Checker, Findings
from erbench.cleaning.checks.compiler import Check, RuleSet
from erbench.cleaning.checks.cross_row_checks import Conclusion, Dependency, Outliers, Unchanged, Unique
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.wording.patterns import forbidden_characters, form_of
from erbench.cleaning.wording.phrases import Phrase, choices, must, series, shown, texts_of
from erbench.core.digests import to_arrow
from erbench.core.kernels import Counts, Flags
from erbench.tables.cells import from_polars

_KINDS = {"number": "a number", "integer": "a whole number", "boolean": "yes or no", "date": "a date that exists"}
_KINDS |= {"datetime": "a date with its time of day", "time": "a time of day"}
_DIRECTIVES = {"Y": "YYYY", "y": "YY", "m": "MM", "b": "MMM", "B": "MMMM", "d": "DD"}
_DIRECTIVES |= {"H": "hh", "I": "hh", "M": "mm", "S": "ss", "p": "AM"}
_NO_ROW = -1
_IF_IT_IS_RIGHT = "If the row is right as it is, empty its reason and upload it again"


class Wording:
    """What puts the faults of a rule set into words. `key` has the name and position of each column of the key.

    It works on whole arrays, and only on the faulty rows. It can be pickled for workers.
    """

    def __init__(self, rule_set: RuleSet, key: Mapping[str, int]) -> None:
        self._rule_set, self.key = rule_set, key
        self._sentences: dict[int, Any] = {}

    def problems(self, checker: Checker, rows: TypedBatch, findings: Findings) -> tuple[pa.LargeStringArray, Counts]:
        """Return the words for all the faults that `checker` found in a batch, check by check. There must be one.

        They have no full stop yet. For each comes the place of another row, whose number is to end the sentence, or -1.
        """
        texts, others, faulty = [], [], self._faulty_cells(findings)
        for number, faults in findings.faults.items():
            check, at = self._rule_set.checks[number], faults.rows
            cross_row, other = check.cross_row, np.full(len(at), _NO_ROW)
            cell_checker = self._rule_set.columns[check.columns[0]].cell_checker
            if isinstance(cross_row, Unique):
                phrase = _of_unique(check, rows, at)
                other = cross_row.first_places(checker.conclusions[number], rows.places[at])
            elif isinstance(cross_row, Outliers):
                usual = _range(*cross_row.usual_range(checker.conclusions[number]), cell_checker)
                phrase = [f"{_name(check)} is usually {usual}, but is ", *shown(_cells(check, rows, at), False)]
            elif isinstance(cross_row, Dependency):
                phrase, other = _of_dependency(check, cross_row, checker.conclusions[number], rows, at)
            elif isinstance(cross_row, Unchanged):
                phrase = [f"{_name(check)} is still ", *series(shown(rows.cells[n].take(at)) for n in check.columns)]
                phrase += [f", which stood out against the other rows of the first file. {_IF_IT_IS_RIGHT}"]
            elif check.check:
                from erbench.cleaning.wording.sql_rules import RuleSentences  # with DuckDB, so only for rules in SQL

                if number not in self._sentences:
                    self._sentences[number] = RuleSentences(check, self._rule_set, findings.operands)
                phrase = self._sentences[number].phrase(rows.cells, findings.operands, at)
            else:
                phrase = _of_cell(check, cell_checker, _cells(check, rows, at))
            problem = texts_of(phrase, len(at))
            for name, is_due in self._due_to_others(check, at, faulty):
                doubt = f"{name.strip()} must be corrected first, since the rule “{check.rule}” depends on it"
                problem = pc.if_else(is_due, pa.scalar(doubt, problem.type), problem)
                other = np.where(is_due, _NO_ROW, other)
            texts.append(problem)
            others.append(other)
        return pa.concat_arrays(texts), np.concatenate(others)

    def _faulty_cells(self, findings: Findings) -> dict[str, Flags]:
        """For each column, flag the cells that element checks reject. A repeated key is sound in itself."""
        faulty = defaultdict[str, Flags](lambda: np.zeros_like(findings.is_rejected))
        for number, faults in findings.faults.items():
            check = self._rule_set.checks[number]
            if check.level == "element" and check.rejects and check.rule != "unique":
                faulty[check.columns[0]][faults.rows] = True
        return faulty

    def _due_to_others(self, check: Check, at: Counts, faulty: dict[str, Flags]) -> Iterator[tuple[str, Flags]]:
        """Yield each column that a rule reads, with the failing rows in which it is faulty and the subject is not."""
        for name in dict.fromkeys(self._rule_set.columns_behind(check)) if check.level != "element" else ():
            if name in faulty and (is_due := faulty[name][at] & ~faulty[check.columns[0]][at]).any():
                yield name, is_due


def _name(check: Check) -> str:
    return " and ".join(name.strip() for name in check.columns)


def _subject(check: Check) -> str:
    return f"{_name(check)} {must(check.rejects)}"


def _cells(check: Check, rows: TypedBatch, at: Counts) -> pa.LargeStringArray:
    return rows.cells[check.columns[0]].take(at)


def _of_cell(check: Check, cell_checker: CellChecker, cells: pa.LargeStringArray) -> Phrase:
    subject, rule = _subject(check), cell_checker.rule
    if check.rule == "ambiguous":
        return [f"{subject} have one meaning, but ", *shown(cells), " can be read in two ways"]
    if check.rule == "length" and rule.length:
        least, most = rule.length
        span = least if least == most else f"at least {least}" if most >= 2**31 else f"{least} to {most}"
        wanted = f"{subject} have {span} {'character' if most == 1 else 'characters'}, but "
        return [wanted, *shown(cells), " has ", pc.utf8_length(pc.utf8_trim_whitespace(cells)).cast(cells.type)]
    if check.rule == "pattern" and rule.pattern:
        strays = forbidden_characters(rule.pattern, cells)
        return [f"{subject} be {form_of(rule.pattern)}, but is ", *shown(cells), strays]
    if check.rule == "allowed":
        is_quoted = cell_checker.kind in ("text", "boolean")
        listed = choices([[f"“{item}”" if is_quoted else item] for item in rule.allowed or ()])
        return [f"{subject} be ", *listed, ", but is ", *shown(cells, is_quoted)]
    return [f"{subject} {_wanted(check.rule, cell_checker)}, but is ", *shown(cells, check.rule not in ("min", "max"))]


def _wanted(check: str, cell_checker: CellChecker) -> str:
    rule, is_amount = cell_checker.rule, cell_checker.kind in ("number", "integer")
    match check:
        case "required":
            return "have a value"
        case "type" if rule.scheme:
            return f"be a valid {rule.scheme.title}"
        case "type":
            return f"be {_KINDS.get(cell_checker.kind, cell_checker.kind)}{_convention(cell_checker)}"
        case "format":
            return f"be written as {_layout(rule.format or '')}"
        case "min":
            return f"be {'at least' if is_amount else 'no earlier than'} {rule.min}"
        case "max":
            return f"be {'at most' if is_amount else 'no later than'} {rule.max}"
    return "be one of the values on record"


def _convention(cell_checker: CellChecker) -> str:
    """Return how the column is read, since a cell that is sound in another convention has the wrong type in this."""
    words = {",": " with a decimal comma", "dmy": ", with the day first", "mdy": ", with the month first"}
    return words.get(cell_checker.column_format.convention or "", "")


def _layout(format: str) -> str:
    return re.sub("%(.)", lambda match: _DIRECTIVES.get(match[1], match[0]), format)


def _range(least: float, most: float, cell_checker: CellChecker) -> str:
    """Return a range with three digits of its width, rounded inwards so that no outlier seems to lie in it."""
    written = cell_checker.column_format.written
    if not math.isfinite(most):
        return f"at least {least:.3g}"
    ends = []
    for end, rounding in ((least, ROUND_CEILING), (most, ROUND_FLOOR)):
        exponent = Decimal(min(abs(end), most - least) or end).adjusted() - 2
        units = Decimal(repr(end)).scaleb(-exponent).to_integral_value(rounding)
        ends.append(written(units.scaleb(exponent)))
    return f"from {ends[0]} to {ends[1]}"


def _of_unique(check: Check, rows: TypedBatch, at: Counts) -> Phrase:
    values = series(shown(rows.cells[name].take(at)) for name in check.columns)
    if len(check.columns) == 1:
        return [f"{_subject(check)} be unique, but ", *values, " is already in "]
    return [f"{_subject(check)} be unique together, but ", *values, " are already in "]


def _of_dependency(
    check: Check, dependency: Dependency, conclusion: Conclusion, rows: TypedBatch, at: Counts
) -> tuple[Phrase, Counts]:
    """Return the words that set a row against its table, or else against the commonest other value of its key."""
    known = dependency.concluded_for(rows, conclusion, at)
    is_top = known["top_form"].eq_missing(pl.Series(to_arrow(rows.keys([dependency.column])[at])))
    cell, times, place = (known[f"next_{n}"].zip_with(is_top, known[f"top_{n}"]) for n in ("cell", "times", "place"))
    subject, actual = _subject(check), shown(rows.cells[dependency.column].take(at))
    key = series([f"{part.strip()} ", *shown(rows.cells[part].take(at))] for part in dependency.key)
    counts = [from_polars(count.cast(pl.String)) for count in (times, known["total"])]
    by_rows = [f"{subject} be the same in all rows with ", *key, ", but is ", *actual, " here and "]
    by_rows += [*shown(from_polars(cell)), " in ", counts[0], " of the ", counts[1], ", first in "]
    by_table = [f"{subject} be ", *shown(from_polars(known["cell"]))]
    by_table += [", which is on record for ", *key, ", but is ", *actual]
    is_by_table = known["is_by_table"].fill_null(False).to_numpy()
    texts = pc.if_else(is_by_table, texts_of(by_table, len(at)), texts_of(by_rows, len(at)))
    return [texts], np.where(is_by_table, _NO_ROW, place.fill_null(_NO_ROW).to_numpy())
