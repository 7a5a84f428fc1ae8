"""The script that mrjob runs for every task. What the task does comes in a pickled plan."""

import os
import pickle
import socket
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mrjob.job import MRJob
from mrjob.step import MRStep

from erbench.runtimes.hadoop.filesystem import HadoopFiles
from erbench.runtimes.tasks import Notes, Task, as_task

Lines = Callable[[Iterator[bytes], Notes], Iterator[bytes]]
"""A whole mapper or reducer. Lines come and go with their ends; a reducer's are sorted by their key alone."""


class JobPlan(NamedTuple):
    """What every task of a job is sent: the stage's name, its code, and the folder for the tasks' reports."""

    stage: str
    mapper: bytes
    reducer: bytes | None
    """Each a pickled `Lines`: apart, so that a light mapper does not load its reducer's libraries."""
    reports: str
    files: HadoopFiles | None
    """Set where `reports` is a URI."""


class PlannedJob(MRJob):  # type: ignore[misc]
    """An mrjob job of one step, which runs the `JobPlan` in the file `--plan` and leaves a report of each task."""

    def configure_args(self) -> None:
        """Add `--plan`, a file that mrjob uploads beside every task."""
        super().configure_args()
        self.add_file_arg("--plan")

    def steps(self) -> list[MRStep]:
        """The job's one step, which has a reduce phase only if the plan has a reducer."""
        # These only tell mrjob which phases there are: run_mapper and run_reducer take whole streams.
        return [MRStep(mapper=self.run_mapper, reducer=self.run_reducer if self._plan().reducer else None)]

    def run_mapper(self, step_num: int = 0) -> None:
        """Run the plan's mapper on the task's whole input."""
        self._run_task("map", self._plan().mapper)

    def run_reducer(self, step_num: int = 0) -> None:
        """Run the plan's reducer on the task's whole input."""
        self._run_task("reduce", self._plan().reducer or b"")

    def _plan(self) -> JobPlan:
        return JobPlan(*pickle.loads(Path(self.options.plan).read_bytes()))

    def _run_task(self, phase: str, pickled: bytes) -> None:
        is_own_process = __name__ == "__main__"
        before = 0.0 if is_own_process else time.process_time()
        start = time.time() - (time.process_time() - before)
        plan, lines, written = self._plan(), self._read_input(), 0
        notes, work = Notes(int(os.environ["mapreduce_task_partition"])), pickle.loads(pickled)  # noqa: SIM112
        name = f"{phase}-{notes.number}"  # so a second attempt's report takes the place of the first's
        for line in as_task(lambda: work(lines, notes), notes):
            written += self.stdout.write(line)
        deque(lines, 0)  # Hadoop fails a task that leaves its input unread
        self.stdout.flush()

        host, shuffled = socket.gethostname(), written if phase == "map" and plan.reducer else 0
        task = Task(f"{plan.stage} {phase}", host, host, start, time.time(), time.process_time() - before, shuffled)
        with tempfile.TemporaryDirectory(dir=None if plan.files else plan.reports) as folder:
            report = Path(folder, name)
            report.write_bytes(pickle.dumps((notes, task)))
            if plan.files:
                plan.files.put(report, f"{plan.reports}/{name}")
            else:
                report.replace(Path(plan.reports, name))


if __name__ == "__main__":
    PlannedJob.run()
