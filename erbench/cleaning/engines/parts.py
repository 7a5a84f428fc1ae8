"""The work on one part of the input, which is what an engine spreads over cores or workers."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.checks.column_checks import Faults
from erbench.cleaning.checks.compiler import Check
from erbench.cleaning.checks.cross_row_checks import Tally
from erbench.core.kernels import Counts, Flags, text_buffers
from erbench.tables import Table
from erbench.tables.cells import is_blank
from erbench.tables.text_columns import position_in

_FAULT_SCHEMA = pa.schema(
    {"row": pa.int64(), "check": pa.int32(), "value": pa.large_string(), "suggestion": pa.large_string()}
)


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
        return (self.file << 18 | self.number) << 30


class CheckedBatch(NamedTuple):
    """The result of checking one batch, ready to be written.

    `clean` and `rejected` are lines of CSV. `anomalies` and `fixes` count the batch's rows from 0, without the empty
    ones. `place` orders the batches, and `counts` is that of `Findings`.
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


def tally_part(checker: Checker, buckets: int, part: InputPart) -> list[tuple[int, Tally]]:
    """Read one part, and return the pending checks' tallies of each of its batches, with the checks' numbers."""
    names = sorted(checker.columns_to_tally(), key=lambda name: position_in(part.table, name))
    found, first = list[tuple[int, Tally]](), part.first_place
    for arrays in part.table.read(part.number, [position_in(part.table, name) for name in names]):
        if len(places := np.arange(first, first := first + len(arrays[0]))):
            found += checker.tallies(checker.rows(dict(zip(names, arrays, strict=True)), places), buckets)
    return found


def check_part(checker: Checker, part: InputPart) -> list[CheckedBatch]:
    """Read one part, and return the result for each of its batches, with fixes applied if the checker has a fixer."""
    found, first = [], part.first_place
    for arrays, lines in part.table.read_with_lines(part.number):
        if len(places := np.arange(first, first := first + len(arrays[0]))):
            found.append(_checked(checker, part, arrays, lines, places))
    return found


def _checked(
    checker: Checker,
    part: InputPart,
    arrays: list[pa.LargeStringArray],
    lines: pa.LargeStringArray | None,
    places: Counts,
) -> CheckedBatch:
    checks, first = checker.rule_set.checks, int(places[0])
    empty = np.flatnonzero(is_blank(arrays[0]))
    for cells in arrays[1:]:
        empty = empty[is_blank(cells.take(empty))] if len(empty) else empty
    if len(empty):
        kept = np.delete(np.arange(len(places)), empty)
        arrays, places, lines = [cells.take(kept) for cells in arrays], places[kept], None
    if not len(places):
        return CheckedBatch(
            first,
            0,
            len(empty),
            0,
            b"",
            b"",
            _FAULT_SCHEMA.empty_table(),
            _FAULT_SCHEMA.empty_table(),
            np.zeros((len(checks), 2), np.int64),
        )

    positions = {name: position_in(part.table, name) for name in checker.rule_set.columns}
    rows = checker.rows({name: arrays[position] for name, position in positions.items()}, places)
    found = last = (checker.fixer or checker).findings(rows)
    anomalies, fixes = _listed(found.faults, rows.cells, checks), _FAULT_SCHEMA.empty_table()
    if checker.fixer:
        fixed, applied = checker.fixed(rows, found)
        fixes, last = _listed(applied, rows.cells, checks), checker.findings(fixed)
        # A fix may bring a fault to light, as when a date that could not be read turns out to be too early.
        both = pl.DataFrame(pa.concat_tables([anomalies, _listed(last.faults, fixed.cells, checks)]))
        anomalies = both.unique(["row", "check"], keep="first").sort("row", "check").to_arrow().cast(_FAULT_SCHEMA)
        for name, position in positions.items():
            arrays[position] = fixed.cells[name]
    lines = None if len(fixes) else lines
    clean, rejected = (_as_csv(arrays, lines, chosen) for chosen in (~last.is_rejected, last.is_rejected))
    return CheckedBatch(
        first, len(places), len(empty), int(last.is_rejected.sum()), clean, rejected, anomalies, fixes, found.counts
    )


def _listed(
    faults: Mapping[int, Faults], cells: Mapping[str, pa.LargeStringArray], checks: Sequence[Check]
) -> pa.Table:
    if not faults:
        return _FAULT_SCHEMA.empty_table()
    values, suggestions, comma = [], [], pa.scalar(", ", pa.large_string())
    for number, (rows, suggested, _) in faults.items():
        parts = [cells[name].take(rows) for name in checks[number].columns]
        values.append(parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, comma))
        suggestions.append(pa.nulls(len(rows), pa.large_string()) if suggested is None else suggested)
    rows = np.concatenate([own.rows for own in faults.values()])
    numbers = np.repeat(np.array(list(faults), np.int32), [len(own.rows) for own in faults.values()])
    listed = pa.table([rows, numbers, pa.concat_arrays(values), pa.concat_arrays(suggestions)], schema=_FAULT_SCHEMA)
    return listed.take(np.argsort(rows, kind="stable"))


def _as_csv(arrays: list[pa.LargeStringArray], lines: pa.LargeStringArray | None, chosen: Flags) -> bytes | pa.Buffer:
    if lines is not None:
        offsets, data = text_buffers(lines.filter(chosen))
        return pa.py_buffer(data[offsets[0] : offsets[-1]])
    file, frame = io.BytesIO(), pl.DataFrame({str(number): cells for number, cells in enumerate(arrays)})
    frame.filter(chosen).select(pl.all().replace("", None)).write_csv(file, include_header=False)
    return file.getvalue()
