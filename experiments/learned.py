"""The study of learned deduplication: tools that are given files and no rules, scored against the truth."""

from collections.abc import Generator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from erbench.api.generate import KINDS, generate
from erbench.core.provenance import digest_of, file_digest
from erbench.experiments import public_sets
from erbench.experiments.clusters import site
from erbench.experiments.config import AlgorithmConfig, Experiment
from erbench.experiments.datasets import DataFile
from erbench.experiments.measuring import Bench
from erbench.experiments.planning import Planner, Task, check_algorithms
from erbench.experiments.records import Run
from erbench.generators.rng import permuted
from erbench.rules import Rules

_TRUTHS = ("cluster", "person", "household")


class LearnedStudy:
    """A tool is `function(gold, files, out)`. Ids differ between the files, and `gold` has each one's cluster.

    Tools need not agree. Only those that share a `pipeline` are held to one answer.
    """

    def __init__(self, experiment: Experiment) -> None:
        check_algorithms(experiment)
        self._experiment, self._planner = experiment, Planner(experiment)
        names = {name.partition("/")[0] for name in experiment.sets} - KINDS.keys()
        self._public = {name: public_sets.load(name, experiment.dataset.path) for name in names}

    def tasks(self, scratch: Path, done: list[Run]) -> Generator[Task, None, None]:
        experiment = self._experiment
        with TemporaryDirectory(dir=scratch) as folder:
            benches = [
                self._bench(name, records, Path(folder, f"{number}-{records}").resolve())
                for number, name in enumerate(experiment.sets)
                for records in (experiment.records if name.partition("/")[0] in KINDS else [0])
            ]
            for workers in self._planner.cluster_sizes():
                with site(experiment.cluster, workers, scratch) as cluster:
                    for bench in benches:
                        for run in self._planner.runs("learned", _question, {}, bench.data, workers):
                            algorithm = experiment.algorithms[run.algorithm]
                            yield Task(run, partial(bench.measure_on, cluster, algorithm, scratch), lambda: None)

    def _bench(self, name: str, records: int, folder: Path) -> "_Bench":
        dataset, (kind, _, variant) = self._experiment.dataset, name.partition("/")
        folder.mkdir()
        if kind in KINDS:
            generate(kind, records, out=folder / "made.parquet", seed=dataset.seed, **dataset.options)
            made = pl.read_parquet(folder / "made.parquet", glob=False)
            truth = next(column for column in _TRUTHS if column in made.columns)
            frames = [made.select(pl.exclude("id", *_TRUTHS), pl.col(truth).alias("cluster"))]
        else:
            frames = self._public[kind]
        shuffled = [frame[permuted(np.arange(len(frame)), len(frame), dataset.seed, "rows")] for frame in frames]
        frames = public_sets.varied(shuffled, variant)
        size = sum(map(len, frames))
        ids = np.split(permuted(np.arange(size), size, dataset.seed, "ids"), np.cumsum([*map(len, frames)])[:-1])
        frames = [frame.with_columns(id=pl.Series(own).cast(pl.String)) for frame, own in zip(frames, ids, strict=True)]
        files = [folder / f"{letter}.parquet" for letter, _ in zip("ab", frames, strict=False)]
        for frame, file in zip(frames, files, strict=True):
            frame.select("id", pl.exclude("id", "cluster")).write_parquet(file)
        pl.concat(frame.select("id", "cluster") for frame in frames).write_parquet(gold := folder / "gold.parquet")
        tag = {"content": digest_of(*map(file_digest, [*files, gold]))}
        quoted = public_sets.SETS[name].quoted if name in public_sets.SETS else ""
        return _Bench(DataFile(gold, name, size, tag | ({"quoted": quoted} if quoted else {})), files, self._experiment)


class _Bench(Bench):
    def __init__(self, data: DataFile, files: list[Path], experiment: Experiment) -> None:
        super().__init__(data, Rules(()), "cluster", experiment)
        self._files = files

    def brief(self, algorithm: AlgorithmConfig) -> Any:
        return self._files


def _question(algorithm: AlgorithmConfig) -> str:
    return digest_of(algorithm.options.get("pipeline") or asdict(algorithm))
