"""The tuned algorithm: Molnár's Algorithm 1 on one machine, with hashing for its sort and union-find for its graph.

One scan deals every feature's tuples into piles. Then, feature by feature, the holders of each tuple are joined to
its first holder, so no block is ever listed as pairs. That settles a decisive feature. Any other goes on to compare
its distinct tuples wherever they share a key.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms import Closure, Links, SharedValue
from erbench.cores import on_all_cores, spans
from erbench.entities.blocks import Blocks, Dealer, Piles, first_equal, for_all_blocks
from erbench.entities.candidates import Candidates
from erbench.entities.components import Components, Marks, count_marks, mark_firsts, no_marks
from erbench.features import Batch, Feature, Values
from erbench.features.comparing import MOST_PAIRS, Index
from erbench.features.equality import sole_column
from erbench.kernels import Indices
from erbench.progress import track
from erbench.room import Room
from erbench.rules import Rules
from erbench.source import Source
from erbench.summary import COMMONEST_KEPT

_SLABS_OF_A_WAVE = 32


class _Scanned(NamedTuple):
    piles: Piles
    values: Values | None
    """Kept only where they will be compared."""


def indexed(
    rules: Rules, source: Source, most_pairs: int = MOST_PAIRS, memory: str | None = None, scratch: str | None = None
) -> Closure:
    """Linear for decisive features. Another is refused if its keys leave more than `most_pairs` to compare.

    Past `memory`, tuples' digests and the ids go to files in `scratch`.
    """
    if memory or scratch:
        source.room = Room(memory, scratch)
    features = source.features()
    scanned = _scan(features, source)
    components, comparisons, links = Components(len(source)), 0, []
    for feature in track(features, "Linking", len(features)):
        batches = scanned.pop(feature)
        linked = no_marks(len(source))
        firsts = no_marks(len(source)) if not rules.splits and sole_column(feature) in rules.identifiers else None
        merges, commonest = _join_equal_tuples([batch.piles for batch in batches], components, linked, firsts)
        comparisons += sum(batch.piles.size for batch in batches)
        if values_to_compare := [batch.values for batch in batches if batch.values]:
            more, compared = _compare(feature, values_to_compare, source, components, linked, most_pairs)
            merges, comparisons = merges + more, comparisons + compared
        links.append(Links(feature, count_marks(linked), merges, commonest, firsts))
    return Closure(
        components.labels(),
        comparisons,
        {"spilled_bytes": spilled} if (spilled := source.room.spilled) else {},
        links,
    )


def _scan(features: list[Feature], source: Source) -> dict[Feature, list[_Scanned]]:
    dealers = {feature: Dealer(source.room) for feature in features}

    def deal(feature: Feature, batch: Batch) -> _Scanned:
        values = feature.values(batch)
        return _Scanned(dealers[feature].deal(values.digests, values.rows), None if feature.decisive else values)

    scanned: dict[Feature, list[_Scanned]] = {feature: [] for feature in features}
    for start, found in source.scan(lambda batch: [deal(feature, batch) for feature in features]):
        for feature, (piles, values) in zip(features, found, strict=True):
            renumbered = values._replace(rows=values.rows + start) if values else None
            scanned[feature].append(_Scanned(piles._replace(start=start), renumbered))
    return scanned


def _join_equal_tuples(
    piles: list[Piles], components: Components, linked: Marks, firsts: Marks | None
) -> tuple[int, list[SharedValue]]:
    """Returns the merges that it made, and the tuples with the most holders."""

    def join(blocks: Blocks) -> tuple[int, list[SharedValue]]:
        merges = components.join(blocks.holders, blocks.first_holders(), linked)
        if firsts is not None:
            mark_firsts(blocks.holders, blocks.firsts, firsts)
        largest = blocks.largest(COMMONEST_KEPT)
        return merges, [SharedValue(size, int(blocks.holders[at]), blocks.digests[at].copy()) for size, at in largest]

    outcomes = for_all_blocks(piles, join)
    shared = (value for _, values in outcomes for value in values)
    commonest = sorted(shared, key=lambda value: (-value.records, value.first_holder))[:COMMONEST_KEPT]
    return sum(merges for merges, _ in outcomes), commonest


def _compare(
    feature: Feature, batches: list[Values], source: Source, components: Components, linked: Marks, most_pairs: int
) -> tuple[int, int]:
    """Lines 2 to 6 of Algorithm 1, on distinct tuples. Returns the merges and the comparisons.

    Pairs that are already connected are passed over. Matches are joined only between waves of a fixed size, so which
    pairs those are depends on neither the number of cores nor their timing.
    """
    holders, digests, tuples = _distinct(batches)
    index = Index(feature, digests, tuples)
    slabs = index.slabs(most_pairs, lambda at: feature.spell(source.record(holders[at]), digests[at]))

    def compare(slab: tuple[Candidates, slice]) -> tuple[int, Indices, Indices]:
        ones, others = components.still_open(*slab[0].listed(slab[1]), holders, linked)
        fits = feature.match_at(tuples, ones, others)
        return len(ones), holders[ones[fits]], holders[others[fits]]

    merges, comparisons, waves = 0, index.keys, spans(len(slabs), _SLABS_OF_A_WAVE)
    for wave in track(waves, f"Comparing {feature.name}", len(waves)):
        for compared, ones, others in list(on_all_cores(compare, slabs[wave])):
            merges += components.join(ones, others, linked)
            comparisons += compared
    return merges, comparisons


def _distinct(batches: list[Values]) -> Values:
    """Each tuple at its first holder."""
    firsts = first_equal(np.concatenate([values.digests for values in batches]))
    are_first = np.split(firsts == np.arange(len(firsts)), np.cumsum([len(values.rows) for values in batches]))
    rows, digests, tuples = zip(
        *on_all_cores(lambda n: batches[n].only(are_first[n]), range(len(batches))), strict=True
    )
    return Values(np.concatenate(rows), np.concatenate(digests), pa.concat_arrays(tuples))
