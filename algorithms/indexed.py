"""The tuned algorithm: Molnár's Algorithm 1 on one machine, with hashing for its sort and union-find for its graph.

One scan deals every feature's tuples into piles. Then, feature by feature, the holders of each tuple are joined to
its first holder, so no block is ever listed as pairs. That settles a decisive feature. Any other goes on to compare
its distinct tuples wherever they share a key.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms import Closure, Links, SharedValue
from erbench.cores import on_all_cores
from erbench.entities.blocks import Blocks, Dealer, Piles, first_equal, for_all_blocks
from erbench.entities.candidates import Candidates
from erbench.entities.components import Components
from erbench.errors import InputError
from erbench.features import Batch, Feature, Side, Values
from erbench.kernels import Flags, Indices
from erbench.progress import track
from erbench.rules import Rules
from erbench.source import Source
from erbench.summary import COMMONEST_KEPT


class _Scanned(NamedTuple):
    piles: Piles
    values: Values | None
    """Kept only where they will be compared."""


def indexed(rules: Rules, source: Source, most_pairs: int = 2_000_000_000) -> Closure:
    """Linear for decisive features. Another is refused if its keys leave more than `most_pairs` to compare."""
    features = source.features()
    scanned = _scan(features, source)
    components, comparisons, links = Components(len(source)), 0, []
    for feature in track(features, "Linking", len(features)):
        batches = scanned.pop(feature)
        linked = np.zeros(len(source), np.bool_)
        merges, commonest = _join_equal_tuples([batch.piles for batch in batches], components, linked)
        comparisons += sum(len(batch.piles.holders) for batch in batches)
        if values_to_compare := [batch.values for batch in batches if batch.values]:
            for compared, ones, others in _matches(feature, values_to_compare, source, most_pairs):
                merges += components.join(ones, others, linked)
                comparisons += compared
        links.append(Links(feature, int(np.count_nonzero(linked)), merges, commonest))
    return Closure(components.labels(), comparisons, links=links)


def _scan(features: list[Feature], source: Source) -> dict[Feature, list[_Scanned]]:
    dealers = {feature: Dealer() for feature in features}

    def deal(feature: Feature, batch: Batch) -> _Scanned:
        values = feature.values(batch)
        return _Scanned(dealers[feature].deal(values.digests, values.rows), None if feature.decisive else values)

    scanned: dict[Feature, list[_Scanned]] = {feature: [] for feature in features}
    for start, found in source.scan(lambda batch: [deal(feature, batch) for feature in features]):
        for feature, (piles, values) in zip(features, found, strict=True):
            renumbered = values._replace(rows=values.rows + start) if values else None
            scanned[feature].append(_Scanned(piles._replace(start=start), renumbered))
    return scanned


def _join_equal_tuples(piles: list[Piles], components: Components, linked: Flags) -> tuple[int, list[SharedValue]]:
    """Returns the merges that it made, and the tuples with the most holders."""

    def join(blocks: Blocks) -> tuple[int, list[SharedValue]]:
        merges = components.join(blocks.holders, blocks.first_holders(), linked)
        largest = blocks.largest(COMMONEST_KEPT)
        return merges, [SharedValue(size, int(blocks.holders[at]), blocks.digests[at].copy()) for size, at in largest]

    outcomes = for_all_blocks(piles, join)
    shared = (value for _, values in outcomes for value in values)
    commonest = sorted(shared, key=lambda value: (-value.records, value.first_holder))[:COMMONEST_KEPT]
    return sum(merges for merges, _ in outcomes), commonest


def _matches(
    feature: Feature, batches: list[Values], source: Source, most_pairs: int
) -> Iterator[tuple[int, Indices, Indices]]:
    """Lines 2 to 6 of Algorithm 1, on distinct tuples. Yields work done, and the holders of the pairs that match."""
    digests = np.concatenate([values.digests for values in batches])
    distinct = np.flatnonzero(first_equal(digests) == np.arange(len(digests)))
    holders = np.concatenate([values.rows for values in batches])[distinct]
    tuples = pa.concat_arrays([values.tuples for values in batches]).take(distinct)

    keys = feature.keys(tuples)
    candidates = Candidates(keys.digests, keys.sides & Side.INDEX != 0, keys.sides & Side.PROBE != 0)
    if candidates.pairs > most_pairs:
        worst = keys.owners[candidates.busiest_key()]
        example = feature.spell(source.record(holders[worst]), digests[distinct[worst]])
        raise InputError(
            f"features.{feature.name}: its keys leave {candidates.pairs:,} pairs to compare, and the limit is "
            f"{most_pairs:,}. The largest block holds {example!r}. Give the feature a more selective `key`, "
            "or list a dummy value under `also_missing`."
        )

    def compare(slab: slice) -> tuple[int, Indices, Indices]:
        ones, others = (keys.owners[side] for side in candidates.listed(slab))
        fits = feature.match(tuples.take(ones), tuples.take(others))
        return len(ones), holders[ones[fits]], holders[others[fits]]

    yield len(keys.owners), holders[:0], holders[:0]
    slabs = candidates.slabs()
    yield from track(on_all_cores(compare, slabs), f"Comparing {feature.name}", len(slabs))
