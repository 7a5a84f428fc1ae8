"""Some records of one source, as features see them."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests, is_missing
from erbench.core.kernels import Indices
from erbench.tables.cells import trim
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form, digest_column


class Batch:
    """Text columns under the names that the rules use. A column is normalised once, however many features read it."""

    def __init__(self, cells: pa.RecordBatch, source: str, markers: Markers) -> None:
        self.cells = cells
        self.source = source
        self.markers = markers
        self._digests: dict[tuple[str, Form], Digests] = {}
        self._marked: dict[str, tuple[Indices, Counter[str]]] = {}

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    def digests(self, column: str, form: Form = Form.PLAIN) -> Digests:
        """Of the column's normal forms, with zeros for missing cells."""
        if (column, form) not in self._digests:
            digests = digest_column(self.cells[column], form)
            if form is Form.PLAIN:
                self._marked[column] = self.markers.find(self.cells[column], digests)
            digests[self._markers_in(column)[0]] = 0
            self._digests[column, form] = digests
        return self._digests[column, form]

    def texts(self, column: str) -> pa.LargeStringArray:
        """The column's trimmed cells, with nulls for missing ones."""
        return pc.if_else(is_missing(self.digests(column)), None, trim(self.cells[column]))

    def ids(self, column: str, with_source: bool) -> pa.LargeStringArray:
        ids = self.cells[column]
        return pc.utf8_replace_slice(ids, 0, 0, f"{self.source}:") if with_source else ids

    def records(self, columns: Sequence[str]) -> list[dict[str, str | None]]:
        """For users' own code."""
        return list(pa.table({column: self.texts(column) for column in columns}).to_pylist())

    def take(self, rows: Indices | Sequence[int]) -> "Batch":
        return Batch(self.cells.take(rows), self.source, self.markers)

    def markers_seen(self, column: str) -> Counter[str]:
        return self._markers_in(column)[1]

    def _markers_in(self, column: str) -> tuple[Indices, Counter[str]]:
        if column not in self._marked:
            self.digests(column)
        return self._marked[column]
