"""A batch of the checked file. A column is judged and typed once, however many rules read it."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.cell_checks import CellChecker
from erbench.cleaning.checks.column_checks import ColumnChecker, ColumnVerdicts
from erbench.cleaning.expressions import ZONED_TIMES
from erbench.cleaning.rationals import LONG_NUMBERS
from erbench.core.digests import Digests, digest_pairs
from erbench.core.kernels import Counts, Flags
from erbench.tables.cells import as_text
from erbench.values.normal_forms import Form, digest_column


class TypedBatch:
    """Some rows' raw cells, with their verdicts, typed values and digests, each computed on first use.

    `places` identify the rows: they rise through the whole input, and are the same on every reading.
    """

    def __init__(
        self, cells: Mapping[str, pa.LargeStringArray], places: Counts, columns: Mapping[str, ColumnChecker]
    ) -> None:
        self.cells, self.places, self._columns = cells, places, columns
        self._judged: dict[str, ColumnVerdicts] = {}
        self._values: dict[str, pa.Array] = {}
        self._digests: dict[tuple[str, Form], Digests] = {}

    def __len__(self) -> int:
        return len(self.places)

    def cell_checker(self, name: str) -> CellChecker:
        """Return what reads and judges one cell of this column."""
        return self._columns[name].cell_checker

    def judged(self, name: str) -> ColumnVerdicts:
        """Return the verdicts of the element-level checks on this column."""
        if name not in self._judged:
            self._judged[name] = self._columns[name].judged(self.cells[name])
        return self._judged[name]

    def judge_row_by_row(self) -> None:
        """Judge all cells now, by the paper's algorithm (§4.2): for each row, for each element, each check."""
        names = [name for name in self._columns if name in self.cells]
        judges = [self._columns[name].cell_checker.judge_and_vet_suggestions for name in names]
        rows = zip(*(self.cells[name].to_pylist() for name in names), strict=True)
        verdicts = [[judge(cell) for judge, cell in zip(judges, row, strict=True)] for row in rows]
        for name, of_column in zip(names, zip(*verdicts, strict=True), strict=True):
            self._judged[name] = self._columns[name].from_verdicts(list(of_column))

    def values(self, name: str) -> pa.Array:
        """Return a column's typed values, with null for a cell that is missing or unreadable.

        A number is its nearest float, and a datetime is in UTC.
        """
        if name not in self._values:
            self._values[name] = self.judged(name).values()
        return self._values[name]

    def exact_values(self, name: str) -> pa.Array:
        """Return a column as rules take it: its `values`, or `LONG_NUMBERS` or `ZONED_TIMES` where those lose some."""
        values, in_full = self.values(name), self.judged(name).in_full
        if in_full is None:
            return values
        if pa.types.is_floating(values.type):
            return pa.StructArray.from_arrays([values, in_full], fields=list(LONG_NUMBERS), mask=values.is_null())
        both = [values, pc.coalesce(in_full, values)]
        return pa.StructArray.from_arrays(both, fields=list(ZONED_TIMES), mask=values.is_null())

    def missing_in(self, names: Sequence[str]) -> Flags:
        """Flag the rows that have no readable value in at least one of these columns."""
        lacks = np.zeros(len(self), np.bool_)
        for name in names:
            if self.judged(name).missing + self.judged(name).unreadable:
                lacks |= self.values(name).is_null().to_numpy(zero_copy_only=False)
        return lacks

    def keys(self, names: Sequence[str], form: Form = Form.EXACT) -> Digests:
        """Return one digest for each row's typed values in these columns, so 7.0 is 7 in a column of numbers.

        The digest is missing where any of the values is.
        """
        return reduce(digest_pairs, (self._digest(name, form) for name in names))

    def _digest(self, name: str, form: Form) -> Digests:
        if (name, form) not in self._digests:
            coded, digits = self.judged(name).coded, self.judged(name).in_full
            if digits is not None and digits.type == pa.large_string():
                texts = pc.coalesce(digits, as_text(pc.if_else(digits.is_null(), self.values(name), None)))
                self._digests[name, form] = digest_column(texts, form)
            elif coded and not pa.types.is_floating(coded[0].type):
                self._digests[name, form] = digest_column(_as_keys(coded[0]), form).take(coded[1], axis=0)
            else:
                self._digests[name, form] = digest_column(_as_keys(self.values(name)), form)
        return self._digests[name, form]


def _as_keys(values: pa.Array) -> pa.LargeStringArray:
    """Texts that are equal just where the values are. Times go as their counts of microseconds, which is quicker."""
    is_time = pa.types.is_timestamp(values.type) or pa.types.is_time(values.type)
    return as_text(values.cast(pa.int64()) if is_time else values)
