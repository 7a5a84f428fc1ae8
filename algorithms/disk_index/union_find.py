"""Union-find on disk. A root is its entity's name."""

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.store import Store
from erbench.core.digests import Digests, digest_texts
from erbench.entities.blocks import first_equal
from erbench.entities.components import Components
from erbench.errors import repeated_id
from erbench.tables.cells import from_polars

_WIDTH = 9


def nodes_of(ids: pa.Array, add: int) -> pl.Series:
    """A node is the number of its add, the length of its id, and the id.

    So the smallest node of an entity has its oldest name, and within one add its smallest id.
    """
    texts = pl.Series("node", ids)
    return f"{add:0{_WIDTH}}" + texts.str.len_chars().cast(pl.String).str.zfill(_WIDTH) + texts


def ids_of(nodes: pl.Series) -> pl.Series:
    return nodes.str.slice(2 * _WIDTH)


def keys_of(nodes: pl.Series) -> Digests:
    return digest_texts(from_polars(ids_of(nodes)))


class StoredUnionFind:
    def __init__(self, store: Store, add: int) -> None:
        self._parents, self._first_new = store.texts("parents"), f"{add:0{_WIDTH}}"
        self.merges = 0
        self.absorbed: list[pl.Series] = []
        """The roots from earlier adds that have gone under another."""

    def make_sets(self, nodes: pl.Series) -> None:
        """New records, each a root, whose parent is the empty text."""
        digests = keys_of(nodes)
        is_known = self._parents.get(digests).is_valid().to_numpy(zero_copy_only=False)
        if len(repeats := np.flatnonzero(is_known | (first_equal(digests) != np.arange(len(nodes))))):
            raise repeated_id(ids_of(nodes)[int(repeats[0])])
        self._parents.put(digests, pa.repeat(pa.scalar("", pa.large_string()), len(nodes)))

    def roots(self, nodes: pl.Series) -> pl.Series:
        """All nodes climb together, one level at a time. Those that had far to go then point at their root."""
        levels = []
        while len(nodes):
            coded = from_polars(nodes).dictionary_encode()
            distinct = pl.Series(coded.dictionary)
            parents = pl.Series(self._parents.get(keys_of(distinct)))
            levels.append((distinct, parents, coded.indices.to_numpy()))
            nodes = parents.filter(parents != "")
        for distinct, parents, places in reversed(levels):
            roots = distinct.clone().scatter((parents != "").arg_true(), nodes)
            if (is_far := (parents != "") & (parents != roots)).any():
                self._parents.put(keys_of(distinct.filter(is_far)), from_polars(roots.filter(is_far)))
            nodes = roots.gather(places)
        return nodes

    def join(self, ones: pl.Series, others: pl.Series) -> None:
        ends = self.roots(pl.concat([ones, others]))
        roots, components = ends.unique().sort(), Components(ends.n_unique())
        numbers = (ends.rank("dense") - 1).cast(pl.Int32).to_numpy(writable=True)
        self.merges += components.join(numbers[: len(ones)], numbers[len(ones) :])
        moved = np.flatnonzero(components.labels() != np.arange(len(roots)))
        children = roots.gather(moved)
        self._parents.put(keys_of(children), from_polars(roots.gather(components.labels()[moved])))
        self.absorbed.append(children.filter(children < self._first_new))
