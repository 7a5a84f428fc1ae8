"""Closure, then split (Molnár §3.4): from an algorithm's components to the named entities."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from erbench.core.deferred_imports import pl
from erbench.core.kernels import Flags, Indices
from erbench.core.threads import Outcome
from erbench.entities.components import count_conflicts, size_counts
from erbench.entities.naming import Naming
from erbench.source import Source


@dataclass(frozen=True)
class Entities:
    """The final entities, after any split or overlap: a row for each record in each entity that it belongs to."""

    rows: Naming | pl.DataFrame
    numbers: Indices
    """For each row, a number for its entity, below the number of rows."""
    records: Indices | slice
    """For each row, its record. Under `overlap`, a record may have several."""

    def map_slices(self, work: Callable[[pa.Table], Outcome]) -> Iterator[Outcome]:
        """Apply `work` to the columns `id` and `entity` in pieces. With several sources, an id is `source:id`."""
        return self.rows.map_slices(work) if isinstance(self.rows, Naming) else iter([work(self.rows.to_arrow())])

    @cached_property
    def table(self) -> pl.DataFrame:
        """All rows of `id` and `entity` as one table, which is made once and kept."""
        return pl.concat(self.map_slices(pl.DataFrame))

    def sizes(self) -> dict[int, int]:
        """For each size, how many entities have that many records."""
        return size_counts(self.numbers)

    def conflicts(self, source: Source, columns: Sequence[str]) -> dict[str, int]:
        """For each column, how many entities have several values of it. This reads those columns again."""
        if not columns or not len(source):
            return {}
        words = source.budget.array((len(columns), len(source)), np.uint64)
        for start, digests in source.scan(lambda batch: [batch.digests(column)[:, 0] for column in columns], columns):
            words[:, start : start + len(digests[0])] = digests
        return {c: count_conflicts(self.numbers, row[self.records]) for c, row in zip(columns, words, strict=True)}


def entities_of(source: Source, components: Indices) -> Entities:
    """Turn the closure's components into named entities, split or overlapping as the source's rules say.

    A model's clustering or the cut of weak bridges comes first. Then come the user's own split and the overrides, and
    `overlap` takes their parts as cores.
    """
    rules = source.rules
    if rules.clusters_again:
        from erbench.splitting.by_clustering import source_clustered_again  # the pipeline is slow to import

        components = source_clustered_again(source, components)
    if rules.bridges_below or rules.split:
        from erbench.splitting.cuts import cut_weak_bridges, split_by_the_user  # networkx is slow to import
        from erbench.splitting.match_graph import MatchGraph

        # A part is numbered after one of its records, so the components must be too, or two could get one number.
        components = Naming.of(source.census().ids, components, source.budget, ascend=True).named_after
        graph = MatchGraph(source, np.bincount(components, minlength=1)[components] > 1)
        components = cut_weak_bridges(graph, rules.bridges_below) if rules.bridges_below else components
        components = split_by_the_user(graph, components, rules.split) if rules.split else components
    if rules.overrides:
        components = _overridden(source, components, rules.overrides.pairs)
    census = source.census()
    naming = Naming.of(census.ids, components, source.budget, census.ids_ascend)
    if not rules.overlap:
        return Entities(naming, components, slice(None))
    from erbench.splitting.overlap import overlapping

    return Entities(*overlapping(source, naming))


def _overridden(source: Source, components: Indices, pairs: pl.DataFrame) -> Indices:
    from erbench.splitting.match_graph import chosen_batches
    from erbench.splitting.overriding import Evidence, located, overridden

    def evidence_among(is_chosen: Flags) -> Evidence:
        return Evidence.by_rules(source.counted_rules(), chosen_batches(source, is_chosen), np.flatnonzero(is_chosen))

    ids = pl.Series(source.census().ids)
    return overridden(components, ids, located(pairs, ids), evidence_among)
