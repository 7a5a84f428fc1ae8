"""Lines 2 to 4 of Molnár's Algorithm 1 in memory: from distinct tuples to their candidate pairs, within a budget."""

from collections.abc import Callable, Iterable
from functools import partial
from heapq import nlargest
from typing import TypeVar

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests
from erbench.core.threads import on_all_cores, spans
from erbench.entities.blocks import Blocks, Partitioner, RadixPartitions, for_all_blocks
from erbench.entities.candidates import WORST_NAMED, BlockPairs
from erbench.errors import TooLargeError
from erbench.features.feature import Feature
from erbench.features.index_choice import Sample, best_plan

Block = TypeVar("Block")

MOST_PAIRS = 2_000_000_000
"""The most candidate pairs that one feature may have, unless the user allows more."""
TUPLES_AT_ONCE = 1 << 15
_MOST_TUPLES = 2**29 - 1


class KeyIndex:
    """A feature's distinct tuples, grouped by the keys of its best plan."""

    def __init__(self, feature: Feature, digests: Digests, tuples: pa.Array) -> None:
        if len(tuples) > _MOST_TUPLES:
            cause = f"it has over {_MOST_TUPLES:,} tuples."
            raise TooLargeError(cause, "Choose `disk-index`.", setting=f"features.{feature.name}")
        self._feature, partitioner = feature.planned(best_plan(feature, Sample.of([(digests, tuples)]))), Partitioner()

        def partition(span: slice) -> RadixPartitions:
            keys = self._feature.keys(tuples[span])
            return partitioner.partition(keys.digests, ((keys.owners + span.start) * 4 + keys.sides).astype(np.int32))

        def group(blocks: Blocks) -> BlockPairs:
            sides = (blocks.records & 3).astype(np.uint8)
            return feature.sifted(tuples, BlockPairs(blocks.firsts, blocks.records >> 2, sides))

        partitions = list(on_all_cores(partition, spans(len(tuples), TUPLES_AT_ONCE)))
        self.keys = sum(len(batch.records) for batch in partitions)
        self._groups = for_all_blocks(partitions, group)

    def hold_to_budget(self, most_pairs: int, describe: Callable[[int], str]) -> None:
        """Refuse over `most_pairs` candidate pairs. `describe` gives the text of the tuple at a position."""
        pairs = sum(group.pairs for group in self._groups)
        blocks = (block for group in self._groups for block in group.worst_blocks())
        hold_to_budget(self._feature, pairs, most_pairs, blocks, partial(map, describe))

    def chunks(self) -> list[tuple[BlockPairs, slice]]:
        """Return all the candidate pairs in chunks, each a group of blocks and the slice to list of it."""
        return [(group, chunk) for group in self._groups for chunk in group.chunks()]


def hold_to_budget(
    feature: Feature,
    pairs: int,
    most_pairs: float,
    blocks: Iterable[tuple[int, Block]],
    describe: Callable[[list[Block]], Iterable[str]],
) -> None:
    """Raise `TooLargeError` if a feature has more candidate `pairs` than are allowed, and name its worst blocks.

    Only then are the `blocks` read, so a generator may do the work of finding them. Each is a number of pairs and
    anything that can be sorted, from which `describe` gives one of the block's values.
    """
    if pairs <= most_pairs:
        return
    worst = nlargest(WORST_NAMED, blocks)
    named = zip((count for count, _ in worst), describe([block for _, block in worst]), strict=True)
    listed = "; ".join(f"{count:,} around {text[:80]!r}" for count, text in sorted(named, reverse=True))
    raise TooLargeError(
        f"its keys leave {'about ' if feature.sifts else ''}{pairs:,} pairs to compare, and the limit is "
        f"{most_pairs:,}. The worst blocks have {listed}.",
        "Add an equality condition, tighten a threshold, list a dummy value under `also_missing`, or raise "
        "--most-pairs.",
        setting=f"features.{feature.name}",
    )
