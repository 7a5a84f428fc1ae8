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
    """The union-find nodes of records that come with addition number `add`.

    A node is a text: that number, the length of the id, and the id. So the smallest node of an entity has its oldest
    name, and within one addition its smallest id.
    """
    texts = pl.Series("node", ids)
    return f"{add:0{_WIDTH}}" + texts.str.len_chars().cast(pl.String).str.zfill(_WIDTH) + texts


def ids_of(nodes: pl.Series) -> pl.Series:
    """The record id inside each node."""
    return nodes.str.slice(2 * _WIDTH)


def keys_of(nodes: pl.Series) -> Digests:
    """Each node's key in the table of parents: the digest of its id, whichever addition it came with."""
    return digest_texts(from_polars(ids_of(nodes)))


class StoredUnionFind:
    """A union-find whose parent pointers are a table of the store. A set's root is its smallest node.

    `add` is the number of the addition under way, and `merges` counts the unions since this object was made.
    """

    def __init__(self, store: Store, add: int) -> None:
        self._parents, self._first_new = store.texts("parents"), f"{add:0{_WIDTH}}"
        self.merges = 0
        self.absorbed: list[pl.Series] = []
        """The roots from earlier adds that have gone under another."""

    def make_sets(self, nodes: pl.Series) -> None:
        """Make each new node a set of its own, with the empty text as its parent. A repeated id is refused."""
        digests = keys_of(nodes)
        is_known = self._parents.get(digests).is_valid().to_numpy(zero_copy_only=False)
        if len(repeats := np.flatnonzero(is_known | (first_equal(digests) != np.arange(len(nodes))))):
            raise repeated_id(ids_of(nodes)[int(repeats[0])])
        self._parents.put(digests, pa.repeat(pa.scalar("", pa.large_string()), len(nodes)))

    def roots(self, nodes: pl.Series) -> pl.Series:
        """The root of each node. All climb together, one level at a time, and their paths are compressed."""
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
        """Unite the sets of `ones[i]` and `others[i]`, for every `i`."""
        ends = self.roots(pl.concat([ones, others]))
        roots, components = ends.unique().sort(), Components(ends.n_unique())
        numbers = (ends.rank("dense") - 1).cast(pl.Int32).to_numpy(writable=True)
        self.merges += components.join(numbers[: len(ones)], numbers[len(ones) :])
        moved = np.flatnonzero(components.labels() != np.arange(len(roots)))
        children = roots.gather(moved)
        self._parents.put(keys_of(children), from_polars(roots.gather(components.labels()[moved])))
        self.absorbed.append(children.filter(children < self._first_new))
