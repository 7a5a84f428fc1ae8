"""Replication as in Molnár §7: permuted copies, in which every value that is not missing is tagged or shifted.

Within a copy, two values are equal exactly when the originals were. Across copies, none are. So k copies hold
exactly k times the entities.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erbench.core.digests import is_missing
from erbench.core.threads import spans
from erbench.errors import InputError
from erbench.features import Batch
from erbench.generators.rng import Numbers, permuted
from erbench.generators.shifting import Shift
from erbench.generators.treatments import Treatment, Treatments
from erbench.tables.cells import as_text, trim
from erbench.tables.table import BATCH_ROWS
from erbench.values.folding import WHOLE_FLOAT, plain_texts
from erbench.values.lists import write_lists
from erbench.values.normal_forms import Form
from erbench.values.text_column import TextColumn

_KEPT_IN_MEMORY = 500_000
_NO_TAG, _LETTER_TAG, _DIGIT_TAG, _TAG_ON_ITEMS = range(4)


class RowSource(Protocol):
    """A table, any rows of which can be made on demand."""

    size: int

    def rows(self, numbers: Numbers) -> pa.Table:
        """The rows at these positions, counted from 0, in the order given."""


class Replicas:
    """`copies` copies of some records, shuffled together.

    A tag is `~` and the copy's number at a fixed width. On a value with no digit it is written in letters, so that
    the value still has nothing for a `digits` condition. Each item of a list gets its own.
    """

    def __init__(self, original: RowSource, copies: int, seed: int, treatments: Treatments) -> None:
        self.size = original.size * copies
        self._original, self._copies, self._seed = original, copies, seed
        self._markers, self._treatments, self._id_column = (
            treatments.rules.markers,
            treatments.of_columns,
            treatments.rules.id,
        )
        self._tagged_digits = {name for name in treatments.read_as_digits if self._treatments[name] is Treatment.TAG}
        rows = (np.arange(span.start, span.stop) for span in spans(original.size, BATCH_ROWS))
        self._shift = Shift(treatments, map(self._shiftable, rows), copies)
        numbers = [f"~{copy:0{len(str(copies - 1))}}" for copy in range(copies)]
        letters = [tag.translate(str.maketrans("0123456789", "abcdefghij")) for tag in numbers]
        self._tags = pa.array([*[""] * copies, *letters, *numbers, *[""] * copies], pa.large_string())
        self._fetch: Callable[[Numbers], pa.Table] = self._prepared
        if original.size <= _KEPT_IN_MEMORY:
            self._fetch = self._prepared(np.arange(original.size)).take

    def rows(self, numbers: Numbers) -> pa.Table:
        """The rows at these positions of the shuffled copies, each tagged or shifted for its own copy."""
        row, copy = np.divmod(permuted(numbers, self.size, self._seed, "replicas"), self._copies)
        prepared, columns = self._fetch(row), {}
        for name in prepared.column_names:
            texts, kinds = prepared[name].flatten()
            treatment = self._treatments.get(name, Treatment.TAG)
            if treatment is Treatment.TAG:
                texts = self._tagged(texts.combine_chunks(), kinds.to_numpy(), copy)
            elif treatment is Treatment.SHIFT:
                texts = pc.if_else(pc.equal(kinds, _NO_TAG), texts, self._shift(texts.combine_chunks(), copy))
            columns[name] = texts
        return pa.table(columns)

    def _tagged(self, texts: pa.LargeStringArray, kinds: NDArray[np.int8], copy: Numbers) -> pa.LargeStringArray:
        tags = self._tags.take(kinds.astype(np.int64) * self._copies + copy)
        texts = pc.binary_join_element_wise(texts, tags, pa.scalar("", pa.large_string()))
        if (is_list := kinds == _TAG_ON_ITEMS).any():
            rows, items, _ = TextColumn(texts.filter(is_list), self._markers).items()
            tagged = self._tagged(trim(items.cells), _kinds_of_tags(items), copy[is_list][rows])
            texts = pc.replace_with_mask(texts, is_list, write_lists(np.bincount(rows), tagged))
        return texts

    def _prepared(self, numbers: Numbers) -> pa.Table:
        """For each cell, the text to tag and the kind of tag."""
        batch, columns = self._batch(numbers), {}
        for name, texts in zip(batch.cells.column_names, batch.cells.columns, strict=True):
            kinds = np.full(len(texts), _DIGIT_TAG, np.int8)
            if name in self._tagged_digits:
                _refuse_whole_floats(name, batch.column(name).items().column)
            if name != self._id_column:
                kinds, texts = _kinds_of_tags(batch.column(name)), trim(texts)  # or a last space would move inside
                kinds[batch.column(name).items().is_list & (kinds != _NO_TAG)] = _TAG_ON_ITEMS
            columns[name] = pa.StructArray.from_arrays([texts, pa.array(kinds)], ["text", "kind"])
        return pa.table(columns)

    def _shiftable(self, numbers: Numbers) -> Batch:
        batch = self._batch(numbers)
        for name in batch.cells.column_names:
            if self._treatments.get(name) is Treatment.SHIFT and batch.has_lists([name]):
                raise InputError(f"The column {name!r} holds lists, which cannot be shifted. Use one replica.")
        return batch

    def _batch(self, numbers: Numbers) -> Batch:
        table = self._original.rows(numbers)
        cells = pa.record_batch({name: as_text(table[name].combine_chunks()) for name in table.column_names})
        return Batch(cells, "", self._markers)


def _refuse_whole_floats(name: str, items: TextColumn) -> None:
    texts = plain_texts(pl.Series(items.texts()))
    if len(found := texts.filter(texts.str.contains(WHOLE_FLOAT))):
        raise InputError(
            f"The column {name!r} holds {found[0]!r}, whose last zero `digits` would count after a tag. "
            "Write it as a whole number, or use one replica."
        )


def _kinds_of_tags(column: TextColumn) -> NDArray[np.int8]:
    kinds = np.where(is_missing(column.digests(Form.DIGITS)), _LETTER_TAG, _DIGIT_TAG)
    return np.where(column.is_missing(), _NO_TAG, kinds).astype(np.int8)
