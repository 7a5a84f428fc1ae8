"""How well `clean` finds and mends the wrong cells of data sets that have a dirty and a clean file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from erbench import configs
from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.studies.dirty_files import DirtyFile, own_dirty_files
from erbench.metrics import Score


class DetectionStudy(Study):
    """Checks and fixes of the sets in `sets`, or with `dataset.gold` of the user's file.

    A cell is wrong where the dirty and the clean file differ. A tool takes a `pack`: each of the checks in `cases`, or
    else the set's own. It reads the dirty file, and writes a folder with `anomalies.csv` in it, and perhaps
    `fixes.csv`. The gold is the clean file.
    """

    gives = ("pack",)
    reads_own_files = True
    case_means = (
        "A case is a set of checks by which to find and mend wrong cells. The case `cleaning` is a data set's own pack."
    )

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        dataset = experiment.dataset
        if dataset.gold or isinstance(dataset.path, list):
            files = own_dirty_files(experiment)
        elif Path(str(dataset.path)).is_file():
            raise InputError("dataset.gold: name the same file with the right cells, as in dataset.gold=clean.csv.")
        else:
            files = [file for name in experiment.sets for file in self._set(name)]
        self._files = {(file.problem.dataset, file.problem.case): file for file in files}

    def _set(self, name: str) -> Iterator[DirtyFile]:
        folder = Path(str(self.experiment.dataset.path or ""), name).resolve()
        dirty, clean, beside = folder / "dirty.csv", folder / "clean.csv", folder / "checks.yaml"
        if not (dirty.is_file() and clean.is_file()):
            raise InputError(
                f"dataset.path: name a folder that holds {name}/dirty.csv and clean.csv. See docs/quality.md."
            )
        pack = name if name in configs.group("checks") and not beside.is_file() else str(beside)
        for case, checks in (self.experiment.cases or {"cleaning": pack}).items():
            file = DirtyFile.read(name, case, checks, dirty, clean)
            versions = {**file.problem.versions, f"gold of {name}": file_digest(clean)}
            yield replace(file, problem=replace(file.problem, tag={"content": file_digest(dirty)}, versions=versions))

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        return (file.problem for file in self._files.values())

    def task_input(self, problem: Problem, takes: str) -> Any:
        return self._files[problem.dataset, problem.case].checks

    def question(self, problem: Problem, competitor: Competitor) -> str:
        return "its pack"

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        file = self._files[problem.dataset, problem.case]
        is_wrong, is_flagged = file.wrong_cells(), file.flagged_cells(answer)
        fixes = file.listed(log)["row", "position", "new"].rows() if (log := answer / "fixes.csv").exists() else []
        mended = sum(file.truth[row, position] == new for row, position, new in fixes)
        caught, wrong = int((is_wrong & is_flagged).sum()), int(is_wrong.sum())
        run.fingerprint = digest_of(file_digest(answer / "anomalies.csv"))
        run.scores = {
            "wrong_cells": wrong,
            "detection": asdict(Score.of(caught, int(is_flagged.sum()), caught, wrong)),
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
            detected, mended = scores["detection"], scores["fixes"]
            yield (
                f"Of the {scores['wrong_cells']:,} wrong cells of {name}, {detected['recall']:.0%} are found, at a "
                f"precision of {detected['precision']:.0%}, and {mended['recall']:.0%} are mended."
            )


def _scores(results: Sequence[ResultRow]) -> dict[str, dict[str, Any]]:
    return {
        run.dataset if run.case == "cleaning" else f"{run.dataset} (case {run.case})": run.scores
        for run in (row.run for row in results)
        if run.scores and "fixes" in run.scores
    }
