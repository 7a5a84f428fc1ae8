"""A column of text, as every command sees it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.deferred_imports import pl
from erbench.core.digests import Digests, is_missing
from erbench.core.kernels import Flags, Indices
from erbench.tables.cells import from_polars, trim
from erbench.values.characters import visible_cells
from erbench.values.lists import Lists, first_in_each_row, read_lists
from erbench.values.missing import Marked, Markers
from erbench.values.normal_forms import Form, digest_column


class Items(NamedTuple):
    """The items of a column's cells, in order and with the missing ones. A cell that is no list is its own one item."""

    rows: Indices
    """For each item, the row of its cell."""
    column: TextColumn
    is_list: Flags
    """For each row, whether its cell is a list."""


class TextColumn:
    """Cells, with the markers that say which of them are missing. Each normal form is worked out once.

    A cell may be a list, which is missing when all its items are. Cells that `are_items` of lists are no lists.

    >>> column = TextColumn(pl.Series([" Eva ", "N/A", "EVA", '["N/A", null]']), Markers())
    >>> column.texts().to_pylist(), column.markers_seen()
    (['Eva', None, 'EVA', None], Counter({'N/A': 2}))
    """

    def __init__(self, cells: pa.LargeStringArray | pl.Series, markers: Markers, are_items: bool = False) -> None:
        self.cells = cells if isinstance(cells, pa.Array) else from_polars(cells)
        self._markers, self._are_items = markers, are_items
        self._digests: dict[Form, Digests] = {}
        self._found: tuple[Digests, Marked, tuple[Lists, TextColumn] | None] | None = None

    @property
    def has_lists(self) -> bool:
        """Whether any cell is a list. Finding out costs next to nothing beside the digests."""
        return self._plain()[2] is not None

    def digests(self, form: Form = Form.PLAIN) -> Digests:
        """The digest of each cell's normal form, with zeros for a missing cell.

        A list has the sum of its distinct items' digests. So their order does not count, and `["a"]` equals `a`.
        """
        if form not in self._digests:
            plain, marked, listed = self._plain()
            digests = plain if form is Form.PLAIN else digest_column(self.cells, form)
            digests[marked.rows] = 0
            if listed:
                rows, of_items = np.repeat(listed[0].rows, listed[0].sizes), listed[1].digests(form)
                kept = first_in_each_row(rows, of_items)
                digests[listed[0].rows] = 0
                np.add.at(digests, rows[kept], of_items[kept])
            self._digests[form] = digests
        return self._digests[form]

    def is_missing(self) -> Flags:
        """Which cells are empty, hold a marker, or are lists of nothing else."""
        return is_missing(self.digests())

    def texts(self) -> pa.LargeStringArray:
        """The trimmed cells without their invisible characters, with nulls for missing ones. A list stays one text."""
        return pc.if_else(self.is_missing(), None, trim(visible_cells(self.cells)))

    def items(self) -> Items:
        """Return the items of all cells as a column of their own, with the row of each."""
        rows, is_list = np.arange(len(self.cells), dtype=np.int32), np.zeros(len(self.cells), np.bool_)
        if not (listed := self._plain()[2]):
            return Items(rows, self, is_list)
        lists, sizes = listed[0], np.ones(len(rows), np.int64)
        is_list[lists.rows], sizes[lists.rows] = True, lists.sizes
        rows = np.repeat(rows, sizes)
        cells = pc.replace_with_mask(self.cells.take(pa.array(rows, mask=is_list[rows])), is_list[rows], lists.items)
        return Items(rows, TextColumn(cells, self._markers, are_items=True), is_list)

    def markers_seen(self) -> Counter[str]:
        """How often each marker stands in the column, as a cell or in a list."""
        _, marked, listed = self._plain()
        return marked.counts + listed[1].markers_seen() if listed else marked.counts

    def _plain(self) -> tuple[Digests, Marked, tuple[Lists, TextColumn] | None]:
        if not self._found:
            (digests, marked), listed = self._markers.digest(self.cells), None
            if len(marked.bracketed) and not self._are_items:
                lists = read_lists(self.cells, marked.bracketed)
                listed = (lists, TextColumn(lists.items, self._markers, are_items=True)) if len(lists.rows) else None
            self._found = digests, marked, listed
        return self._found
