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
    """Some records of one source, as text columns under the names that the rules use.

    A column is normalised once, however many features read it. `markers` are the texts that mean a missing value.
    """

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
        """Return the digest of each cell's normal form in a column, with zeros for missing cells."""
        return self.column(column).digests(form)

    def texts(self, column: str) -> pa.LargeStringArray:
        """The column's trimmed cells, with nulls for missing ones."""
        return self.column(column).texts()

    def ids(self, column: str, with_source: bool) -> pa.LargeStringArray:
        """Return the cells of the id column as they were read, or `with_source` formatted as `source:id`."""
        ids = self.cells[column]
        return pc.utf8_replace_slice(ids, 0, 0, f"{self.source}:") if with_source else ids

    def records(self, columns: Sequence[str]) -> list[dict[str, str | None]]:
        """Return a dict of these columns' trimmed cells for each record, with None for missing ones.

        For users' code.
        """
        return list(pa.table({column: self.texts(column) for column in columns}).to_pylist())

    def take(self, rows: Indices | Sequence[int]) -> "Batch":
        """Return a new batch of the records at these positions, in that order."""
        return Batch(self.cells.take(rows), self.source, self.markers)
