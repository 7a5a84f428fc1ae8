"""How well `clean` finds and mends the wrong cells of public sets, which have a dirty and a clean file."""

from collections.abc import Generator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.cleaning import packs
from erbench.experiments.clusters import site
from erbench.experiments.config import AlgorithmConfig, Experiment
from erbench.experiments.datasets import DataFile
from erbench.experiments.measuring import Bench
from erbench.experiments.planning import Planner, Task
from erbench.experiments.records import Run
from erbench.metrics import Score
from erbench.rules import Rules


class DetectionStudy:
    """Each set is checked by the built-in pack of its name. A cell is wrong when the two files spell it differently."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._planner, self._benches = experiment, Planner(experiment), []
        for name in experiment.sets:
            dirty = Path(experiment.dataset.path or "", name, "dirty.csv").resolve()
            if not (dirty.is_file() and dirty.with_name("clean.csv").is_file()):
                raise InputError(
                    f"dataset.path: name a folder that holds {name}/dirty.csv and clean.csv. See docs/quality.md."
                )
            data = DataFile(dirty, name, len(_read(dirty)), {"content": file_digest(dirty)})
            self._benches.append(_Bench(data, Rules(()), None, experiment))

    def tasks(self, scratch: Path, done: list[Run]) -> Generator[Task, None, None]:
        with site(self._experiment.cluster, None, scratch) as cluster:
            for bench in self._benches:
                for run in self._planner.runs("cleaning", lambda _: "its pack", packs(), bench.data, None):
                    algorithm = self._experiment.algorithms[run.algorithm]
                    yield Task(run, partial(bench.measure_on, cluster, algorithm, scratch), lambda: None)


class _Bench(Bench):
    def brief(self, algorithm: AlgorithmConfig) -> Any:
        return self.data.name

    def read_answer(self, run: Run, algorithm: AlgorithmConfig, path: Path) -> None:
        dirty, truth = _read(self.data.path), _read(self.data.path.with_name("clean.csv")).to_numpy()
        is_wrong, is_flagged = dirty.to_numpy() != truth, np.zeros(dirty.shape, np.bool_)
        for row, column in _read(path / "anomalies.csv")["row", "column"].rows():
            is_flagged[int(row) - 1, dirty.get_column_index(column)] = True
        fixes = _read(path / "fixes.csv")["row", "column", "new"].rows()
        mended = sum(truth[int(row) - 1, dirty.get_column_index(column)] == new for row, column, new in fixes)
        found, wrong = int((is_wrong & is_flagged).sum()), int(is_wrong.sum())
        run.status, run.fingerprint = "ok", digest_of(file_digest(path / "anomalies.csv"))
        run.scores = {
            "wrong_cells": wrong,
            "detection": asdict(Score.of(found, int(is_flagged.sum()), found, wrong)),
            "fixes": asdict(Score.of(mended, len(fixes), mended, wrong)),
        }


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False, glob=False).fill_null("")
