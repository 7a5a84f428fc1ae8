"""Derived columns: what a rule file makes of a column before any condition sees it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.deferred_imports import pl
from erbench.core.digests import is_missing
from erbench.core.kernels import Counts
from erbench.entities.lookup import Lookup
from erbench.features.batch import Batch
from erbench.tables.cells import from_polars
from erbench.values.characters import plain_characters
from erbench.values.folding import collapsed, digits_of, plain_texts
from erbench.values.lists import write_lists
from erbench.values.normal_forms import Form, digest_column
from erbench.values.text_column import TextColumn

Step = Callable[["pl.Series"], "pl.Series"]


class Split:
    """The step that makes a list of a cell, with an item for each piece between two separators.

    A separator of nothing but invisible characters raises `ValueError`.
    """

    def __init__(self, separator: str) -> None:
        self._separator = unicodedata.normalize("NFC", plain_characters(separator))
        if not self._separator:
            raise ValueError(f"{separator!r} is invisible, and cannot be a separator.")
        self.needs_spacing = bool(re.search(r"[^\S ]|  ", self._separator))
        """Whether the separator has white space, such as a line break, that another step would leave as one space."""

    def pieces(self, column: TextColumn) -> tuple[Counts, pa.LargeStringArray]:
        """Return the position of the cell of each trimmed piece, and the pieces. A missing cell stays whole."""
        texts = pl.Series(column.texts())
        texts = plain_texts(texts).str.normalize("NFC") if self.needs_spacing else collapsed(texts)
        lists = texts.str.split(self._separator).fill_null([""]).rechunk().to_arrow()
        owners = np.repeat(np.arange(len(lists)), lists.value_lengths())
        pieces = from_polars(pl.Series(lists.flatten()).str.strip_chars())
        whole = column.cells.take(pa.array(owners, mask=~column.is_missing()[owners]))
        return owners, pc.coalesce(whole, pieces)


@dataclass(frozen=True)
class Derived:
    """A column `name` that is computed from the column `origin` by applying `steps` in order."""

    name: str
    origin: str
    steps: tuple[Step | Split, ...]

    def added_to(self, batch: Batch) -> Batch:
        """Return the batch with this column added, in place of any of its name.

        Steps see each distinct cell or item once, with its white space collapsed, in NFC. A missing one stays as it is.
        """
        origin = batch.column(self.origin)
        rows, column, is_list = origin.items()
        rewrites: list[Step] = []
        for step in self.steps:
            if isinstance(step, Split):
                owners, pieces = step.pieces(TextColumn(_rewritten(column, rewrites), batch.markers, are_items=True))
                rows, column = rows[owners], TextColumn(pieces, batch.markers, are_items=True)
                is_list, rewrites = is_list | ~origin.is_missing(), []
            else:
                rewrites.append(step)
        cells = _rewritten(column, rewrites)
        if is_list.any():
            sizes = np.bincount(rows, minlength=len(batch))
            alone = cells.take(pa.array(np.cumsum(sizes) - sizes, mask=is_list))
            cells = pc.if_else(is_list, write_lists(sizes, cells), alone)
        columns = dict(zip(batch.cells.column_names, batch.cells.columns, strict=True)) | {self.name: cells}
        return Batch(pa.record_batch(columns), batch.source, batch.markers)


def _rewritten(column: TextColumn, steps: list[Step]) -> pa.LargeStringArray:
    if not steps:
        return column.cells
    coded = column.texts().dictionary_encode()
    texts = collapsed(pl.Series(coded.dictionary))
    for step in steps:
        texts = step(texts).str.strip_chars()
    return pc.if_else(column.is_missing(), column.cells, from_polars(texts).take(coded.indices))


def last_digits(count: int, texts: pl.Series) -> pl.Series:
    """The step that keeps only the last so many digits of each text. One that has fewer becomes missing."""
    digits = digits_of(texts)
    return digits.str.tail(count).set(digits.str.len_bytes() < count, None)


class Extract:
    """The step that keeps a pattern's first group, or else all that it matched, whatever the letter case.

    A cell in which it finds nothing is missing.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern, self._group = f"(?i){pattern}", min(_groups_in(pattern), 1)

    def __call__(self, texts: pl.Series) -> pl.Series:
        """Return what the pattern finds in each text, or null."""
        return texts.str.extract(self._pattern, self._group)


class Replace:
    """The step that replaces every match of a pattern, whatever the letter case.

    The replacement may name a group by its number after `$` or a backslash. One that the pattern lacks raises
    `ValueError`.
    """

    def __init__(self, pattern: str, replacement: str) -> None:
        groups = _groups_in(pattern)

        def translate(match: re.Match[str]) -> str:
            if match[1] and int(match[1]) > groups:
                raise ValueError(f"{replacement!r} uses group {match[1]}, which {pattern!r} does not have.")
            return f"${{{match[1]}}}" if match[1] else "$$"

        self._pattern, self._replacement = f"(?i){pattern}", re.sub(r"[\\$]([0-9])|\$", translate, replacement)

    def __call__(self, texts: pl.Series) -> pl.Series:
        """Return each text with all its matches replaced."""
        return texts.str.replace_all(self._pattern, self._replacement)


class LookUp:
    """The step that replaces a cell by its entry in a table, whatever its letter case and spacing.

    A cell with no entry stays as it is.
    """

    def __init__(self, table: Mapping[str, str]) -> None:
        self._keys = Lookup(digest_column(pa.array(list(table), pa.large_string()), Form.PLAIN))
        self._values = pa.array(list(table.values()), pa.large_string())

    def __call__(self, texts: pl.Series) -> pl.Series:
        """Return each text's entry, or the text itself if it has none."""
        cells = from_polars(texts)
        digests = digest_column(cells, Form.PLAIN)
        positions = self._keys.positions(digests)
        entries = self._values.take(pa.array(positions, mask=np.logical_or(positions < 0, is_missing(digests))))
        return pl.Series(pc.coalesce(entries, cells))


def _groups_in(pattern: str) -> int:
    try:
        pl.Series([""]).str.contains(f"(?i){pattern}")
        return len(pl.Series([""]).str.extract_groups(f"(?i)(){pattern}").struct.fields) - 1
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error:")), "error: too large")
        raise ValueError(f"{pattern!r} is not a regular expression that erbench runs ({cause[7:]}).") from None
