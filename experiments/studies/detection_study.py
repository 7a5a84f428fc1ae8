"""How well `clean` finds and mends the wrong cells of public sets, which have a dirty and a clean file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.studies.cleaning_study import pack_versions
from erbench.metrics import Score


class DetectionStudy(Study):
    """Checks and fixes of the public sets in `sets`. A cell is wrong where the dirty and the clean file differ.

    A tool takes the name of the set's built-in `pack`. It reads the dirty file, and writes a folder with
    `anomalies.csv` and `fixes.csv` in it. The gold is the clean file.
    """

    gives = ("pack",)
    case_means = "The case `cleaning` is to find and mend the wrong cells of a data set, by its own pack of checks."

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._problems = [self._problem(name) for name in experiment.sets]

    def _problem(self, name: str) -> Problem:
        folder = Path(self.experiment.dataset.path or "", name).resolve()
        dirty, clean = folder / "dirty.csv", folder / "clean.csv"
        if not (dirty.is_file() and clean.is_file()):
            raise InputError(
                f"dataset.path: name a folder that holds {name}/dirty.csv and clean.csv. See docs/quality.md."
            )
        return Problem(
            case="cleaning",
            dataset=name,
            records=len(_read(dirty)),
            data=dirty,
            gold=clean,
            tag={"content": file_digest(dirty)},
            versions=pack_versions(),
        )

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        return iter(self._problems)

    def task_input(self, problem: Problem, takes: str) -> str:
        return problem.dataset

    def question(self, problem: Problem, competitor: Competitor) -> str:
        return "its pack"

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        dirty, truth = _read(problem.data), _read(problem.data.with_name("clean.csv")).to_numpy()
        is_wrong, is_flagged = dirty.to_numpy() != truth, np.zeros(dirty.shape, np.bool_)
        for row, column in _read(answer / "anomalies.csv")["row", "column"].rows():
            is_flagged[int(row) - 1, dirty.get_column_index(column)] = True
        fixes = _read(answer / "fixes.csv")["row", "column", "new"].rows()
        mended = sum(truth[int(row) - 1, dirty.get_column_index(column)] == new for row, column, new in fixes)
        found, wrong = int((is_wrong & is_flagged).sum()), int(is_wrong.sum())
        run.fingerprint = digest_of(file_digest(answer / "anomalies.csv"))
        run.scores = {
            "wrong_cells": wrong,
            "detection": asdict(Score.of(found, int(is_flagged.sum()), found, wrong)),
            "fixes": asdict(Score.of(mended, len(fixes), mended, wrong)),
        }

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        scored = _scores(results)
        cells = [(name, s["wrong_cells"], *s["detection"].values(), *s["fixes"].values()) for name, s in scored.items()]
        header = (
            "data",
            "wrong cells",
            "detection: precision",
            "recall",
            "F1",
            "fixes: precision",
            "their recall",
            "their F1",
        )
        yield ReportTable(
            "Detection and fixes", header, cells, "By cell. A fix is right if it gives the clean file's text."
        )

    @classmethod
    def answers(cls, results: Sequence[ResultRow]) -> Iterator[str]:
        for name, scores in _scores(results).items():
            found, mended = scores["detection"], scores["fixes"]
            yield (
                f"Of the {scores['wrong_cells']:,} wrong cells of {name}, {found['recall']:.0%} are found, at a "
                f"precision of {found['precision']:.0%}, and {mended['recall']:.0%} are mended."
            )

    @classmethod
    def recognises(cls, run: Run) -> bool:
        return run.case == "cleaning" and run.dataset != "motor"


def _scores(results: Sequence[ResultRow]) -> dict[str, dict[str, Any]]:
    return {row.run.dataset: row.run.scores for row in results if row.run.scores and "fixes" in row.run.scores}


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False, glob=False).fill_null("")
