"""How a task reads its pieces: with the readers of every other algorithm."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from erbench.errors import InputError
from erbench.features import Batch
from erbench.rules import Rules
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Notes
from erbench.source import Source
from erbench.tables import Input, ReadOptions, open_input
from erbench.tables.columnar import MemoryTable


class _Rows(MemoryTable):
    def place(self, part: int, row: int) -> str:
        return "in a row"


@dataclass(frozen=True)
class Reader:
    rules: Rules
    options: ReadOptions

    def batches(self, pieces: Iterator[Piece], notes: Notes) -> Iterator[Batch]:
        """The driver is told what was read."""
        for piece in pieces:
            with piece.content() as content:
                source = Source(self._opened(piece, content), self.rules, share=(piece.share, piece.shares))
                yield from source.batches()
                notes.facts += source.census().readings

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
