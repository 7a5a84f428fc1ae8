"""Replication as in Molnár §7: permuted copies, in which every value that is not missing is tagged or shifted.

Within a copy, two values are equal exactly when the originals were. Across copies, none are. So k copies hold
exactly k times the entities.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erbench.core.deferred_imports import pl
from erbench.core.digests import HIGH_BITS, is_missing, word_at
from erbench.core.kernels import Bytes, Flags, Offsets, allocate, kernel, store_word, text_buffers
from erbench.core.threads import on_all_cores, spans
from erbench.entities.naming import take_texts
from erbench.errors import InputError
from erbench.features import Batch
from erbench.generators.rng import Numbers, permuted
from erbench.generators.sampling import RowsInMemory, RowSource
from erbench.generators.shifting import Shift
from erbench.generators.treatments import Treatment, Treatments
from erbench.tables.cells import as_text, trim
from erbench.tables.table import BATCH_ROWS
from erbench.values.folding import WHOLE_FLOAT, plain_texts
from erbench.values.lists import write_lists
from erbench.values.normal_forms import Form, digest_column
from erbench.values.text_column import TextColumn

Kinds = NDArray[np.int8]

_KEPT_IN_MEMORY = 500_000
_NO_TAG, _LETTER_TAG, _DIGIT_TAG, _TAG_ON_ITEMS = range(4)
_EACH_BYTE = np.uint64(0x0101010101010101)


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
        self._width, self._tags = len(numbers[0]), np.array([letters, numbers], "S8").view(np.uint64)
        self._kept = None
        if isinstance(original, RowsInMemory) or original.size <= _KEPT_IN_MEMORY:
            table = original.rows(np.arange(original.size))
            names = table.column_names
            texts, kinds = zip(*on_all_cores(lambda name: self._prepared(name, table[name]), names), strict=True)
            self._kept = names, texts, np.stack(kinds, axis=1)  # by row, so that one fetch gets a row's kinds

    def rows(self, numbers: Numbers) -> pa.Table:
        """The rows at these positions of the shuffled copies, each tagged or shifted for its own copy."""
        row, copy = np.divmod(permuted(numbers, self.size, self._seed, "replicas"), self._copies)
        columns = {}
        for name, texts, kinds in self._fetched(row):
            treatment = self._treatments.get(name, Treatment.TAG)
            if treatment is Treatment.TAG:
                texts = self._tagged(texts, kinds, copy)
            elif treatment is Treatment.SHIFT:
                texts = pc.if_else(kinds == _NO_TAG, texts, self._shift(texts, copy))
            columns[name] = texts
        return pa.table(columns)

    def _fetched(self, rows: Numbers) -> Iterator[tuple[str, pa.LargeStringArray, Kinds]]:
        if self._kept is None:
            table = self._original.rows(rows)
            return ((name, *self._prepared(name, table[name])) for name in table.column_names)
        names, texts, kinds = self._kept
        taken = map(partial(take_texts, rows=rows.astype(np.int32)), texts)
        return zip(names, taken, kinds.take(rows, axis=0).T.copy(), strict=True)

    def _tagged(self, texts: pa.LargeStringArray, kinds: Kinds, copy: Numbers) -> pa.LargeStringArray:
        offsets, data = text_buffers(texts)
        ends = allocate(len(offsets), np.int64)
        tagged = allocate(int(offsets[-1] - offsets[0]) + self._width * len(texts) + 8, np.uint8)
        _append_tags(offsets, data, kinds, copy, self._tags, self._width, ends, tagged)
        validity = pc.invert(texts.is_null()).buffers()[1] if texts.null_count else None
        texts = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(tagged), validity)
        if (is_list := kinds == _TAG_ON_ITEMS).any():
            rows, items, _ = TextColumn(texts.filter(is_list), self._markers).items()
            tagged_items = self._tagged(trim(items.cells), _kinds_of_tags(items)[0], copy[is_list][rows])
            texts = pc.replace_with_mask(texts, is_list, write_lists(np.bincount(rows), tagged_items))
        return texts

    def _prepared(self, name: str, cells: pa.ChunkedArray) -> tuple[pa.LargeStringArray, Kinds]:
        """For each cell of a column, the text to tag and the kind of tag."""
        texts = as_text(cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks())
        kinds = np.full(len(texts), _DIGIT_TAG, np.int8)
        if name == self._id_column:
            return texts, kinds
        is_padded = False
        for span in spans(len(texts), BATCH_ROWS):
            column = TextColumn(texts[span], self._markers)
            if name in self._tagged_digits:
                _refuse_whole_floats(name, column.items().column)
            kinds[span], has_padding = _kinds_of_tags(column)
            is_padded |= has_padding
            if column.has_lists:
                kinds[span][column.items().is_list & (kinds[span] != _NO_TAG)] = _TAG_ON_ITEMS
        return trim(texts) if is_padded else texts, kinds  # or a last space would move inside

    def _shiftable(self, numbers: Numbers) -> Batch:
        table = self._original.rows(numbers)
        cells = pa.record_batch({name: as_text(table[name].combine_chunks()) for name in table.column_names})
        batch = Batch(cells, "", self._markers)
        for name in table.column_names:
            if self._treatments.get(name) is Treatment.SHIFT and batch.has_lists([name]):
                raise InputError(f"The column {name!r} holds lists, which cannot be shifted. Use one replica.")
        return batch


def _refuse_whole_floats(name: str, items: TextColumn) -> None:
    texts = plain_texts(pl.Series(items.texts()))
    if len(floats := texts.filter(texts.str.contains(WHOLE_FLOAT))):
        raise InputError(
            f"The column {name!r} holds {floats[0]!r}, whose last zero `digits` would count after a tag. "
            "Write it as a whole number, or use one replica."
        )


def _kinds_of_tags(column: TextColumn) -> tuple[Kinds, bool]:
    """The kind of tag for each cell, and whether any cell has white space around it."""
    has_digit, is_unusual = np.empty((2, len(column.cells)), np.bool_)
    _survey(*text_buffers(column.cells), has_digit, is_unusual)
    unusual = column.cells.take(rows := np.flatnonzero(is_unusual))
    has_digit[rows] = ~is_missing(digest_column(unusual, Form.DIGITS))
    return ~column.is_missing() * (np.int8(_LETTER_TAG) + has_digit), not trim(unusual).equals(unusual)


@kernel
def _survey(offsets: Offsets, data: Bytes, has_digit: Flags, is_unusual: Flags) -> None:
    """Look for the digits of ASCII, eight bytes at a time. A text is unusual if it is not ASCII, or may be padded."""
    for row in range(len(has_digit)):
        start, end = offsets[row], offsets[row + 1]
        digits, bits = np.uint64(0), np.uint64(0)
        for position in range(start, end, 8):
            word = word_at(data, position, end)
            bits |= word
            digits |= ~((word ^ _EACH_BYTE * np.uint64(ord("0"))) + _EACH_BYTE * np.uint64(128 - 10))
        has_digit[row] = digits & HIGH_BITS != 0
        is_unusual[row] = bits & HIGH_BITS != 0 or (start < end and min(data[start], data[end - 1]) <= ord(" "))


@kernel
def _append_tags(
    offsets: Offsets,
    data: Bytes,
    kinds: Kinds,
    copy: Numbers,
    tags: NDArray[np.uint64],
    width: int,
    ends: Offsets,
    out: Bytes,
) -> None:
    """`tags` has a word for each copy, in a row of letters and a row of digits."""
    size = ends[0] = 0
    for row in range(len(kinds)):
        start, end = offsets[row], offsets[row + 1]
        for position in range(start, end, 8):
            store_word(out, size + position - start, word_at(data, position, end))
        store_word(out, size + end - start, tags[kinds[row] >> 1, copy[row]])
        size += end - start + width * ((kinds[row] == _LETTER_TAG) | (kinds[row] == _DIGIT_TAG))
        ends[row + 1] = size
