"""The records in a store. Their cells are kept, so that a split or a later format can work from them."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.store_tables import NumberedRows
from erbench.algorithms.disk_index.union_find import nodes_of, steps_of
from erbench.core.kernels import Counts
from erbench.features import Batch
from erbench.rules import Rules

Records = Iterator[tuple[pl.Series, Batch]]
"""Batches of records, each after its union-find nodes."""

_CHUNK = 1024
"""Records that are compressed together, and so read and written again when one of them is removed."""


class StoredRecords:
    """The cells of a store's records, by their numbers. Iterating yields them all, in the order of their arrival."""

    def __init__(self, store: Store, rules: Rules) -> None:
        self._rows = NumberedRows(store.chunks("cells", "zstd"), _CHUNK)
        self._rules, self._by_source = rules, store.facts["by_source"]

    def ids(self, batch: Batch) -> pa.LargeStringArray:
        """The ids by which the store knows a batch's records."""
        return batch.ids(self._rules.id, self._by_source)

    def append(self, nodes: pl.Series, batch: Batch) -> Counts:
        """Store a batch whose records have these nodes, and return their numbers."""
        rows = batch.cells.append_column("step", steps_of(nodes).to_arrow())
        return self._rows.append(rows.replace_schema_metadata({"source": batch.source}))

    def __iter__(self) -> Records:
        return (self._decoded(rows) for _, rows in self._rows.between(0, self._rows.end))

    def at(self, numbers: Counts) -> Records:
        """Yield those of the records with these sorted numbers that have not been erased."""
        return (self._decoded(rows) for _, rows in self._rows.at(numbers))

    def erase(self, numbers: Counts) -> None:
        """Drop the records with these sorted numbers. The commit erases their cells."""
        self._rows.erase(numbers)

    def _decoded(self, rows: pa.RecordBatch) -> tuple[pl.Series, Batch]:
        cells = rows.remove_column(rows.num_columns - 1)
        batch = Batch(cells, rows.schema.metadata[b"source"].decode(), self._rules.markers)
        return nodes_of(self.ids(batch), rows.columns[-1]), batch
