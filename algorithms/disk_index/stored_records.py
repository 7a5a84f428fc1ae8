"""The records in a store. Their cells are kept, so that a split or a later format can work from them."""

from collections.abc import Callable, Iterator

import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.union_find import nodes_of
from erbench.features import Batch
from erbench.rules import Rules


class StoredRecords:
    """The cells of a store's records. Iterating yields each batch after its union-find nodes, oldest first."""

    def __init__(self, store: Store, rules: Rules) -> None:
        self._chunks, self._rules, self._by_source = store.chunks("records"), rules, store.facts["by_source"]

    def append(self, batch: Batch, add: int) -> tuple[pl.Series, int]:
        """Store a batch as part of addition number `add`. Returns its records' nodes, and the number of its chunk."""
        self._chunks.append(batch.cells.replace_schema_metadata({"source": batch.source, "add": str(add)}), "zstd")
        return self._nodes(batch, add), len(self._chunks) - 1

    def __iter__(self) -> Iterator[tuple[pl.Series, Batch]]:
        return map(self._chunk, range(len(self._chunks)))

    def rewrite(self, change: Callable[[Batch], Batch]) -> None:
        """Replace each batch by what `change` makes of it, which must have the same records."""
        for number, (_, batch) in enumerate(self):
            self._chunks.put(number, change(batch).cells.replace_schema_metadata(batch.cells.schema.metadata), "zstd")

    def find(self, node: str, chunk: int | None = None) -> Batch:
        """The record of a node, as a batch of one. Unless its `chunk` is given, this scans the store."""
        chunks = self if chunk is None else [self._chunk(chunk)]
        return next(batch.take([at]) for nodes, batch in chunks if (at := nodes.index_of(node)) is not None)

    def _chunk(self, number: int) -> tuple[pl.Series, Batch]:
        cells = self._chunks[number]
        batch = Batch(cells, cells.schema.metadata[b"source"].decode(), self._rules.markers)
        return self._nodes(batch, int(cells.schema.metadata[b"add"])), batch

    def _nodes(self, batch: Batch, add: int) -> pl.Series:
        ids: pa.Array = batch.ids(self._rules.id, self._by_source)
        return nodes_of(ids, add)
