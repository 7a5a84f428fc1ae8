"""The cleaning engine that runs on this machine. Those of clusters have the same methods, and give the same results."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.engines.parts import CheckedBatch, InputPart, check_part, tally_part
from erbench.cleaning.wording.problems import Wording
from erbench.core.progress import track
from erbench.core.threads import on_all_cores
from erbench.runtimes.packets import by_bucket
from erbench.tables import Input

_MOST_BUCKETS, _PARTS_FOR_A_BUCKET = 16, 8


class LocalEngine:
    """The engine that uses this machine's cores. It holds only a few parts at a time, and the tallies."""

    def __init__(self, opened: Input) -> None:
        self.part_sizes: dict[int, int] = {}
        """The number of rows in each part, by its first place. It is empty until `concluded` has scanned the input."""
        self._parts = [
            InputPart(table, n, part) for n, table in enumerate(opened.tables) for part in range(table.parts)
        ]

    def concluded(self, checker: Checker) -> Checker:
        """Scan the input once, and return a copy of the checker in which its pending checks are concluded."""
        buckets = min(_MOST_BUCKETS, 1 + len(self._parts) // _PARTS_FOR_A_BUCKET)

        def tally(part: InputPart) -> list[tuple[int, int, pa.Table]]:
            tallies, self.part_sizes[part.first_place] = tally_part(checker, buckets, part)
            return [(n, *share) for n, tally in tallies for share in by_bucket(*tally)]

        partitions: defaultdict[tuple[int, int], list[pa.Table]] = defaultdict(list)
        for shares in track(on_all_cores(tally, self._parts, spare=1), "Counting", len(self._parts)):
            for number, bucket, rows in shares:
                partitions[number, bucket].append(rows)

        def conclude(partition: tuple[int, int]) -> tuple[int, pl.DataFrame]:
            [tallies] = pa.concat_tables(partitions.pop(partition)).combine_chunks().to_batches()
            return partition[0], checker.conclude(partition[0], tallies)

        return checker.with_conclusions(list(on_all_cores(conclude, list(partitions))))

    def checked(self, checker: Checker, wording: Wording) -> Iterator[CheckedBatch]:
        """Check every batch, and yield the results in the order of the input. No check may be pending."""
        checked = on_all_cores(partial(check_part, checker, wording), self._parts, spare=1)
        for batches in track(checked, "Checking", len(self._parts)):
            yield from batches
