"""Jobs on Spark: each is the map side of one shuffle of packets, and that shuffle is the only copy of its output."""

import gc
import pickle
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import RDD, TaskContext
from pyspark.sql import DataFrame, SparkSession

from erbench.runtimes.accounting import check_count
from erbench.runtimes.packets import unpack
from erbench.runtimes.pieces import File, Piece, is_uri, local_path, local_pieces
from erbench.runtimes.shipping import essentials, worker_fault
from erbench.runtimes.spark.dataframes import Batches, SparkInput, of_whole_files
from erbench.runtimes.spark.filesystem import SparkFiles
from erbench.runtimes.spark.session import as_job_errors, is_local, settings
from erbench.runtimes.spark.task_recorder import TaskRecorder
from erbench.runtimes.tasks import Job, Notes, Packet, Reduce, Runtime, Scan, as_task
from erbench.runtimes.uris import escape_glob

Shuffled = tuple[int, tuple[tuple[int, int, int], Packet]]
"""A partition, and a packet for it after its place in a fixed order: its shuffle, its task, and its number there."""

_NOTES, _CPU_TIME = "task notes", "task CPU time"
"""The channels on which a task reports to the driver. They go to a partition of their own, after the buckets."""
_PACKETS = "bucket int, channel string, payload binary"
_ARROW_PACKETS = pa.schema({"bucket": pa.int32(), "channel": pa.string(), "payload": pa.binary()})
_FOR_ARROW = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(8 << 20),
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}
# A row is a packet of up to half a megabyte, so batches and row groups must hold few of them.
_READING = {"spark.sql.parquet.columnarReaderBatchSize": "16", "spark.sql.files.maxPartitionBytes": str(32 << 20)}
_WRITING = {
    "compression": "none",
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled#payload": "false",
    "parquet.block.size": str(32 << 20),
    "parquet.page.size.row.check.min": "4",
    "parquet.page.size.row.check.max": "16",
}


class Spark(Runtime):
    """A `Runtime` on a SparkSession, whose scans read `inputs`. Use it inside `running`.

    Packets stay in the shuffle files of the executors, and Spark runs a task again if its files are lost. What must be
    stored apart from those is kept in `scratch` if that is a URI, and else in the local `folder`.
    """

    def __init__(self, session: SparkSession, folder: Path, scratch: str | None, partitions: int) -> None:
        self._session, self._context = session, session.sparkContext
        self._files = SparkFiles(session)
        self.inputs: list[SparkInput | list[Piece]] = []
        """DataFrames, or the pieces of local files, which have a task each."""
        self.recorder = TaskRecorder(session)
        self.scratch = (f"{scratch}/" if is_uri(scratch) else f"file://{folder}/") + self.recorder.group
        self._folders = 0
        self._shuffles: dict[str, RDD[Shuffled]] = {}
        self.partitions, self.tasks = partitions, self.recorder.tasks

    @contextmanager
    def running(self) -> Iterator[None]:
        """Set up the scratch folder, the job group and the session's settings for the block.

        However it ends, no job goes on and no scratch file stays. Spark's failures become `JobError`, or `InputError`
        if a worker lacks a module.
        """
        with ExitStack() as stack:
            stack.enter_context(settings(self._session, _FOR_ARROW))
            self._files.make_private_folder(self.scratch)
            stack.callback(self._files.remove, self.scratch)
            with self.recorder.recording(), as_job_errors():
                yield

    def for_dataframes(self) -> AbstractContextManager[None]:
        """Settings for a block that works on plain rows, and not on packets, with the runtime's partitions."""
        return settings(self._session, {"spark.sql.shuffle.partitions": str(self.partitions)})

    def read_files(self, files: list[File]) -> None:
        """Make these files the input of `scan`, once the workers have shown that they see them."""
        self.check_workers(files)
        pieces = list(local_pieces([file for file in files if not is_uri(file.address)], self.partitions))
        self.inputs = [pieces] if pieces else []
        if whole := [file for file in files if is_uri(file.address)]:
            self.inputs.append(of_whole_files(self._session, whole))

    def _scan(self, name: str, work: Scan) -> Job:
        folders: list[str] = []
        reported: list[Notes] = []
        for source in self.inputs:
            task = partial(_reporting, work, max((notes.number + 1 for notes in reported), default=0))
            if isinstance(source, list):
                folder, notes = self._run(name, self._context.parallelize(source, len(source)), task)
            else:
                folder, notes = self._scan_rows(name, source, task)
            folders.append(folder)
            reported += notes
        return Job.of(folders, reported)

    def _scan_rows(
        self, name: str, source: SparkInput, task: Callable[[Iterator[Piece]], Iterator[Packet]]
    ) -> tuple[str, list[Notes]]:
        """Records are numbered as they are read. So rows that may come in another order are read only once."""
        to_pieces, tasks = source.to_pieces, self._context.accumulator(0)

        def as_rows(batches: Batches) -> Batches:
            for packet in _timed(task, to_pieces(batches)):
                yield pa.RecordBatch.from_pylist([packet._asdict()], _ARROW_PACKETS)
            tasks.add(1)

        packets = source.frame.mapInArrow(as_rows, _PACKETS)
        if source.is_repeatable:
            return self._run(name, packets.rdd, _from_rows)
        packets = self.stored(packets, name, **_WRITING)
        with settings(self._session, _READING):
            folder, reported = self._run(name, packets.rdd, _from_rows)
        check_count(f"reports of the tasks of the job {name!r}", len(reported), tasks.value)
        return folder, reported

    def _reduce(self, name: str, work: Reduce, after: Job, channels: Collection[str], gather: bool) -> Job:
        shuffled = self._shuffled(after)
        if gather:  # the other channels are dropped by many tasks, and not by the one
            shuffled = shuffled.filter(lambda item: item[1][1].channel in channels).partitionBy(1, int)
        folder, reported = self._run(name, shuffled, partial(_reporting, partial(_reducing, work, channels, gather), 0))
        return Job.of([folder], reported)

    def _run(self, name: str, items: RDD[Any], task: Callable[[Any], Iterator[Packet]]) -> tuple[str, list[Notes]]:
        """Shuffle what `task` makes of each partition. Asking for the reports alone makes Spark run all the tasks."""
        number, buckets = len(self._shuffles), self.partitions
        keyed = items.mapPartitionsWithIndex(partial(_keyed, task, number, buckets))
        self._shuffles[key := f"shuffle {number}"] = shuffled = keyed.partitionBy(buckets + 1, int)
        reports = [packet for _, (_, packet) in self._context.runJob(shuffled, iter, [buckets])]
        for report in reports:
            if report.channel == _CPU_TIME:
                self.recorder.python_nanoseconds.update(pickle.loads(report.payload))
        self.recorder.end_stage(name)
        return key, [pickle.loads(report.payload) for report in reports if report.channel == _NOTES]

    def _shuffled(self, job: Job) -> RDD[Shuffled]:
        """The shuffles have one partitioner, so Spark unites them partition by partition."""
        shuffles = [self._shuffles[folder] for folder in job.folders]
        return self._context.union(shuffles) if shuffles else self._context.emptyRDD()

    def check_workers(self, inputs: Sequence[File], out: str | None = None) -> None:
        """Raise `InputError` unless the workers have this erbench, and see the local inputs, scratch and output folder.

        A local master is not checked.
        """
        if is_local(self._session):
            return
        paths = [str(path) for file in inputs if (path := local_path(file.address))]
        folders = [folder] if (folder := local_path(self.scratch)) else []
        if out and (target := local_path(out)):
            folders.append(next(folder for folder in target.parents if folder.exists()))
        with ExitStack() as stack:
            # A worker's own disk may have a folder of the same name, but not a file that the driver has just made.
            marks = [stack.enter_context(tempfile.NamedTemporaryFile(prefix=".erbench-", dir=path)) for path in folders]
            # Unlike a DataFrame's, an RDD's tasks start without Arrow.
            check = partial(worker_fault, essentials(), paths, [mark.name for mark in marks])
            tasks = self._context.defaultParallelism
            faults = self._context.parallelize(range(tasks), tasks).map(check).collect()
        self.recorder.end_stage("preflight")
        if fault := next(filter(None, faults), None):
            raise fault

    def _fetch(self, job: Job, channel: str | None) -> Iterator[Packet]:
        """All tasks store their packets at once. Spark would hand them over one whole partition after another."""
        if not self.scratch.startswith("file://"):
            with settings(self._session, _READING):
                rows = self.stored(self._frame(job, channel), "fetch", **_WRITING).toLocalIterator(True)
                yield from _from_rows(rows)
            return
        folder = Path(self._next_folder().removeprefix("file://"))
        names = self._packets(job, channel).mapPartitions(partial(_save, folder)).collect()
        self.recorder.end_stage("fetch")
        for path in filter(Path.exists, map(folder.joinpath, names)):  # the caller counts what a worker's own disk kept
            with path.open("rb") as file:
                path.unlink()  # so that it is gone once it has been read
                while file.peek(1):
                    yield pickle.load(file)

    def _packets(self, job: Job, channel: str | None) -> RDD[Packet]:
        packets = self._shuffled(job).map(lambda item: item[1][1])
        return packets.filter(lambda one: one.channel == channel if channel else one.channel not in (_NOTES, _CPU_TIME))

    def _frame(self, job: Job, channel: str | None) -> DataFrame:
        return self._session.createDataFrame(self._packets(job, channel), _PACKETS, verifySchema=False)

    def unpacked(self, job: Job, channel: str, columns: Mapping[str, str], kind: str = "long") -> DataFrame:
        """Some columns of a channel's packets, all `long` or `string`. `columns` maps new names to the packets'."""
        schema = pa.schema(dict.fromkeys(columns, pa.int64() if kind == "long" else pa.string()))

        def rows(batches: Batches) -> Batches:
            for payload in (payload for batch in batches for payload in batch["payload"].to_pylist()):
                table = unpack(payload).select(list(columns.values()))
                yield from table.rename_columns(schema.names).cast(schema).to_batches()

        return self._frame(job, channel).mapInArrow(rows, ", ".join(f"{name} {kind}" for name in columns))

    def stored(self, frame: DataFrame, name: str, **options: str) -> DataFrame:
        """Compute a DataFrame into the scratch folder, as the stage `name`, and return one that reads it from there.

        `options` are those of Spark's Parquet writer.
        """
        folder = self._next_folder()
        frame.write.options(**options).parquet(folder)
        self.recorder.end_stage(name)
        return self._session.read.schema(frame.schema).parquet(escape_glob(folder))

    def _next_folder(self) -> str:
        self._folders += 1
        return f"{self.scratch}/job-{self._folders}"


def _task_context() -> TaskContext:
    context = TaskContext.get()
    assert context
    return context


def _reporting(work: Scan, first_number: int, inputs: Iterator[Any]) -> Iterator[Packet]:
    notes = Notes(first_number + _task_context().partitionId())
    yield from as_task(lambda: work(inputs, notes), notes)
    yield Packet(0, _NOTES, pickle.dumps(notes))


def _timed(task: Callable[[Any], Iterator[Packet]], inputs: Iterator[Any]) -> Iterator[Packet]:
    before = time.process_time_ns()
    yield from task(inputs)
    yield Packet(0, _CPU_TIME, pickle.dumps({_task_context().taskAttemptId(): time.process_time_ns() - before}))
    # PySpark collects garbage after each task, and searching all imports takes longer than a small task does.
    if not gc.get_freeze_count():
        gc.collect()
        gc.freeze()


def _keyed(
    task: Callable[[Any], Iterator[Packet]], shuffle: int, buckets: int, partition: int, inputs: Iterator[Any]
) -> Iterator[Shuffled]:
    for number, packet in enumerate(_timed(task, inputs)):
        is_report = packet.channel in (_NOTES, _CPU_TIME)
        yield buckets if is_report else packet.bucket % buckets, ((shuffle, partition, number), packet)


def _reducing(
    work: Reduce, channels: Collection[str], gather: bool, items: Iterator[Shuffled], notes: Notes
) -> Iterator[Packet]:
    """A partition is one bucket. Its packets are put in order, so that a task that is run again sends the same."""
    packets = [packet for _, packet in sorted(placed for _, placed in items if placed[1].channel in channels)]
    assert gather or len({packet.bucket for packet in packets}) <= 1
    return work(0 if gather else packets[0].bucket, packets, notes) if packets else iter(())


def _from_rows(rows: Iterable[Any]) -> Iterator[Packet]:
    return (Packet(bucket, channel, bytes(payload)) for bucket, channel, payload in rows)


def _save(folder: Path, packets: Iterator[Packet]) -> Iterator[str]:
    """Write a file that no other attempt at the task writes, and yield its name."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / (name := f"part-{_task_context().taskAttemptId()}")).open("wb") as file:
        for packet in packets:
            pickle.dump(packet, file)
    yield name
