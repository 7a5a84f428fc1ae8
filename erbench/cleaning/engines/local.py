"""The engines. They run one compiled rule set on the same parts, and differ only in where."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Protocol

import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.engines.parts import Checked, InputPart, check_part, tally_part
from erbench.core.progress import track
from erbench.core.threads import on_all_cores
from erbench.runtimes.packets import by_bucket
from erbench.tables import Input

_BUCKETS = 16


class CleaningEngine(Protocol):
    def concluded(self, checker: Checker) -> Checker:
        """With the conclusions that it is waiting for."""

    def checked(self, checker: Checker) -> Iterator[Checked]:
        """In the order of the input."""


class Local:
    """On all cores, holding a few parts at a time, and the tallies."""

    def __init__(self, opened: Input) -> None:
        self._parts = [
            InputPart(table, n, part) for n, table in enumerate(opened.tables) for part in range(table.parts)
        ]

    def concluded(self, checker: Checker) -> Checker:
        def tally(part: InputPart) -> list[tuple[int, int, pa.Table]]:
            return [(n, *share) for n, tally in tally_part(checker, _BUCKETS, part) for share in by_bucket(*tally)]

        partitions: defaultdict[tuple[int, int], list[pa.Table]] = defaultdict(list)
        for shares in track(on_all_cores(tally, self._parts), "Counting", len(self._parts)):
            for number, bucket, rows in shares:
                partitions[number, bucket].append(rows)

        def conclude(partition: tuple[int, int]) -> pl.DataFrame:
            [tallies] = pa.concat_tables(partitions.pop(partition)).combine_chunks().to_batches()
            return checker.concluding(partition[0], tallies)

        found = dict(zip(list(partitions), on_all_cores(conclude, list(partitions)), strict=True))
        return checker.given([(number, rows) for (number, _), rows in found.items()])

    def checked(self, checker: Checker) -> Iterator[Checked]:
        for batches in track(on_all_cores(partial(check_part, checker), self._parts), "Checking", len(self._parts)):
            yield from batches
