"""From a row's place in the input to the number that a spreadsheet shows beside it."""

import os
from collections.abc import Mapping

import numpy as np
import polars as pl

from erbench.cleaning.engines.parts import PART_BITS, ROW_BITS
from erbench.core.kernels import Counts
from erbench.tables import Input


class RowNumbers:
    """The file and the number there of each row of an input, by its place.

    A row's number depends on the sizes of the parts before it. They come from `part_sizes`, if a scan has counted
    them, or else from `note` as the batches pass, so the input is never read for their sake.
    """

    def __init__(self, opened: Input, part_sizes: Mapping[int, int]) -> None:
        self._next = [table.first_row_number for table in opened.tables]
        self._starts: dict[int, int] = {}
        names: list[str | None] = [None] * len(opened.tables)
        if len(opened.files) > 1:
            folder = os.path.commonpath([file.absolute() for file in opened.files])
            names = [os.path.relpath(file, folder) for file in opened.files]
        self._files = pl.Series("file", names, pl.String)
        for place, size in sorted(part_sizes.items()):
            self.note(place, size)

    def note(self, place: int, size: int) -> None:
        """Take note of `size` rows from `place` on. They must come in the input's order, unless they are known."""
        part, before = divmod(place, 1 << ROW_BITS)
        file = part >> PART_BITS
        self._next[file] = self._starts.setdefault(part, self._next[file]) + before + size

    def of(self, places: Counts) -> tuple[pl.Series, pl.Series]:
        """Return each row's number in its file, and that file's name, which is null if the input has only one."""
        parts, part_of = np.unique(places >> ROW_BITS, return_inverse=True)
        starts = np.array([self._starts[part] for part in parts.tolist()], np.int64)
        numbers = starts[part_of] + places % (1 << ROW_BITS)
        return pl.Series("file_row", numbers), self._files.gather(places >> PART_BITS + ROW_BITS)

    def named(self, places: Counts) -> pl.Series:
        """Return each row in words, as in "row 7" or "row 7 of may.csv", and an empty text for the place -1."""
        at = np.flatnonzero(places >= 0)
        numbers, files = self.of(places[at])
        names = "row " + numbers.cast(pl.String) + (" of " + files).fill_null("")
        return pl.repeat("", len(places), eager=True).scatter(at, names)
