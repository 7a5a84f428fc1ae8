"""The engines `mapreduce` and `spark`: the same jobs on either runtime."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.engines.parts import CheckedBatch, InputPart, check_part, tally_part
from erbench.cleaning.wording.problems import Wording
from erbench.runtimes.accounting import check_count
from erbench.runtimes.launch import started_hadoop, started_spark
from erbench.runtimes.packets import received, send
from erbench.runtimes.pieces import File, Piece, is_uri, partitions_for, path_of
from erbench.runtimes.tasks import Job, Notes, Packet
from erbench.runtimes.text_parts import write_on_hadoop, write_on_spark
from erbench.tables import Input, ReadOptions, Table
from erbench.tables.inputs import Outcome

if TYPE_CHECKING:
    from erbench.runtimes.hadoop.filesystem import HadoopFiles
    from erbench.runtimes.hadoop.runtime import Hadoop
    from erbench.runtimes.spark.filesystem import SparkFiles
    from erbench.runtimes.spark.runtime import Spark

ListFiles = Callable[[Path, Callable[[], Any]], list[File]]
"""Lists the input's files, given a folder for copies and a way to the file systems behind URIs."""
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


@dataclass
class DistributedEngine:
    """The engine that runs each scan as a job on Spark or MapReduce, over the input's `files`."""

    runtime: "Spark | Hadoop"
    reader: PartReader
    files: list[File]
    folder: Path
    """The driver's, in which results wait."""
    file_system: Callable[[], "SparkFiles | HadoopFiles"]
    write_parts: Callable[[Job, Sequence[str], str], dict[str, str]]
    """The runtime's function from `text_parts`."""
    part_sizes: dict[int, int] = field(default_factory=dict)

    def opened(self) -> Input:
        """The input as the driver knows it, once the workers have opened its files."""
        tables: list[Table] = self.in_shares(_Layout, slice(None))
        tables[-1].reading = "; ".join(filter(None, [tables[-1].reading, self.files[-1].left_out]))
        return _InputOnWorkers(
            self.files[0].source, tables, [Path(path_of(file.address)) for file in self.files], engine=self
        )

    def in_shares(self, work: Callable[[Input], Any], files: slice) -> list[Any]:
        """What `work` makes of each of some files behind URIs, in a job with a task for each."""
        self.runtime.read_files(_numbered(self.files)[files])
        facts = dict(self.runtime.scan("survey", partial(_survey, self.reader, work)).facts)
        check_count("files that were opened", len(facts), len(self.files[files]))
        self.runtime.read_files(_numbered(self.files))
        return [facts[number] for number in sorted(facts)]

    def concluded(self, checker: Checker) -> Checker:
        """As `LocalEngine.concluded`, in one job that tallies and one that concludes."""
        tallies = self.runtime.scan("tally", partial(_tally, self.reader, checker, self.runtime.partitions))
        self.part_sizes = dict(tallies.facts)
        channels = list(map(str, checker.pending()))
        return checker.with_conclusions(
            self.runtime.reduce("conclude", partial(_conclude, checker), [tallies], channels).facts
        )

    def checked(self, checker: Checker, wording: Wording) -> Iterator[CheckedBatch]:
        """Yield the checked batches in the input's order. They arrive in any order, so they wait on disk."""
        checked = self.runtime.scan("check", partial(_check, self.reader, checker, wording))
        with tempfile.TemporaryDirectory(dir=self.folder) as waiting:
            for packet in self.runtime.fetched(checked):
                Path(waiting, f"{packet.channel}-{packet.bucket:09}").write_bytes(packet.payload)
            for _, files in groupby(sorted(Path(waiting).iterdir()), lambda file: file.name.partition("-")[0]):
                yield pickle.loads(b"".join(map(Path.read_bytes, files)))


class _Layout(Table):
    """All that the driver knows of a file behind a URI."""

    def __init__(self, share: Input) -> None:
        [table] = share.tables
        self.label, self.header, self.parts, self.reading = table.label, table.header, table.parts, table.reading
        self.lines_above, self.first_row_number = table.lines_above, table.first_row_number

    def read_typed(self, part: int, columns: Sequence[int]) -> NoReturn:
        raise TypeError("Only workers read a file behind a URI.")

    def locate(self, part: int, row: int) -> NoReturn:
        self.read_typed(part, ())


@dataclass(frozen=True, kw_only=True)
class _InputOnWorkers(Input):
    engine: DistributedEngine

    def in_shares(self, work: Callable[[Input], Outcome], files: slice = slice(None)) -> list[Outcome]:
        return self.engine.in_shares(work, files)


@contextmanager
def distributed(
    name: str, addresses: Sequence[object], list_files: ListFiles, reader: PartReader, options: dict[str, Any]
) -> Iterator[DistributedEngine]:
    """Start the engine `spark` or `mapreduce`, for the length of a `with` block. `options` go to the runtime.

    `addresses` are the input and the output, as they were given.
    """

    if name == "mapreduce":
        with ExitStack() as stack:
            hadoop, folder = stack.enter_context(started_hadoop(addresses, **options))
            stack.enter_context(hadoop.reading(_numbered(files := list_files(folder, lambda: hadoop.files))))
            yield DistributedEngine(
                hadoop, reader, files, folder, lambda: hadoop.files, partial(write_on_hadoop, hadoop)
            )
        return
    with started_spark(addresses, not any(map(is_uri, addresses)), **options) as (session, folder):
        from erbench.runtimes.spark.filesystem import SparkFiles
        from erbench.runtimes.spark.runtime import Spark

        files, out = list_files(folder, file_system := partial(SparkFiles, session)), str(addresses[-1])
        partitions = options.get("partitions") or partitions_for(files, session.sparkContext.defaultParallelism)
        # All workers can write beside an output that is a URI.
        spark = Spark(session, folder, options.get("scratch") or out.rpartition("/")[0], partitions)
        with spark.running():
            spark.read_files(_numbered(files))
            yield DistributedEngine(spark, reader, files, folder, file_system, partial(write_on_spark, spark))


def _numbered(files: list[File]) -> list[File]:
    return [file._replace(source=str(number)) for number, file in enumerate(files)]


def _survey(
    reader: PartReader, work: Callable[[Input], Any], pieces: Iterator[Piece], notes: Notes
) -> Iterator[Packet]:
    for piece in pieces:
        with piece.opened(lambda _: reader.wanted, reader.options) as opened:
            notes.facts.append((int(piece.source), work(opened)))
    yield from ()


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
