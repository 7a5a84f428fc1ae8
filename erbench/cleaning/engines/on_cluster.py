"""The engines `mapreduce` and `spark`: the same jobs on either runtime. Workers check, and the driver writes."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.engines.local import CleaningEngine
from erbench.cleaning.engines.parts import CheckedBatch, InputPart, check_part, tally_part
from erbench.cleaning.wording.problems import Wording
from erbench.runtimes.launch import hadoop_reading, spark_reading
from erbench.runtimes.packets import received, send
from erbench.runtimes.pieces import File, Piece
from erbench.runtimes.tasks import Notes, Packet, Runtime
from erbench.tables import Input, ReadOptions, TableLike
from erbench.tables.inputs import to_arrow
from erbench.tables.table import BATCH_ROWS

_PAYLOAD = 400_000


@dataclass(frozen=True)
class PartReader:
    """How a worker opens its pieces of the input: the columns by which a header is found, and the user's options."""

    wanted: Sequence[str]
    options: ReadOptions

    def parts(self, pieces: Iterator[Piece]) -> Iterator[InputPart]:
        """Yield the parts of the input that these pieces stand for. A piece's source is its file's number."""
        for piece in pieces:
            with piece.opened(lambda _: self.wanted, self.options) as opened:
                [table] = opened.tables
                yield from (
                    InputPart(table, int(piece.source), n) for n in range(table.parts)[piece.share :: piece.shares]
                )


class DistributedEngine(CleaningEngine):
    """The engine that runs each scan as a job on Spark or MapReduce. Results wait in the driver's `folder`."""

    def __init__(self, runtime: Runtime, reader: PartReader, folder: Path) -> None:
        self._runtime, self._reader, self._folder = runtime, reader, folder
        self.part_sizes: dict[int, int] = {}

    def concluded(self, checker: Checker) -> Checker:
        tallies = self._runtime.scan("tally", partial(_tally, self._reader, checker, self._runtime.partitions))
        self.part_sizes = dict(tallies.facts)
        channels = list(map(str, checker.pending()))
        return checker.with_conclusions(
            self._runtime.reduce("conclude", partial(_conclude, checker), [tallies], channels).facts
        )

    def checked(self, checker: Checker, wording: Wording) -> Iterator[CheckedBatch]:
        """Yield the checked batches in the input's order. They arrive in any order, so they wait on disk."""
        checked = self._runtime.scan("check", partial(_check, self._reader, checker, wording))
        for packet in self._runtime.fetched(checked):
            (self._folder / f"{packet.channel}-{packet.bucket:09}").write_bytes(packet.payload)
        for _, files in groupby(sorted(self._folder.glob("*-*")), lambda file: file.name.partition("-")[0]):
            yield pickle.loads(b"".join(map(Path.read_bytes, files)))


@contextmanager
def distributed(
    name: str, data: TableLike, opened: Input, reader: PartReader, options: dict[str, Any]
) -> Iterator[DistributedEngine]:
    """Start the engine `spark` or `mapreduce` on an input, for the length of a `with` block.

    A table in memory is first written to a temporary Parquet file, for workers to read. `options` go to the runtime.
    """
    with tempfile.TemporaryDirectory(prefix="erbench-") as scratch:
        paths, folder = opened.files, Path(scratch).resolve()
        if not paths:
            pq.write_table(to_arrow(data), (paths := [folder / "table.parquet"])[0], row_group_size=BATCH_ROWS)
        files = [File(str(n), str(path.absolute()), path.stat().st_size, str(path)) for n, path in enumerate(paths)]
        files = [file._replace(folder_cells=own.folder_cells) for file, own in zip(files, opened.tables, strict=True)]
        with (spark_reading if name == "spark" else hadoop_reading)(files, **options) as runtime:
            yield DistributedEngine(runtime, reader, folder)


def _tally(
    reader: PartReader, checker: Checker, buckets: int, pieces: Iterator[Piece], notes: Notes
) -> Iterator[Packet]:
    for part in reader.parts(pieces):
        tallies, size = tally_part(checker, buckets, part)
        notes.facts.append((part.first_place, size))
        for number, tally in tallies:
            yield from send(str(number), *tally)


def _conclude(checker: Checker, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    for number in checker.pending():
        if tallies := received(packets, str(number)):
            notes.facts.append((number, checker.conclude(number, tallies)))
    yield from ()


def _check(
    reader: PartReader, checker: Checker, wording: Wording, pieces: Iterator[Piece], notes: Notes
) -> Iterator[Packet]:
    for part in reader.parts(pieces):
        for checked in check_part(checker, wording, part):
            payload = pickle.dumps(checked)
            for number, start in enumerate(range(0, len(payload), _PAYLOAD)):
                yield Packet(number, f"{checked.place:020}", payload[start : start + _PAYLOAD])
