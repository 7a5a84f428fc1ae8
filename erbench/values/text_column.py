"""A column of text, as every command sees it."""

from collections import Counter

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests, is_missing
from erbench.core.kernels import Flags
from erbench.tables.cells import from_polars, trim
from erbench.values.characters import visible_cells
from erbench.values.missing import Marked, Markers
from erbench.values.normal_forms import Form, digest_column


class TextColumn:
    """Cells, with the markers that say which of them are missing. Each normal form is worked out once.

    >>> column = TextColumn(pl.Series([" Eva ", "N/A", "EVA"]), Markers())
    >>> column.texts().to_pylist(), column.markers_seen()
    (['Eva', None, 'EVA'], Counter({'N/A': 1}))
    """

    def __init__(self, cells: pa.LargeStringArray | pl.Series, markers: Markers) -> None:
        self.cells = from_polars(cells) if isinstance(cells, pl.Series) else cells
        self._markers = markers
        self._digests: dict[Form, Digests] = {}
        self._found: tuple[Digests, Marked] | None = None

    def digests(self, form: Form = Form.PLAIN) -> Digests:
        """The digest of each cell's normal form, with zeros for a missing cell."""
        if form not in self._digests:
            digests = self._plain()[0] if form is Form.PLAIN else digest_column(self.cells, form)
            digests[self._plain()[1].rows] = 0
            self._digests[form] = digests
        return self._digests[form]

    def is_missing(self) -> Flags:
        """Which cells are empty or hold a marker."""
        return is_missing(self.digests())

    def texts(self) -> pa.LargeStringArray:
        """The trimmed cells without their invisible characters, with nulls for missing ones."""
        return pc.if_else(self.is_missing(), None, trim(visible_cells(self.cells)))

    def markers_seen(self) -> Counter[str]:
        """How often each marker stands in the column."""
        return self._plain()[1].counts

    def _plain(self) -> tuple[Digests, Marked]:
        self._found = self._found or self._markers.digest(self.cells)
        return self._found
