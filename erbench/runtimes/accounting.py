"""Checks that a run lost nothing between its jobs. A file system that workers do not share can lose data silently."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from erbench.errors import JobError
from erbench.runtimes.tasks import Job, Notes, Packet, Reduce, Runtime, Scan

_SENT, _RECEIVED = "packets sent on ", "packets received"


class Audited:
    """A `Runtime` that runs its jobs on another, and raises `JobError` unless all packets that were sent arrive."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self.partitions, self.tasks = runtime, runtime.partitions, runtime.tasks

    def scan(self, name: str, work: Scan) -> Job:
        """Apply `work` to the pieces of the input, and count the packets that it sends."""
        return self._runtime.scan(name, partial(_scanning, work))

    def reduce(
        self, name: str, work: Reduce, after: Sequence[Job], channels: Collection[str], *, gather: bool = False
    ) -> Job:
        """Apply `work` to each bucket of these channels, and check that the buckets held all that was sent on them."""
        job = self._runtime.reduce(name, partial(_reducing, work), after, channels, gather=gather)
        sent = sum(earlier.counts[_SENT + channel] for earlier in after for channel in set(channels))
        check_count(f"packets in the input of the job {name!r}", job.counts[_RECEIVED], sent)
        return job

    def fetched(self, job: Job, channel: str | None = None) -> Iterator[Packet]:
        """Yield a job's packets, or those of one channel, on the driver. Their number is checked after the last."""
        found = 0
        for packet in self._runtime.fetched(job, channel):
            found += 1
            yield packet
        sent = sum(count for name, count in job.counts.items() if name.startswith(_SENT))
        check_count("packets in the last job's output", found, job.counts[_SENT + channel] if channel else sent)


def check_count(what: str, found: int, expected: int) -> None:
    """Raise `JobError` unless as many things were found as expected. `what` names them, as in "rows in the output"."""
    if found != expected:
        raise lost_data(f"There are {found:,} {what}, and there should be {expected:,}.")


def lost_data(evidence: str) -> JobError:
    """The error to raise when a run's counts do not add up. `evidence` is a sentence that says which."""
    return JobError(
        f"{evidence} So the run was stopped, with no result. "
        "Check that the driver and all workers share --scratch and the output's folder, and run it again."
    )


def _scanning(work: Scan, pieces: Iterator[Any], notes: Notes) -> Iterator[Packet]:
    return _counted(work(pieces, notes), notes)


def _reducing(work: Reduce, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    notes.counts[_RECEIVED] += len(packets)
    return _counted(work(bucket, packets, notes), notes)


def _counted(packets: Iterable[Packet], notes: Notes) -> Iterator[Packet]:
    for packet in packets:
        notes.counts[_SENT + packet.channel] += 1
        yield packet
