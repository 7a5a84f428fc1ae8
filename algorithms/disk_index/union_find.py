"""Union-find on disk, whose sets can also be listed and taken apart. A root is its entity's name."""

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.store_tables import Words
from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Counts
from erbench.entities.blocks import first_equal
from erbench.entities.components import Components
from erbench.errors import repeated_id
from erbench.tables.cells import from_polars

_WIDTH = 9
_NUMBER_WIDTH = 12


def nodes_of(ids: pa.Array, steps: int | pa.Array) -> pl.Series:
    """The union-find nodes of records that came with these steps, which count a store's adds and removals.

    A node is a text: the step, the length of the id, and the id. So the smallest node of an entity has its oldest
    name, and within one step its smallest id.
    """
    texts = pl.Series("node", ids)
    ages = pl.Series("node", [steps] if isinstance(steps, int) else steps).cast(pl.String).str.zfill(_WIDTH)
    return ages + texts.str.len_chars().cast(pl.String).str.zfill(_WIDTH) + texts


def ids_of(nodes: pl.Series) -> pl.Series:
    """The record id inside each node."""
    return nodes.str.slice(2 * _WIDTH)


def steps_of(nodes: pl.Series) -> pl.Series:
    """The step inside each node."""
    return nodes.str.head(_WIDTH).cast(pl.Int32)


def keys_of(nodes: pl.Series) -> Digests:
    """Each node's key in the table of parents: the digest of its id, whichever step it came with."""
    return digest_texts(from_polars(ids_of(nodes)))


class StoredUnionFind:
    """A union-find in two tables of the store. A set's root is its smallest node.

    One leads from an id to its parent's node, which is empty for a root, followed by its own record's number. The other
    leads from a record's number to those that went under it when it was a root.

    `step` is the number of the add or removal under way.
    """

    def __init__(self, store: Store, step: int) -> None:
        self._parents, self._children = store.texts("nodes"), store.postings("children")
        self._first_new = f"{step:0{_WIDTH}}"
        self.growth = 0
        """How many more sets there are than when this object was made."""
        self.absorbed: list[pl.Series] = []
        """The roots from earlier steps that have gone under another."""

    def make_sets(self, nodes: pl.Series, numbers: pl.Series) -> None:
        """Make a set of each new node, whose record has the number at the same position. A repeated id is refused."""
        digests = keys_of(nodes)
        is_known = self._parents.get(digests).is_valid().to_numpy(zero_copy_only=False)
        if len(repeats := np.flatnonzero(is_known | (first_equal(digests) != np.arange(len(nodes))))):
            raise repeated_id(ids_of(nodes)[int(repeats[0])])
        self._parents.put(digests, from_polars(numbers.cast(pl.String).str.zfill(_NUMBER_WIDTH)))
        self.growth += len(nodes)

    def numbers(self, ids: pl.Series) -> pl.Series:
        """The number of each id's record, or null if the store has none."""
        return pl.Series(self._parents.get(digest_texts(from_polars(ids)))).str.tail(_NUMBER_WIDTH).cast(pl.Int64)

    def roots(self, nodes: pl.Series) -> pl.Series:
        """The root of each node."""
        return self._numbered_roots(nodes).str.head(-_NUMBER_WIDTH)

    def members(self, nodes: pl.Series) -> Counts:
        """The sorted numbers of all records in the sets of these nodes."""
        levels = [np.unique(_numbers_in(self._numbered_roots(nodes)))]
        while len(levels[-1]):
            levels.append(self._children.get(levels[-1])[1])
        return np.sort(np.concatenate(levels)).astype(np.int64)

    def join(self, ones: pl.Series, others: pl.Series) -> None:
        """Unite the sets of `ones[i]` and `others[i]`, for every `i`."""
        ends = self._numbered_roots(pl.concat([ones, others]))
        numbered, components = ends.unique().sort(), Components(ends.n_unique())
        ranks = (ends.rank("dense") - 1).cast(pl.Int32).to_numpy(writable=True)
        self.growth -= components.join(ranks[: len(ones)], ranks[len(ones) :])
        moved = np.flatnonzero(components.labels() != np.arange(len(numbered)))
        below, above = numbered.gather(moved), numbered.gather(components.labels()[moved])
        children = below.str.head(-_NUMBER_WIDTH)
        entries = above.str.head(-_NUMBER_WIDTH) + below.str.tail(_NUMBER_WIDTH)
        self._parents.put(keys_of(children), from_polars(entries))
        self._children.put(_numbers_in(above), _numbers_in(below))
        self.absorbed.append(children.filter(children < self._first_new))

    def separate(self, nodes: pl.Series) -> None:
        """Make each node a set of its own again. They must be whole sets."""
        digests = keys_of(nodes)
        entries = pl.Series(self._parents.get(digests))
        self._parents.put(digests, from_polars(entries.str.tail(_NUMBER_WIDTH)))
        self._children.delete(*self._children.get(_numbers_in(entries)))
        self.growth += int((entries.str.len_bytes() > _NUMBER_WIDTH).sum())

    def forget(self, nodes: pl.Series) -> None:
        """Delete nodes, each of which must be a set of its own."""
        self._parents.delete(keys_of(nodes))
        self.growth -= len(nodes)

    def _numbered_roots(self, nodes: pl.Series) -> pl.Series:
        """Each root, followed by its number. All climb together, a level at a time, and paths are compressed."""
        levels = []
        while len(nodes):
            coded = from_polars(nodes).dictionary_encode()
            distinct = pl.Series(coded.dictionary)
            entries = pl.Series(self._parents.get(keys_of(distinct)))
            parents = entries.str.head(-_NUMBER_WIDTH)
            levels.append((distinct, parents, entries.str.tail(_NUMBER_WIDTH), coded.indices.to_numpy()))
            nodes = parents.filter(parents != "")
        for distinct, parents, numbers, places in reversed(levels):
            numbered = (distinct + numbers).scatter((parents != "").arg_true(), nodes)
            roots = numbered.str.head(-_NUMBER_WIDTH)
            if (is_far := (parents != "") & (parents != roots)).any():
                entries = roots.filter(is_far) + numbers.filter(is_far)
                self._parents.put(keys_of(distinct.filter(is_far)), from_polars(entries))
            nodes = numbered.gather(places)
        return nodes


def _numbers_in(texts: pl.Series) -> Words:
    return texts.str.tail(_NUMBER_WIDTH).cast(pl.UInt64).to_numpy()
