"""The work on one part of the input, which is what an engine spreads over cores or workers."""

import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.checker import Checker, Findings
from erbench.cleaning.checks.column_checks import Faults
from erbench.cleaning.checks.compiler import LEVELS, Check
from erbench.cleaning.checks.cross_row_checks import Tally
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.wording.problems import Wording
from erbench.core.kernels import Counts, Flags, text_buffers
from erbench.tables import Table
from erbench.tables.table import blank_rows

PART_BITS, ROW_BITS = 18, 30
OUTCOMES = ("rejected", "warning", "fixed")
"""What becomes of an anomaly: it rejects its row, it only warns, or a fix has done away with it."""
_REJECTED, _WARNING, _FIXED = range(len(OUTCOMES))
_TEXT = pa.large_string()
_FIXES = pa.schema(
    {"row": pa.int64(), "check": pa.int32(), "value": _TEXT, "suggestion": _TEXT, "place": pa.int64(), "key": _TEXT}
)
_ANOMALIES = pa.schema([*_FIXES, ("problem", _TEXT), ("other", pa.int64()), ("outcome", pa.int8())])


class InputPart(NamedTuple):
    """The unit of an engine's work: part `number` of the table in the input's file number `file`."""

    table: Table
    file: int
    number: int

    @property
    def first_place(self) -> int:
        """The place of the part's first row. A place is a number that orders all the rows of an input.

        It has 15 bits for the row's file, 18 for its part and 30 for the rows before it there.
        """
        return (self.file << PART_BITS | self.number) << ROW_BITS


class CheckedBatch(NamedTuple):
    """The result of checking one batch, ready to be written.

    `clean` and `rejected` are lines of CSV. `anomalies` and `fixes` count the batch's rows from 0, without the empty
    ones, and have each row's `place` and `key`. An anomaly also has the `problem` and `other` row of `Wording`, and its
    position in `OUTCOMES`. `place` orders the batches, and `counts` is that of `Findings`.
    """

    place: int
    rows: int
    empty_rows: int
    rejected_rows: int
    clean: bytes | pa.Buffer
    rejected: bytes | pa.Buffer
    anomalies: pa.Table
    fixes: pa.Table
    counts: Counts


def tally_part(checker: Checker, buckets: int, part: InputPart) -> tuple[list[tuple[int, Tally]], int]:
    """Read one part, and return the pending checks' tallies of its batches, each with its check's number.

    The number of the part's rows comes second, with the empty ones.
    """
    positions = checker.rule_set.positions
    names = sorted(checker.columns_to_tally(), key=positions.__getitem__)
    tallies, first = list[tuple[int, Tally]](), part.first_place
    for arrays in part.table.read(part.number, [positions[name] for name in names]):
        if len(places := np.arange(first, first := first + len(arrays[0]))):
            tallies += checker.tallies(checker.rows(dict(zip(names, arrays, strict=True)), places), buckets)
    return tallies, first - part.first_place


def check_part(checker: Checker, wording: Wording, part: InputPart) -> list[CheckedBatch]:
    """Read one part, and return the result for each of its batches, with fixes applied if the checker has a fixer."""
    results, first = [], part.first_place
    for arrays, lines in part.table.read_with_lines(part.number):
        if len(places := np.arange(first, first := first + len(arrays[0]))):
            results.append(_checked(checker, wording, arrays, lines, places))
    return results


def _checked(
    checker: Checker,
    wording: Wording,
    arrays: list[pa.LargeStringArray],
    lines: pa.LargeStringArray | None,
    places: Counts,
) -> CheckedBatch:
    checks, first = checker.rule_set.checks, int(places[0])
    if len(empty := np.flatnonzero(blank_rows(arrays[: len(checker.rule_set.header)]))):
        kept = np.delete(np.arange(len(places)), empty)
        arrays, places, lines = [cells.take(kept) for cells in arrays], places[kept], None
    if not len(places):
        counts = np.zeros((len(checks), 2), np.int64)
        return CheckedBatch(first, 0, len(empty), 0, b"", b"", _ANOMALIES.empty_table(), _FIXES.empty_table(), counts)

    positions, width = checker.rule_set.positions, len(checker.rule_set.header)
    rows = checker.rows({name: arrays[position] for name, position in positions.items()}, places)
    findings = (checker.fixer or checker).findings(rows)
    keys, is_rejected = [arrays[position] for position in wording.key.values()], findings.is_rejected
    anomalies, fixes = _anomalies(checker.fixer or checker, wording, rows, findings, keys), _FIXES.empty_table()
    if checker.fixer:
        fixed, applied = checker.fixed(rows, findings)
        at, suspects = checker.suspects(fixed, findings)
        last = checker.findings(suspects)
        left = _anomalies(checker, wording, suspects, last, [cells.take(at) for cells in keys])
        fixes, is_rejected[at] = _in_order(_listed(applied, rows, checks, keys)), last.is_rejected
        anomalies = _with_outcomes(checker, anomalies, left.set_column(0, "row", [at[left["row"].to_numpy()]]), fixes)
        for name, position in positions.items():
            arrays[position] = fixed.cells[name]
    lines = None if len(fixes) or width < len(arrays) else lines
    clean, rejected = (_as_csv(arrays[:width], lines, chosen) for chosen in (~is_rejected, is_rejected))
    return CheckedBatch(
        first, len(places), len(empty), int(is_rejected.sum()), clean, rejected, anomalies, fixes, findings.counts
    )


def _listed(
    faults: Iterable[tuple[int, Faults]], rows: TypedBatch, checks: Sequence[Check], keys: list[pa.LargeStringArray]
) -> pa.Table:
    """Return the faults of these checks as one table, check by check."""
    numbers, places, values, suggestions = [], [], [], []
    for number, faulty in faults:
        numbers.append(np.full(len(faulty.rows), number, np.int32))
        places.append(faulty.rows)
        values.append(_joined([rows.cells[name] for name in checks[number].columns], faulty.rows))
        suggestions.append(pa.nulls(len(faulty.rows), _TEXT) if faulty.suggestions is None else faulty.suggestions)
    if not numbers:
        return _FIXES.empty_table()
    at = np.concatenate(places)
    texts = map(pa.concat_arrays, (values, suggestions))
    return pa.table([at, np.concatenate(numbers), *texts, rows.places[at], _joined(keys, at)], schema=_FIXES)


def _joined(columns: list[pa.LargeStringArray], at: Counts) -> pa.LargeStringArray:
    first, *rest = (cells.take(at) for cells in columns)
    if not rest:
        return first
    return pc.binary_join_element_wise(first, *rest, pa.scalar(", ", _TEXT), null_handling="replace")


def _in_order(listed: pa.Table) -> pa.Table:
    return listed.take(np.lexsort((listed["check"].to_numpy(), listed["row"].to_numpy())))


def _anomalies(
    checker: Checker, wording: Wording, rows: TypedBatch, findings: Findings, keys: list[pa.LargeStringArray]
) -> pa.Table:
    if not findings.faults:
        return _ANOMALIES.empty_table()
    checks = checker.rule_set.checks
    listed = _listed(findings.faults.items(), rows, checks, keys)
    outcomes = np.array([_REJECTED if check.rejects else _WARNING for check in checks], np.int8)
    more = *wording.problems(checker, rows, findings), outcomes[listed["check"].to_numpy()]
    return _in_order(pa.table([*listed.columns, *more], schema=_ANOMALIES))


def _with_outcomes(checker: Checker, before: pa.Table, after: pa.Table, fixes: pa.Table) -> pa.Table:
    """Join the anomalies from before and after the fixes. One that is in both has its first value and its last words.

    A fix may bring a fault to light, as when a date that could not be read turns out to be too early.
    """
    levels = np.array([LEVELS.index(check.level) for check in checker.rule_set.checks])
    old, new, mended = (
        table["row"].to_numpy() * len(levels) + table["check"].to_numpy() for table in (before, after, fixes)
    )
    is_gone = ~np.isin(old, new)
    if checker.is_staged:  # a row that a lower level now rejects was not checked again at this one
        rejecting = new[after["outcome"].to_numpy() == _REJECTED]
        lowest = np.full(int(np.concatenate([old, new]).max(initial=0)) // len(levels) + 1, len(LEVELS))
        np.minimum.at(lowest, rejecting // len(levels), levels[rejecting % len(levels)])
        is_gone &= (levels[old % len(levels)] <= lowest[old // len(levels)]) | np.isin(old, mended)
    outcomes = np.where(is_gone, np.int8(_FIXED), before["outcome"].to_numpy())
    both = pa.concat_tables([before.drop_columns("outcome").append_column("outcome", pa.array(outcomes)), after])
    ids = np.concatenate([old, new])
    firsts, lasts = np.unique(ids, return_index=True)[1], len(ids) - 1 - np.unique(ids[::-1], return_index=True)[1]
    columns = [both[name].take(firsts if name in _FIXES.names else lasts) for name in _ANOMALIES.names]
    return pa.table(columns, schema=_ANOMALIES)


def _as_csv(arrays: list[pa.LargeStringArray], lines: pa.LargeStringArray | None, chosen: Flags) -> bytes | pa.Buffer:
    if lines is not None:
        offsets, data = text_buffers(lines.filter(chosen))
        return pa.py_buffer(data[offsets[0] : offsets[-1]])
    file, frame = io.BytesIO(), pl.DataFrame({str(number): cells for number, cells in enumerate(arrays)})
    frame.filter(chosen).select(pl.all().replace("", None)).write_csv(file, include_header=False)
    return file.getvalue()
