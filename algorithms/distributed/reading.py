"""How a task reads its pieces: with the readers of every other algorithm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from erbench.digests import Digests
from erbench.errors import InputError
from erbench.features import Batch, Feature, Totals
from erbench.rules import Rules
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Job, Notes, Packet, Runtime
from erbench.source import Source
from erbench.tables import Input, ReadOptions, open_input
from erbench.tables.columnar import MemoryTable


class Tally(NamedTuple):
    feature: int
    totals: Totals


class _Rows(MemoryTable):
    def place(self, part: int, row: int) -> str:
        return "in a row"


@dataclass(frozen=True)
class Reader:
    rules: Rules
    options: ReadOptions
    several_sources: bool

    def batches(self, pieces: Iterator[Piece], notes: Notes) -> Iterator[tuple[pa.LargeStringArray, Batch]]:
        """Each batch with its records' spelt ids. The driver is told what was read."""
        for piece in pieces:
            with piece.content() as content:
                source = Source(self._opened(piece, content), self.rules, share=(piece.share, piece.shares))
                for batch in source.batches():
                    ids = batch.cells[self.rules.id]
                    yield pc.utf8_replace_slice(ids, 0, 0, f"{piece.source}:") if self.several_sources else ids, batch
                notes.facts += source.census().readings

    def with_totals(self, runtime: Runtime) -> "Reader":
        """With features that are ready to run. Tasks count, and the driver adds their counts up."""
        if not any(feature.needs_totals for feature in self.rules.features):
            return self
        job = runtime.scan("count", self._count)
        features = [self._given(number, feature, job) for number, feature in enumerate(self.rules.features)]
        return replace(self, rules=replace(self.rules, features=tuple(features)))

    def _opened(self, piece: Piece, content: Path | pa.Table) -> Input:
        if isinstance(content, pa.Table):
            return Input(piece.source, [_Rows(content, piece.label)], [])
        try:
            opened = open_input(
                content, lambda source: self.rules.names_in(source).values(), self.options, piece.source
            )
        except InputError as error:
            raise InputError(str(error).replace(str(content), piece.label)) from None
        opened.tables[0].label = piece.label
        return opened

    def _count(self, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
        items: dict[int, list[Digests]] = {n: [] for n, f in enumerate(self.rules.features) if f.needs_totals}
        for _, batch in self.batches(pieces, notes):
            notes.counts["records"] += len(batch)
            for number, found in items.items():
                found.append(self.rules.features[number].count(batch))
        notes.facts += [Tally(number, Totals.summing(0, found)) for number, found in items.items()]
        yield from ()

    @staticmethod
    def _given(number: int, feature: Feature, job: Job) -> Feature:
        if not feature.needs_totals:
            return feature
        parts = [fact.totals for fact in job.facts if isinstance(fact, Tally) and fact.feature == number]
        return feature.given(Totals.adding(job.counts["records"], parts))
