"""How a task reads its pieces: with the readers of every other algorithm."""

from collections.abc import Iterator
from dataclasses import dataclass

from erbench.features import Batch
from erbench.rules import Rules
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Notes
from erbench.source import Source
from erbench.tables import ReadOptions


@dataclass(frozen=True)
class PieceReader:
    """The rules and read options that a task needs to turn pieces of the input into batches of records."""

    rules: Rules
    options: ReadOptions

    def batches(self, pieces: Iterator[Piece], notes: Notes) -> Iterator[Batch]:
        """Yield the records of the pieces in batches, and add a report of each table read to the task's notes."""
        for piece in pieces:
            with piece.opened(lambda source: self.rules.names_in(source).values(), self.options) as opened:
                source = Source(opened, self.rules, share=(piece.share, piece.shares))
                yield from source.batches()
                notes.facts += source.census().readings
