"""The heavy work that pipes have in common."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.core.digests import digest_texts
from erbench.core.progress import track
from erbench.core.threads import Outcome, on_all_cores, spans
from erbench.entities.blocks import first_equal
from erbench.entities.candidates import BlockPairs, Side
from erbench.model.pairs import Pairs
from erbench.tables.cells import from_polars


def map_chunks(
    description: str, work: Callable[..., Outcome], arrays: Sequence[NDArray[Any]], size: int
) -> Iterator[tuple[slice, Outcome]]:
    """Call `work(*chunks)` on chunks of the arrays, and yield each chunk's slice and result, in order.

    A chunk holds `size` positions along the arrays' last axis. `description` labels the progress bar.
    """
    parts = spans(arrays[0].shape[-1], size)
    results = on_all_cores(lambda span: work(*(array[..., span] for array in arrays)), parts)
    return zip(parts, track(results, description, len(parts)), strict=True)


class Engine:
    """The join that a blocker can use. A pipe has it as `context.engine`."""

    @staticmethod
    def pairs_sharing_a_key(keys: pl.DataFrame) -> Pairs:
        """The distinct pairs of records that have a key in common, from the columns `record` and `key`."""
        blocks, records = first_equal(digest_texts(from_polars(keys["key"]))), keys["record"].to_numpy()
        candidates = BlockPairs(blocks, records, np.full(len(records), Side.BOTH, np.uint8))
        return Pairs.distinct(candidates.listed(slice(0, candidates.pairs)))
