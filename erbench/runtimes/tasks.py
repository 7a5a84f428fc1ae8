"""What tasks exchange and report, on any runtime. Every Hadoop task imports this, so it stays light."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from erbench.core.threads import on_one_core
from erbench.errors import InputError
from erbench.runtimes.accounting import check_count

_SENT, _RECEIVED = "packets sent on ", "packets received"


class Packet(NamedTuple):
    """Many rows for one bucket. A shuffle moves whole packets, so no runtime spends anything on a single row."""

    bucket: int
    channel: str
    payload: bytes


@dataclass
class Notes:
    """What a task reports to the driver: counters, and any objects as `facts`. Of several attempts, only one counts."""

    number: int = 0
    """Unique among the tasks that read input."""
    counts: Counter[str] = field(default_factory=Counter)
    facts: list[Any] = field(default_factory=list)
    fault: InputError | None = None
    """Bad input, which another attempt would not mend."""


class Task(NamedTuple):
    """The measurements of one finished task. `start` and `end` are seconds since the epoch."""

    stage: str
    """Tasks of one stage may run at the same time."""
    host: str
    executor: str
    start: float
    end: float
    cpu_seconds: float
    shuffle_bytes: int


def stage_seconds(tasks: Sequence[Task]) -> dict[str, float]:
    """The wall time of each stage, from its first task's start to its last one's end.

    The last word of a task's `stage` is the runtime's own step, and is left out.
    """
    stages: dict[str, list[Task]] = {}
    for task in tasks:
        stages.setdefault(task.stage.rpartition(" ")[0], []).append(task)
    return {name: max(task.end for task in stage) - min(task.start for task in stage) for name, stage in stages.items()}


Scan = Callable[[Iterator[Any], Notes], Iterator[Packet]]
Reduce = Callable[[int, list[Packet], Notes], Iterator[Packet]]
"""Is given a bucket's number and all its packets, in any order."""


class Job(NamedTuple):
    """A finished job: where its output is, and its tasks' counters and facts taken together."""

    folders: list[str]
    """On Hadoop, addresses. Any other runtime knows the output by these names."""
    counts: Counter[str]
    facts: list[Any]

    @classmethod
    def of(cls, folders: list[str], reported: Sequence[Notes]) -> "Job":
        """Combine the tasks' notes, in the order of their numbers. If one of them met bad input, raise its error."""
        reported = sorted(reported, key=lambda notes: notes.number)
        if fault := next((notes.fault for notes in reported if notes.fault), None):
            raise fault
        counts = sum((notes.counts for notes in reported), Counter())
        return cls(folders, counts, [fact for notes in reported for fact in notes.facts])

    @classmethod
    def together(cls, jobs: Sequence["Job"]) -> "Job":
        """Several jobs as one, with all their output, counts and facts."""
        counts = sum((job.counts for job in jobs), Counter())
        return cls([one for job in jobs for one in job.folders], counts, [fact for job in jobs for fact in job.facts])

    @property
    def channels(self) -> list[str]:
        """The channels on which it sent packets."""
        return [name.removeprefix(_SENT) for name in self.counts if name.startswith(_SENT)]

    def after(self, earlier: "Job") -> "Job":
        """This job's output, with the counts and facts of an `earlier` job before its own."""
        counts = Counter({name: count for name, count in earlier.counts.items() if not name.startswith(_SENT)})
        return Job.together([Job([], counts, earlier.facts), self])


class Runtime(ABC):
    """What a dataflow needs of Spark or Hadoop: scans, reductions, and a way to read their output.

    A task may be run again after a worker is lost, so it must send the same rows whenever it is given the same packets
    in the same order. Packets are counted as they are sent, and a job that does not get them all raises `JobError`.
    """

    partitions: int
    tasks: list[Task]

    def scan(self, name: str, work: Scan) -> Job:
        """Apply `work` to the pieces of the input."""
        return self._scan(name, partial(_counting_sent, work))

    def scan_and_reduce(self, name: str, scan: Scan, reduce: Reduce) -> Job:
        """Run a scan, and reduce all its packets. On Hadoop that is one job.

        The result has the output of the reduction, and the counts and facts of both.
        """
        scanned = self.scan("scan", scan)
        return self.reduce(name, reduce, [scanned], scanned.channels).after(scanned)

    def reduce(
        self, name: str, work: Reduce, after: Sequence[Job], channels: Collection[str], *, gather: bool = False
    ) -> Job:
        """Apply `work` to each bucket of these channels. With `gather`, all their packets form bucket 0."""
        earlier = Job.together(after)
        job = self._reduce(name, partial(counted_reduce, work), earlier, channels, gather)
        sent = sum(earlier.counts[_SENT + channel] for channel in set(channels))
        check_count(f"packets in the input of the job {name!r}", job.counts[_RECEIVED], sent)
        return job

    def fetched(self, job: Job, channel: str | None = None) -> Iterator[Packet]:
        """Yield a job's packets, or those of one channel, on the driver. Their number is checked after the last."""
        arrived = 0
        for packet in self._fetch(job, channel):
            arrived += 1
            yield packet
        sent = sum(job.counts[_SENT + name] for name in ([channel] if channel else job.channels))
        check_count("packets in the last job's output", arrived, sent)

    @abstractmethod
    def _scan(self, name: str, work: Scan) -> Job: ...

    @abstractmethod
    def _reduce(self, name: str, work: Reduce, after: Job, channels: Collection[str], gather: bool) -> Job: ...

    @abstractmethod
    def _fetch(self, job: Job, channel: str | None) -> Iterator[Packet]: ...


def counted_reduce(work: Reduce, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    """Run `work` on a bucket, and note how many packets it received and sent, for the runtime's checks."""
    notes.counts[_RECEIVED] += len(packets)
    return _counting_sent(partial(work, bucket), packets, notes)


def _counting_sent(work: Callable[[Any, Notes], Iterator[Packet]], inputs: Any, notes: Notes) -> Iterator[Packet]:
    for packet in work(inputs, notes):
        notes.counts[_SENT + packet.channel] += 1
        yield packet


def as_task(outputs: Callable[[], Iterable[Any]], notes: Notes) -> Iterator[Any]:
    """Yield a task's outputs on one core. An `InputError` ends them and goes into the notes, so it is not retried."""
    try:
        with on_one_core():
            yield from outputs()
    except InputError as error:
        notes.fault = error
