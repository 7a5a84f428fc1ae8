"""The records in a store. Their cells are kept, so that a split or a later format can work from them."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.forest import nodes_of
from erbench.algorithms.disk_index.store import Store
from erbench.features import Batch
from erbench.rules import Rules


class Records:
    def __init__(self, store: Store, rules: Rules) -> None:
        self._chunks, self._rules, self._by_source = store.chunks("records"), rules, store.facts["by_source"]

    def append(self, batch: Batch, add: int) -> pl.Series:
        """Returns their nodes."""
        self._chunks.append(batch.cells.replace_schema_metadata({"source": batch.source, "add": str(add)}), "zstd")
        return self._nodes(batch, add)

    def __iter__(self) -> Iterator[tuple[pl.Series, Batch]]:
        for cells in self._chunks.since():
            facts = cells.schema.metadata
            batch = Batch(cells, facts[b"source"].decode(), self._rules.markers)
            yield self._nodes(batch, int(facts[b"add"])), batch

    def find(self, node: str) -> Batch:
        """By reading them all."""
        return next(batch.take([at]) for nodes, batch in self if (at := nodes.index_of(node)) is not None)

    def _nodes(self, batch: Batch, add: int) -> pl.Series:
        ids: pa.Array = batch.ids(self._rules.id, self._by_source)
        return nodes_of(ids, add)
