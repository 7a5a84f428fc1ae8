"""A store's overrides, and the entities that they and a model make of the closure's components.

Overrides are kept by id, so they outlast their records and may come before them.
"""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.union_find import StoredUnionFind
from erbench.core.kernels import Counts, Flags, Indices
from erbench.features import Batch
from erbench.rules import Rules
from erbench.splitting.overriding import Evidence, joined_by_overrides, located, overridden
from erbench.tables.cells import from_polars

_SCHEMA = {"id1": pl.String(), "id2": pl.String(), "match": pl.Boolean()}


def stored_overrides(store: Store) -> pl.DataFrame:
    """A store's overrides, as `id1`, `id2` and `match`."""
    return pl.concat([pl.DataFrame(schema=_SCHEMA), *map(pl.DataFrame, store.chunks("overrides"))])


def save_overrides(store: Store, new: pl.DataFrame) -> None:
    """Keep more overrides, each in the place of an earlier answer on its pair. Contradictions raise `InputError`."""
    from erbench.splitting.override_files import refuse_contradictions  # most steps bring no overrides

    pairs = pl.concat([stored_overrides(store), new]).unique(["id1", "id2"], keep="last", maintain_order=True)
    refuse_contradictions(pairs, f"the new overrides, with those of {store.folder}")
    store.chunks("overrides", "zstd").put(0, pa.concat_batches(pairs.to_arrow().to_batches()))


def whole_components(
    pairs: pl.DataFrame, forest: StoredUnionFind, records: StoredRecords, numbers: Counts
) -> tuple[Counts, Indices | Counts]:
    """The sorted numbers of all records that chains of matches, forced or not, join to these, and their components.

    A component is labelled by the position of one of its records.
    """
    members = forest.members(numbers)
    matches, newest = pairs.filter("match"), members
    while len(matches) and len(newest):
        ids = pl.Series(records.ranked_at(newest).ids).implode()
        is_reached = matches["id1"].is_in(ids) | matches["id2"].is_in(ids)
        ends = numbers_of(matches.filter(is_reached), forest)
        newest = forest.members(np.setdiff1d(ends[ends >= 0], members))
        matches, members = matches.filter(~is_reached), np.union1d(members, newest)
    labels = np.searchsorted(members, forest.roots(members))
    if not len(pairs):
        return members, labels
    return members, joined_by_overrides(labels, located(pairs, pl.Series(records.ranked_at(members).ids)))


def entities_within(
    components: Indices | Counts,
    ids: pa.Array,
    batches_of: Callable[[Flags], Iterable[Batch]],
    rules: Rules,
    pairs: pl.DataFrame,
    sources: list[str],
) -> Indices | Counts:
    """Label each record of some whole components by its entity: cluster them again, and then obey the overrides.

    `batches_of` reads the flagged records. `sources` are all those of the store.
    """

    def evidence_among(is_chosen: Flags) -> Evidence:
        return Evidence.by_rules(rules, list(batches_of(is_chosen)), np.flatnonzero(is_chosen))

    if rules.clusters_again:
        from erbench.splitting.by_clustering import WholeComponents, clustered_again  # slow to import

        batches = list(batches_of(np.ones(len(ids), np.bool_)))
        components = clustered_again(rules, WholeComponents(batches, ids, components, sources))
    names = pl.Series(ids)
    return overridden(components, names, located(pairs, names), evidence_among) if len(pairs) else components


def numbers_of(pairs: pl.DataFrame, forest: StoredUnionFind) -> Counts:
    """The numbers of the pairs' first records and of their second ones, as two rows, with -1 for an absent id."""
    return forest.numbers(from_polars(pl.concat([pairs["id1"], pairs["id2"]]))).reshape(2, -1)
