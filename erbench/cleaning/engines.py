"""The engines. They run one compiled rule set on the same parts, and differ only in where."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Protocol

import polars as pl
import pyarrow as pa

from erbench.cleaning.checking import Checker
from erbench.cleaning.parts import Checked, Part, check_part, tally_part
from erbench.cores import on_all_cores
from erbench.progress import track
from erbench.runtimes.packets import by_bucket
from erbench.tables import Input

_BUCKETS = 16


class Engine(Protocol):
    def concluded(self, checker: Checker) -> Checker:
        """With the conclusions that it is waiting for."""

    def checked(self, checker: Checker) -> Iterator[Checked]:
        """In the order of the input."""


class Local:
    """On all cores, holding a few parts at a time, and the tallies."""

    def __init__(self, opened: Input) -> None:
        self._parts = [Part(table, n, part) for n, table in enumerate(opened.tables) for part in range(table.parts)]

    def concluded(self, checker: Checker) -> Checker:
        def tally(part: Part) -> list[tuple[int, int, pa.Table]]:
            return [(n, *share) for n, tally in tally_part(checker, _BUCKETS, part) for share in by_bucket(*tally)]

        piles: defaultdict[tuple[int, int], list[pa.Table]] = defaultdict(list)
        for shares in track(on_all_cores(tally, self._parts), "Counting", len(self._parts)):
            for number, bucket, rows in shares:
                piles[number, bucket].append(rows)

        def conclude(pile: tuple[int, int]) -> pl.DataFrame:
            [tallies] = pa.concat_tables(piles.pop(pile)).combine_chunks().to_batches()
            return checker.concluding(pile[0], tallies)

        found = dict(zip(list(piles), on_all_cores(conclude, list(piles)), strict=True))
        return checker.given([(number, rows) for (number, _), rows in found.items()])

    def checked(self, checker: Checker) -> Iterator[Checked]:
        for batches in track(on_all_cores(partial(check_part, checker), self._parts), "Checking", len(self._parts)):
            yield from batches
