"""Jobs on Spark: DataFrames of packets, with all Python in `mapInArrow`."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import AccumulatorParam, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from erbench.runtimes.shipping import essentials, preflight
from erbench.runtimes.spark.dataframes import Batches, SparkInput
from erbench.runtimes.spark.filesystem import SparkFiles
from erbench.runtimes.spark.session import as_job_errors, is_local, settings
from erbench.runtimes.tasks import Job, Notes, Packet, Reduce, Scan, Task, as_task

_PACKETS = "bucket int, channel string, payload binary"
_ARROW_PACKETS = pa.schema({"bucket": pa.int32(), "channel": pa.string(), "payload": pa.binary()})
# A row is a packet of up to half a megabyte, so batches and row groups must hold few of them.
_FOR_LARGE_ROWS = {
    "spark.sql.parquet.columnarReaderBatchSize": "16",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(8 << 20),
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}
_WRITING = {
    "compression": "none",
    "parquet.enable.dictionary": "false",
    "parquet.block.size": str(32 << 20),
    "parquet.page.size.row.check.min": "4",
    "parquet.page.size.row.check.max": "16",
}


class _Appending(AccumulatorParam[list[Any]]):
    def zero(self, value: list[Any]) -> list[Any]:
        return []

    def addInPlace(self, value1: list[Any], value2: list[Any]) -> list[Any]:  # noqa: N802 - Spark's name
        return value1 + value2


class Spark:
    """A `Runtime` on a SparkSession, whose scans read `inputs`. Use it inside `running`.

    Every job ends in Parquet files. That cuts the lineage, and unlike `localCheckpoint` it survives a worker.
    """

    def __init__(self, session: SparkSession, scratch: str, partitions: int) -> None:
        self._session, self._context = session, session.sparkContext
        self.inputs: list[SparkInput] = []
        self._group = f"erbench-{secrets.token_hex(6)}"
        self.scratch = f"{scratch}/{self._group}"
        self._jobs = 0
        self._python_seconds: dict[int, float] = {}
        self._stages_seen: set[int] = set()
        self.partitions = partitions
        self.tasks: list[Task] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Set up the scratch folder, the job group and the session's settings for the block.

        However it ends, no job goes on and no scratch file stays. Spark's failures become `JobError`.
        """
        files = SparkFiles(self._session)
        with ExitStack() as stack:
            stack.enter_context(settings(self._session, _FOR_LARGE_ROWS))
            files.make_private_folder(self.scratch)
            stack.callback(files.remove, self.scratch)
            for name in ("spark.jobGroup.id", "spark.job.description", "spark.job.interruptOnCancel"):
                stack.callback(self._context.setLocalProperty, name, self._context.getLocalProperty(name))  # type: ignore[arg-type]
            self._context.setJobGroup(self._group, "erbench", interruptOnCancel=True)
            stack.callback(self._context.cancelJobGroup, self._group)
            with as_job_errors():
                yield

    def scan(self, name: str, work: Scan) -> Job:
        folders: list[str] = []
        reported: list[Notes] = []
        for frame, to_pieces in self.inputs:
            first_number = max((notes.number + 1 for notes in reported), default=0)
            folder, own = self._run(name, frame, partial(_scanning, work, to_pieces), first_number)
            folders.append(folder)
            reported += own
        return Job.of(folders, reported)

    def reduce(
        self, name: str, work: Reduce, after: Sequence[Job], channels: Collection[str], *, gather: bool = False
    ) -> Job:
        packets = self.packets(after).where(sql.col("channel").isin(*channels))
        buckets = packets.coalesce(1) if gather else packets.repartitionById(self.partitions, "bucket")
        folder, reported = self._run(name, buckets, partial(_reducing, work, gather), 0)
        return Job.of([folder], reported)

    def check_workers(self, paths: Sequence[str]) -> None:
        """Raise `InputError` unless the workers have this erbench and see these paths. A local master is not checked.

        The check replaces `inputs`, so call it before setting them.
        """
        if not is_local(self._session):
            tasks = self._context.defaultParallelism
            self.inputs = [SparkInput(self._session.range(tasks, numPartitions=tasks), iter)]
            self.scan("preflight", partial(preflight, paths, essentials()))

    def fetched(self, job: Job) -> Iterator[Packet]:
        if self.scratch.startswith("file://"):
            files = (
                file for folder in job.folders for file in sorted(Path(folder.removeprefix("file://")).glob("part-*"))
            )
            batches = (batch for file in files for batch in pq.ParquetFile(file, pre_buffer=False).iter_batches(16))
            yield from (Packet(**row) for batch in batches for row in batch.to_pylist())
            return
        with settings(self._session, {"spark.sql.files.maxPartitionBytes": _WRITING["parquet.block.size"]}):
            yield from (Packet(row[0], row[1], bytes(row[2])) for row in self.packets([job]).toLocalIterator())

    def packets(self, jobs: Sequence[Job]) -> DataFrame:
        """The stored output of some jobs, as a DataFrame with a row for each packet."""
        return self._session.read.schema(_PACKETS).parquet(*(folder for job in jobs for folder in job.folders))

    def note_tasks(self, name: str) -> None:
        """Add to `tasks` those that succeeded since the last call, under the stage name `name`.

        Spark's CPU time leaves out Python's, which is added.
        """
        context, tracker = self._context._jsc.sc(), self._context.statusTracker()
        context.listenerBus().waitUntilEmpty()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self._group)))
        for stage in sorted({stage for job in jobs for stage in job.stageIds} - self._stages_seen):
            self._stages_seen.add(stage)
            info = tracker.getStageInfo(stage)
            for attempt in range(info.currentAttemptId + 1 if info else 0):
                tasks = context.statusStore().taskList(stage, attempt, 1 << 30).iterator()
                while tasks.hasNext():
                    if (task := tasks.next()).status() == "SUCCESS":
                        self.tasks.append(self._described(f"{name} {stage}", task))

    def _described(self, stage: str, task: Any) -> Task:
        metrics, start = task.taskMetrics().get(), task.launchTime().getTime() / 1e3
        in_java = (metrics.executorCpuTime() + metrics.executorDeserializeCpuTime()) / 1e9
        cpu = in_java + self._python_seconds.get(task.taskId(), 0)
        end, shuffled = start + task.duration().get() / 1e3, metrics.shuffleWriteMetrics().bytesWritten()
        return Task(stage, task.host(), task.executorId(), start, end, cpu, shuffled)

    def _run(
        self, name: str, frame: DataFrame, work: Callable[[Batches, Notes], Iterator[Packet]], first_number: int
    ) -> tuple[str, list[Notes]]:
        # The work is in the stage that writes, for which Spark counts an accumulator once for each task.
        reported = self._context.accumulator([], _Appending())

        def task(batches: Batches) -> Batches:
            context, before = TaskContext.get(), time.process_time()
            assert context
            notes = Notes(first_number + context.partitionId())
            for packet in as_task(lambda: work(batches, notes), notes):
                yield pa.RecordBatch.from_pylist([packet._asdict()], _ARROW_PACKETS)
            reported.add([(notes, context.taskAttemptId(), time.process_time() - before)])

        self._jobs += 1
        folder = f"{self.scratch}/job-{self._jobs}"
        frame.mapInArrow(task, _PACKETS).write.options(**_WRITING).parquet(folder)
        self._python_seconds |= {attempt: seconds for _, attempt, seconds in reported.value}
        self.note_tasks(name)
        return folder, list({notes.number: notes for notes, _, _ in reported.value}.values())


def _scanning(
    work: Scan, to_pieces: Callable[[Batches], Iterator[Any]], batches: Batches, notes: Notes
) -> Iterator[Packet]:
    return work(to_pieces(batches), notes)


def _reducing(work: Reduce, gather: bool, batches: Batches, notes: Notes) -> Iterator[Packet]:
    """A partition is one bucket."""
    packets = [Packet(**row) for batch in batches for row in batch.to_pylist()]
    return work(0 if gather else packets[0].bucket, packets, notes) if packets else iter(())
