"""One run: start its process, and read what it measured and answered."""

import os
import pickle
import signal
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import psutil

from erbench.api.evaluate import evaluate
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import entity_names
from erbench.experiments.clusters import Placement, Site
from erbench.experiments.config import LIMIT, AlgorithmConfig, Clock, Experiment
from erbench.experiments.datasets import DataFile
from erbench.experiments.execution import describe
from erbench.experiments.peers import outline
from erbench.experiments.records import Run
from erbench.experiments.supervising import Ending, supervise
from erbench.experiments.worker import Order
from erbench.metrics.gold import number_texts
from erbench.rules import Rules
from erbench.runtimes.hadoop.filesystem import HadoopFiles
from erbench.tables.cells import from_polars

_GRACE = 30


class Bench:
    """Measures runs of one rule set on one data set."""

    def __init__(self, data: DataFile, rules: Rules, truth: str | None, experiment: Experiment) -> None:
        self.data, self._rules, self._truth = data, rules, truth
        self._clock, self._timeout = experiment.clock, experiment.size.timeout
        self._memory_mb = experiment.size.memory_mb or 0.8 * psutil.virtual_memory().total / 1e6
        self._scores: dict[str, dict[str, Any]] = {}

    def brief(self, algorithm: AlgorithmConfig) -> Any:
        """What the algorithm is told, beside where the data is."""
        return outline(self._rules) if algorithm.peer else str(self._rules.path or "") or self._rules.definition

    def measure_on(self, cluster: Site, algorithm: AlgorithmConfig, scratch: Path, run: Run, code: Path | None) -> None:
        """Fill in the outcome. A run that ends well is `ok` until it is judged. It imports from `code` first."""
        placement, rules = cluster.place(algorithm), self.brief(algorithm)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(dir=scratch))).resolve()
            order_file, measures_file, log, out = (folder / f for f in ("order", "measures", "log", "out.parquet"))
            paths = [str(code), *sys.path] if code else sys.path
            data: Path | str = self.data.path
            target: Path | str = out
            if files := placement.files:
                data, target = self._uploaded(files, placement), f"{placement.data_uri}/{folder.name}.parquet"
                stack.callback(files.remove, target)
            warm, grace = self._clock is Clock.work, _GRACE if algorithm.runtime else 0
            order = Order(algorithm.function, placement.options, algorithm.peer, rules, data, target, warm, grace)
            order_file.write_bytes(pickle.dumps(tuple(order)))
            command = [sys.executable, "-P", "-m", "erbench.experiments.worker", str(order_file), str(measures_file)]
            environment = {**os.environ, "TMPDIR": str(folder), "PYTHONPATH": os.pathsep.join(paths)}
            ending = supervise(command, environment, log, self._timeout, self._memory_mb, placement.daemons, grace)

            finished = ending.limit is None and ending.exit_code == 0 and measures_file.exists()
            measures = pickle.loads(measures_file.read_bytes()) if finished else {}
            run.seconds = run.process_seconds = round(ending.seconds, 4)
            run.peak_mb = round(max(ending.peak_mb, measures.get("peak_mb", 0)), 1)
            if not finished or run.peak_mb > self._memory_mb:
                self._explain(run, ending, log.read_text(errors="replace"))
                return
            if self._clock is Clock.work:
                run.seconds = round(measures["seconds"], 4)
            run.stages = {stage: round(seconds, 4) for stage, seconds in measures.get("stages", {}).items()}
            run.comparisons, run.counters = measures.get("comparisons"), measures.get("counters", {})
            run.execution = describe(measures["tasks"]) if measures.get("tasks") else None
            self.read_answer(run, algorithm, stack.enter_context(files.fetched(str(target))) if files else out)
            run.scores = (run.scores or {}) | measures.get("scores", {}) or None

    def _uploaded(self, files: HadoopFiles, placement: Placement) -> str:
        uri = f"{placement.data_uri}/{self.data.digest}.parquet"
        if not files.exists(uri):
            files.run("-mkdir", "-p", str(placement.data_uri))
            files.put(self.data.path, uri)
        return uri

    def _explain(self, run: Run, ending: Ending, log: str) -> None:
        last_line = (log.strip().splitlines() or [f"it ended with exit code {ending.exit_code}"])[-1]
        if ending.limit == "timeout":
            run.status, run.error = "timeout", f"past the limit of {self._timeout:g} s"
        elif (run.peak_mb or 0) > self._memory_mb:
            run.status, run.error = "out_of_memory", f"past the limit of {self._memory_mb:,.0f} MB"
        elif ending.exit_code == -signal.SIGKILL:
            run.status, run.error = "out_of_memory", "killed from outside, which the system does when memory runs out"
        else:
            run.status, run.error = "out_of_memory" if "MemoryError" in last_line else "failed", last_line

    def read_answer(self, run: Run, algorithm: AlgorithmConfig, path: Path) -> None:
        if algorithm.function == LIMIT:
            run.status = "ok"
            return
        answer = pl.read_parquet(sorted(path.glob("part-*")) if path.is_dir() else path, glob=False)
        answer = _named(answer) if algorithm.peer else answer
        sizes = answer.group_by("entity").len().group_by(size="len").len().sort("size")
        run.status, run.fingerprint, run.entities = "ok", fingerprint(answer), int(sizes["len"].sum())
        run.entity_sizes = [list(row) for row in sizes.rows()]
        if self._truth and run.fingerprint not in self._scores and answer["id"].n_unique() == len(answer) > 0:
            scores = evaluate(answer, self.data.path, id_column=self._rules.id, cluster_column=self._truth).scores
            self._scores[run.fingerprint] = {"truth": self._truth, **asdict(scores)}
        run.scores = self._scores.get(run.fingerprint)


def _named(answer: pl.DataFrame) -> pl.DataFrame:
    """A peer labels its clusters as it likes. They get erbench's names here, off its clock."""
    ids = from_polars(answer["id"].cast(pl.String).fill_null(""))
    return entity_names(ids, number_texts(answer["entity"]))
