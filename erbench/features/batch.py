"""Some records of one source, as features see them."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests
from erbench.core.kernels import Indices
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form
from erbench.values.text_column import TextColumn


class Batch:
    """Text columns under the names that the rules use. A column is normalised once, however many features read it."""

    def __init__(self, cells: pa.RecordBatch, source: str, markers: Markers) -> None:
        self.cells = cells
        self.source = source
        self.markers = markers
        self._columns: dict[str, TextColumn] = {}

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    def column(self, name: str) -> TextColumn:
        """The column that the rules know by this name."""
        if name not in self._columns:
            self._columns[name] = TextColumn(self.cells[name], self.markers)
        return self._columns[name]

    def digests(self, column: str, form: Form = Form.PLAIN) -> Digests:
        """Of the column's normal forms, with zeros for missing cells."""
        return self.column(column).digests(form)

    def texts(self, column: str) -> pa.LargeStringArray:
        """The column's trimmed cells, with nulls for missing ones."""
        return self.column(column).texts()

    def ids(self, column: str, with_source: bool) -> pa.LargeStringArray:
        ids = self.cells[column]
        return pc.utf8_replace_slice(ids, 0, 0, f"{self.source}:") if with_source else ids

    def records(self, columns: Sequence[str]) -> list[dict[str, str | None]]:
        """For users' own code."""
        return list(pa.table({column: self.texts(column) for column in columns}).to_pylist())

    def take(self, rows: Indices | Sequence[int]) -> "Batch":
        return Batch(self.cells.take(rows), self.source, self.markers)
