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
from erbench.cleaning.engines.parts import Checked, InputPart, check_part, tally_part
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
    wanted: Sequence[str]
    options: ReadOptions

    def parts(self, pieces: Iterator[Piece]) -> Iterator[InputPart]:
        """A piece's source is its file's number."""
        for piece in pieces:
            with piece.opened(lambda _: self.wanted, self.options) as opened:
                [table] = opened.tables
                yield from (
                    InputPart(table, int(piece.source), n) for n in range(table.parts)[piece.share :: piece.shares]
                )


class Distributed:
    def __init__(self, runtime: Runtime, reader: PartReader, folder: Path) -> None:
        self._runtime, self._reader, self._folder = runtime, reader, folder

    def concluded(self, checker: Checker) -> Checker:
        tallies = self._runtime.scan("tally", partial(_tally, self._reader, checker, self._runtime.partitions))
        channels = list(map(str, checker.waiting()))
        return checker.given(self._runtime.reduce("conclude", partial(_conclude, checker), [tallies], channels).facts)

    def checked(self, checker: Checker) -> Iterator[Checked]:
        """Packets come in any order, so they wait on disk, under names that sort by place."""
        for packet in self._runtime.fetched(self._runtime.scan("check", partial(_check, self._reader, checker))):
            (self._folder / f"{packet.channel}-{packet.bucket:09}").write_bytes(packet.payload)
        for _, files in groupby(sorted(self._folder.glob("*-*")), lambda file: file.name.partition("-")[0]):
            yield pickle.loads(b"".join(map(Path.read_bytes, files)))


@contextmanager
def distributed(
    name: str, data: TableLike, opened: Input, reader: PartReader, options: dict[str, Any]
) -> Iterator[Distributed]:
    with tempfile.TemporaryDirectory(prefix="erbench-") as scratch:
        paths, folder = opened.files, Path(scratch).resolve()
        if not paths:
            pq.write_table(to_arrow(data), (paths := [folder / "table.parquet"])[0], row_group_size=BATCH_ROWS)
        files = [File(str(n), str(path.absolute()), path.stat().st_size, str(path)) for n, path in enumerate(paths)]
        with (spark_reading if name == "spark" else hadoop_reading)(files, **options) as runtime:
            yield Distributed(runtime, reader, folder)


def _tally(
    reader: PartReader, checker: Checker, buckets: int, pieces: Iterator[Piece], notes: Notes
) -> Iterator[Packet]:
    for part in reader.parts(pieces):
        for number, tally in tally_part(checker, buckets, part):
            yield from send(str(number), *tally)


def _conclude(checker: Checker, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    for number in checker.waiting():
        if tallies := received(packets, str(number)):
            notes.facts.append((number, checker.concluding(number, tallies)))
    yield from ()


def _check(reader: PartReader, checker: Checker, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
    for part in reader.parts(pieces):
        for checked in check_part(checker, part):
            payload = pickle.dumps(checked)
            for number, start in enumerate(range(0, len(payload), _PAYLOAD)):
                yield Packet(number, f"{checked.place:020}", payload[start : start + _PAYLOAD])
