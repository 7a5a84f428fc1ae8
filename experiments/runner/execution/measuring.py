"""One run: start its process, and read what it measured and answered."""

import json
import os
import pickle
import signal
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import psutil
from polars.exceptions import PolarsError

from erbench.core.compiling.kernel_caches import SECOND_CACHE
from erbench.core.provenance import digest_of, git_commit
from erbench.errors import InputError, without_passwords
from erbench.experiments.runner.command import CommandCall
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Clock
from erbench.experiments.runner.execution import import_log
from erbench.experiments.runner.execution.cluster_sites import ClusterSite
from erbench.experiments.runner.execution.gold_isolation import without_gold
from erbench.experiments.runner.execution.job_spec import JobSpec
from erbench.experiments.runner.execution.supervising import ProcessEnding, supervise
from erbench.experiments.runner.execution.task_costs import describe
from erbench.experiments.runner.imported_code import Imports, python_path
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.runner.tool import OffTheClock
from erbench.runtimes.hadoop.filesystem import HadoopFiles
from erbench.runtimes.pieces import is_parquet

_GRACE = 30
_MOST_ATTEMPTS = 3
"""Of a run that compiles kernels. Which kernels a run calls may depend on the timing of its threads."""


class Measurer:
    """Takes the runs of one problem on one cluster, with an empty `scratch` folder for their files.

    The folder `copies` outlasts it, and keeps data sets without their gold, and the kernels that runs have compiled.
    """

    def __init__(self, study: Study, problem: Problem, site: ClusterSite, scratch: Path, copies: Path) -> None:
        self._copies, self._compiled = copies, (copies / "compiled").resolve()
        self._study, self._problem, self._site, self._scratch = study, problem, site, scratch
        self._clock, self._timeout = study.experiment.clock, study.experiment.size.timeout
        self._memory_mb = study.experiment.size.memory_mb or 0.8 * psutil.virtual_memory().total / 1e6

    @cached_property
    def oracle(self) -> str | None:
        """The fingerprint of the right answer, if the study has one."""
        return self._study.oracle(self._problem)

    @cached_property
    def _commit(self) -> str | None:
        return git_commit()

    @cached_property
    def _handed(self) -> Problem:
        """Made for the first new run, so that resuming past a problem costs nothing."""
        self._study.prepare(self._problem)
        (folder := self._scratch / "input").mkdir()
        return without_gold(self._problem, folder, self._copies)

    def measure(
        self, run: Run, competitor: Competitor, folder: Path = Path(), variables: Mapping[str, str] = {}
    ) -> Imports:
        """Take a run, fill in its outcome, and return what it imported. One that ends well is `ok` until it is judged.

        Its process starts in `folder`, with these environment `variables` set. If it had to compile a kernel, its
        times and memory say little about the competitor, so it is taken again.
        """
        environment = {**os.environ, "PYTHONPATH": python_path(), SECOND_CACHE: str(self._compiled), **variables}
        for _ in range(_MOST_ATTEMPTS):
            attempt, kernels = deepcopy(run), set(self._compiled.rglob("*"))
            (log := self._scratch / "imports").write_bytes(b"")
            self._take(attempt, competitor, folder, environment, log)
            attempt.has_compiled = set(self._compiled.rglob("*")) != kernels
            if not attempt.has_compiled:
                break
        vars(run).update(vars(attempt), commit=run.commit or self._commit)
        lines = (os.fsdecode(line).partition(" ") for line in log.read_bytes().splitlines())
        return {module: Path(file) for module, _, file in lines}

    def _take(self, run: Run, competitor: Competitor, cwd: Path, environment: dict[str, str], imports: Path) -> None:
        placement, declared = self._site.place(competitor), competitor.declared
        task_input = self._study.task_input(self._handed, declared.takes)
        if isinstance(task_input, str) and os.path.isfile(task_input):  # noqa: PTH113 - it may be too long for a path
            task_input = str(Path(task_input).absolute())  # the process may start in another folder
        gold = self._problem.gold and self._problem.gold.absolute()
        options = placement.options | ({"gold": gold} if declared.sees_gold else {})
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(dir=self._scratch)))
            job_file, measures_file, log, out = (folder / name for name in ("job", "measures", "log", "out.parquet"))
            options |= self._handed.keywords_for(competitor)
            data: Path | str = self._handed.data
            target: Path | str = out
            layout: dict[str, object] = {}
            if files := placement.files:
                data, layout = placement.arrange(self._uploaded(files, str(placement.data_uri), run, placement.parts))
                target = f"{placement.data_uri}/{folder.name}.parquet"
                stack.callback(files.remove, target)
            call = CommandCall(options, self._handed.data, task_input, folder) if competitor.is_command else None
            if call:
                task_input = call.words
            warm, grace = self._clock is Clock.work, _GRACE if declared.runtime else 0
            job = JobSpec(competitor.function, options, declared.is_tool, task_input, data, target, warm, grace)
            job_file.write_bytes(pickle.dumps(tuple(job)))
            command = [*placement.launcher, sys.executable, "-P", import_log.__file__, str(imports)]
            command += ["erbench.experiments.worker", str(job_file), str(measures_file)]
            if shares := placement.shares:
                stack.callback(shares.lift)
                rehearsed = f"{target}.rehearsal.parquet"
                if files:
                    stack.callback(files.remove, rehearsed)
                command.append(json.dumps({"quotas": shares.quotas(), "rehearsal_out": rehearsed}))
            environment = environment | {"TMPDIR": str(folder)}
            ending = supervise(command, environment, cwd, log, self._timeout, self._memory_mb, placement.daemons, grace)
            run.other_load = round(ending.other_load, 2)

            finished = ending.limit is None and ending.exit_code == 0 and measures_file.exists()
            measures = pickle.loads(measures_file.read_bytes()) if finished else {}
            run.seconds = run.process_seconds = round(ending.seconds, 4)
            run.user_seconds = run.process_user_seconds = round(ending.user_seconds, 4)
            run.peak_mb = round(max(ending.peak_mb, measures.get("peak_mb", 0)), 1)
            if not finished or run.peak_mb > self._memory_mb:
                self._explain(run, ending, log.read_text(errors="replace"))
                return
            if self._clock is Clock.work:
                run.seconds = round(measures["seconds"], 4)
                # The worker of an earlier revision does not report this.
                run.user_seconds = round(measures["user_seconds"], 4) if "user_seconds" in measures else None
            if usage := measures.get("usage"):  # of a command, without the process that launched it
                run.seconds = run.process_seconds = round(usage.seconds, 4)
                run.user_seconds = run.process_user_seconds = round(usage.user_seconds, 4)
                run.peak_mb = round(max(ending.peak_mb - usage.launcher_mb, usage.largest_process_mb), 1)
            run.stages = {stage: round(seconds, 4) for stage, seconds in measures.get("stages", {}).items()}
            run.comparisons, run.counters = measures.get("comparisons"), measures.get("counters", {})
            run.execution = describe(measures["tasks"]) | layout if measures.get("tasks") else None
            if ours := measures.get("off_the_clock"):
                _take_off(run, ours)
            run.status = "ok"
            if declared.gives_answer:
                answer = stack.enter_context(files.fetched(str(target))) if files else out
                try:
                    if call:
                        call.convert_answer(out)
                    if not answer.exists():
                        raise InputError("it wrote no answer to `out`")
                    self._study.measure(run, self._problem, answer)
                except (InputError, PolarsError, FileNotFoundError, NotADirectoryError) as error:
                    cause = str(error) if isinstance(error, InputError) else f"its answer cannot be read: {error}"
                    run.status, run.error, run.fingerprint = "failed", cause.partition("\n")[0], None
                    return
            run.scores = (run.scores or {}) | measures.get("scores", {}) or None

    def _uploaded(self, files: HadoopFiles, folder: str, run: Run, parts: int) -> str:
        data = self._handed.data
        if not (data.is_file() and is_parquet(data.name)):
            parts = 1
        uri = f"{folder}/{digest_of(run.data_digest, sorted(self._problem.gold_columns), parts)}{data.suffix}"
        if not files.exists(uri):
            files.run("-mkdir", "-p", folder)
            with TemporaryDirectory(dir=self._scratch) as in_parts:
                if parts > 1:
                    _write_in_parts(data, parts, Path(in_parts))
                    data = Path(in_parts)
                files.put(data, uri)
        return uri

    def _explain(self, run: Run, ending: ProcessEnding, log: str) -> None:
        last_line = without_passwords((log.strip().splitlines() or [f"it ended with exit code {ending.exit_code}"])[-1])
        if ending.limit == "timeout":
            run.status, run.error = "timeout", f"past the limit of {self._timeout:g} s"
        elif (run.peak_mb or 0) > self._memory_mb:
            run.status, run.error = "out_of_memory", f"past the limit of {self._memory_mb:,.0f} MB"
        elif ending.exit_code == -signal.SIGKILL:
            run.status, run.error = "out_of_memory", "killed from outside, which the system does when memory runs out"
        else:
            run.status, run.error = "out_of_memory" if "MemoryError" in last_line else "failed", last_line


def _write_in_parts(parquet: Path, parts: int, folder: Path) -> None:
    rows = pl.scan_parquet(parquet, glob=False)
    size = ceil(rows.select(pl.len()).collect().item() / parts)
    for part in range(parts):
        rows.slice(part * size, size).sink_parquet(folder / f"part-{part:05}.parquet", compression="snappy")


def _take_off(run: Run, ours: OffTheClock) -> None:
    for name, seconds in asdict(ours).items():
        for clock in (name, f"process_{name}"):
            if (total := getattr(run, clock)) is not None:
                setattr(run, clock, round(total - seconds, 4))
