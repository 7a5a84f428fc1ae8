"""The tuned algorithm: Molnár's Algorithm 1 on one machine, with hashing for its sort and union-find for its graph.

A scan radix-partitions a feature's tuples. Then the records that share a tuple are joined to the first of them, so no
block is ever listed as pairs. That settles a decisive feature. Any other goes on to compare its distinct tuples
wherever they share a key.

Where the input is stored by column, each feature is scanned in its turn, into the memory that the one before has left.
Otherwise one scan serves them all.
"""

from functools import reduce
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms import Closure, Links, SharedValue
from erbench.core.kernels import Indices
from erbench.core.memory import MemoryBudget
from erbench.core.progress import track
from erbench.core.threads import core_count, on_all_cores, spans
from erbench.entities.blocks import Blocks, Partitioner, RadixPartitions, first_equal, for_all_blocks
from erbench.entities.candidates import BlockPairs
from erbench.entities.components import Components, Marks, count_marks, no_marks
from erbench.features import Batch, Feature, Values
from erbench.features.conjunction import conditions_of
from erbench.features.equality import sole_column
from erbench.features.key_index import MOST_PAIRS, KeyIndex
from erbench.output.summary import COMMONEST_KEPT
from erbench.rules import Rules
from erbench.source import Source

_CHUNKS_OF_A_WAVE = 32


class _Scanned(NamedTuple):
    partitions: RadixPartitions
    values: Values | None
    """Kept only where they will be compared."""


def indexed(
    rules: Rules, source: Source, most_pairs: int = MOST_PAIRS, memory: str | None = None, scratch: str | None = None
) -> Closure:
    """Resolve on all cores of one machine, by hashing equal tuples together and joining them in a union-find.

    The cost is linear for decisive features. Any other also compares the distinct tuples that share a key, and is
    refused if those are more than `most_pairs`.

    `memory` is an amount such as `4GB`, by default half of what there is. Past it, the tuples' digests and the ids go
    to temporary files in the folder `scratch`.
    """
    if memory or scratch:
        source.budget = MemoryBudget(memory, scratch)
    features = source.features()
    scanned = {} if source.is_read_by_column else _scan(features, source)
    components, comparisons, links = Components(len(source)), 0, []
    for number, feature in enumerate(track(features, "Linking", len(features))):
        if feature not in scanned:
            waiting = [other for other in features[number + 1 :] if other not in scanned]
            scanned |= _scan([feature, *_sharing_a_column(feature, waiting, rules)], source)
        links_of_feature, compared = _link(feature, scanned.pop(feature), source, components, most_pairs)
        links.append(links_of_feature)
        comparisons += compared
    return Closure(
        components.labels(),
        comparisons,
        {"spilled_bytes": spilled} if (spilled := source.budget.spilled) else {},
        links,
    )


def _sharing_a_column(feature: Feature, others: list[Feature], rules: Rules) -> list[Feature]:
    columns = set(rules.origins(feature.columns)[0])
    return [other for other in others if columns.intersection(rules.origins(other.columns)[0])]


def _scan(features: list[Feature], source: Source) -> dict[Feature, list[_Scanned]]:
    partitioners = {feature: Partitioner(source.budget) for feature in features}

    def partition(feature: Feature, batch: Batch) -> _Scanned:
        values = feature.values(batch)
        return _Scanned(
            partitioners[feature].partition(values.digests, values.rows), None if feature.decisive else values
        )

    scanned: dict[Feature, list[_Scanned]] = {feature: [] for feature in features}
    columns = [column for feature in features for column in feature.columns]
    with_ids = not all(map(conditions_of, features))  # a built-in condition reads only its columns
    for start, outcomes in source.scan(lambda batch: [partition(one, batch) for one in features], columns, with_ids):
        for feature, (partitions, values) in zip(features, outcomes, strict=True):
            renumbered = values._replace(rows=values.rows + start) if values else None
            scanned[feature].append(_Scanned(partitions._replace(start=start), renumbered))
    return scanned


def _link(
    feature: Feature, batches: list[_Scanned], source: Source, components: Components, most_pairs: int
) -> tuple[Links, int]:
    """Join the records that a feature matches. Returns what it linked, and its comparisons."""
    records, rules = len(source), source.rules
    marks_firsts = not rules.splits and sole_column(feature) in rules.identifiers
    # Threads that marked one bit set would keep taking its cache lines from each other.
    bit_sets = [(no_marks(records), no_marks(records if marks_firsts else 0)) for _ in range(core_count())]
    idle: SimpleQueue[tuple[Marks, Marks]] = SimpleQueue()
    for pair in bit_sets:
        idle.put(pair)

    def join(blocks: Blocks) -> tuple[int, list[SharedValue]]:
        marks = idle.get()
        try:
            merges = components.join_blocks(blocks.records, blocks.firsts, *marks)
        finally:
            idle.put(marks)
        largest = blocks.largest(COMMONEST_KEPT)
        return merges, [SharedValue(size, int(blocks.records[at]), blocks.digests[at].copy()) for size, at in largest]

    outcomes = for_all_blocks([batch.partitions for batch in batches], join)
    linked, firsts = (reduce(np.bitwise_or, marks) for marks in zip(*bit_sets, strict=True))
    shared = (value for _, values in outcomes for value in values)
    commonest = sorted(shared, key=lambda value: (-value.records, value.first_record))[:COMMONEST_KEPT]
    merges, comparisons = sum(merges for merges, _ in outcomes), sum(batch.partitions.size for batch in batches)
    if values_to_compare := [batch.values for batch in batches if batch.values]:
        more, compared = _compare(feature, values_to_compare, source, components, linked, most_pairs)
        merges, comparisons = merges + more, comparisons + compared
    return Links(feature, count_marks(linked), merges, commonest, firsts if marks_firsts else None), comparisons


def _compare(
    feature: Feature, batches: list[Values], source: Source, components: Components, linked: Marks, most_pairs: int
) -> tuple[int, int]:
    """Lines 2 to 6 of Algorithm 1, on distinct tuples. Returns the merges and the comparisons.

    Pairs that are already connected are passed over. Matches are joined only between waves of a fixed size, so which
    pairs those are depends on neither the number of cores nor their timing.
    """
    records, digests, tuples = _distinct(batches)
    index = KeyIndex(feature, digests, tuples)
    index.hold_to_budget(most_pairs, lambda at: feature.describe(source.record(records[at]), digests[at]))
    chunks = index.chunks()

    def compare(chunk: tuple[BlockPairs, slice]) -> tuple[int, Indices, Indices]:
        ones, others = components.unsettled_pairs(*chunk[0].listed(chunk[1]), records, linked)
        fits = feature.match_at(tuples, ones, others)
        return len(ones), records[ones[fits]], records[others[fits]]

    merges, comparisons, waves = 0, index.keys, spans(len(chunks), _CHUNKS_OF_A_WAVE)
    for wave in track(waves, f"Comparing {feature.name}", len(waves)):
        for compared, ones, others in list(on_all_cores(compare, chunks[wave])):
            merges += components.join(ones, others, linked)
            comparisons += compared
    return merges, comparisons


def _distinct(batches: list[Values]) -> Values:
    """Each distinct tuple once, with the first record that has it."""
    firsts = first_equal(np.concatenate([values.digests for values in batches]))
    are_first = np.split(firsts == np.arange(len(firsts)), np.cumsum([len(values.rows) for values in batches]))
    rows, digests, tuples = zip(
        *on_all_cores(lambda n: batches[n].only(are_first[n]), range(len(batches))), strict=True
    )
    return Values(np.concatenate(rows), np.concatenate(digests), pa.concat_arrays(tuples))
