"""The study of cleaning: the engines and pandera on `motor`, from CSV to all outputs."""

import os
from collections.abc import Generator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from erbench import configs
from erbench.api.generate import faults_beside, generate
from erbench.cleaning.loading import load_checks
from erbench.core.provenance import digest_of, file_digest
from erbench.entities.fingerprint import fingerprint
from erbench.experiments.clusters import site
from erbench.experiments.config import AlgorithmConfig, Experiment
from erbench.experiments.datasets import DataFile
from erbench.experiments.measuring import Bench
from erbench.experiments.planning import Planner, Task, check_algorithms
from erbench.experiments.records import Run
from erbench.rules import Rules


class CleaningStudy:
    """A tool is `function(data, rules, folder)`. All must flag the same cells by the same rules."""

    def __init__(self, experiment: Experiment) -> None:
        check_algorithms(experiment)
        self._experiment, self._planner = experiment, Planner(experiment)

    def tasks(self, scratch: Path, done: list[Run]) -> Generator[Task, None, None]:
        experiment = self._experiment
        for records in experiment.records:
            with TemporaryDirectory(dir=scratch) as folder:
                path = Path(folder, "motor.csv").resolve()
                generate("motor", records, out=path, seed=experiment.dataset.seed, **experiment.dataset.options)
                os.sync()  # or the first run would wait for this file to reach the disk
                bench = _Bench(
                    DataFile(path, "motor", records, {"content": file_digest(path)}), Rules(()), None, experiment
                )
                for workers in self._planner.cluster_sizes():
                    with site(experiment.cluster, workers, scratch) as cluster:
                        for run in self._planner.runs("cleaning", lambda _: "motor", packs(), bench.data, workers):
                            algorithm = experiment.algorithms[run.algorithm]
                            yield Task(run, partial(bench.measure_on, cluster, algorithm, scratch), lambda: None)


def packs() -> dict[str, str]:
    """A run is of these files too."""
    folder = configs.group("checks")["motor"].parent
    return {"packs": digest_of(*(file_digest(file) for file in sorted(folder.glob("*.*"))))}


class _Bench(Bench):
    def brief(self, algorithm: AlgorithmConfig) -> Any:
        """For pandera, the element level as plain data."""
        if algorithm.function.endswith(":engine"):
            return "motor"
        columns = (loaded := load_checks("motor")).rules.columns
        shared = {name: rule.model_dump(exclude_unset=True) for name, rule in columns.items()}
        for name, rule in columns.items():
            if rule.lookup:
                shared[name]["lookup"] = sorted(set(pl.read_csv(rule.lookup.file)[name]))
        return {"columns": shared, "folder": loaded.files[0].parent}

    def read_answer(self, run: Run, algorithm: AlgorithmConfig, path: Path) -> None:
        found, planted = (
            pl.read_csv(file, infer_schema=False) for file in (path / "anomalies.csv", faults_beside(self.data.path))
        )
        cells = found.select(id="row", entity=pl.concat_str("column", "rule", separator="\t"))
        run.status, run.fingerprint = "ok", fingerprint(cells)
        run.counters |= {
            "anomalies": len(found),
            "planted": len(planted),
            "missed": len(planted.join(found, planted.columns, "anti")),
            "sound rows flagged": found.join(planted, "row", "anti")["row"].n_unique(),
        }
