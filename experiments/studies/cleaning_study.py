"""The speed of cleaning: the engines and pandera on `motor`, from CSV to all outputs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from erbench.api.generate import faults_beside, generate
from erbench.cleaning.loading import load_checks
from erbench.core.provenance import file_digest
from erbench.entities.fingerprint import fingerprint
from erbench.errors import InputError
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.studies.dirty_files import own_dirty_files, pack_versions


class CleaningStudy(Study):
    """Checks of generated motor claims, in which all tools must flag the same cells by the same rules.

    A tool takes the name of the built-in `pack`, or its `column rules` as plain data. It reads one CSV file, and
    writes a folder with `anomalies.csv` in it. The gold lists the planted faults.

    With `dataset.path`, the data is that file, the `pack` is each of the checks in `cases`, and any gold is the file's
    clean twin.
    """

    gives = ("pack", "column rules")
    reads_own_files = True
    case_means = (
        "A case is to check every row by a set of checks, and to write what fails. `cleaning` is the pack `motor`."
    )

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        is_own = experiment.dataset.path or experiment.dataset.gold or experiment.cases
        self._own = {file.problem.case: file for file in own_dirty_files(experiment)} if is_own else {}
        for competitor in self.competitors.values():
            if is_own and competitor.declared.takes != "pack":
                name = competitor.entry
                raise InputError(
                    f"algorithms.{name}: it runs only the pack `motor`. Drop it with '~algorithms.{name}'."
                )

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        if self._own:
            yield from (file.problem for file in self._own.values())
            return
        dataset = self.experiment.dataset
        for records in self.experiment.records:
            with TemporaryDirectory(dir=folder) as temporary:
                path = Path(temporary, "motor.csv")
                generate("motor", records, out=path, seed=dataset.seed, **dataset.options)
                os.sync()  # or the first run would wait for this file to reach the disk
                yield Problem(
                    case="cleaning",
                    dataset="motor",
                    records=records,
                    data=path,
                    gold=faults_beside(path),
                    tag={"content": file_digest(path)},
                    versions=pack_versions(),
                )

    def task_input(self, problem: Problem, takes: str) -> Any:
        if takes == "pack":
            return self._own[problem.case].checks if self._own else "motor"
        columns = (loaded := load_checks("motor")).rules.columns
        shared = {name: rule.model_dump(exclude_unset=True) for name, rule in columns.items()}
        for name, rule in columns.items():
            if rule.lookup:
                shared[name]["lookup"] = sorted(set(pl.read_csv(rule.lookup.file, glob=False)[name]))
        return {"columns": shared, "folder": loaded.files[0].parent}

    def question(self, problem: Problem, competitor: Competitor) -> str:
        return "its checks" if self._own else "motor"

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        files = sorted(answer.glob("anomalies.csv/part-*")) or [answer / "anomalies.csv"]  # parts, from behind a URI
        anomalies = pl.concat(pl.read_csv(file, infer_schema=False, glob=False) for file in files)
        check = pl.concat_str(pl.col("column", "rule").fill_null(""), separator="\t")
        run.fingerprint = fingerprint(anomalies.select(id="row", entity=check))
        run.counters["anomalies"] = len(anomalies)
        if not self._own:
            planted = pl.read_csv(faults_beside(problem.data), infer_schema=False, glob=False)
            run.counters |= {
                "planted": len(planted),
                "missed": len(planted.join(anomalies, planted.columns, "anti")),
                "sound rows flagged": anomalies.join(planted, "row", "anti")["row"].n_unique(),
            }
        elif problem.gold:
            is_wrong, is_flagged = self._own[problem.case].wrong_cells(), self._own[problem.case].flagged_cells(answer)
            run.counters |= {
                "wrong cells": int(is_wrong.sum()),
                "missed": int((is_wrong & ~is_flagged).sum()),
                "sound rows flagged": int((is_flagged.any(axis=1) & ~is_wrong.any(axis=1)).sum()),
            }

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        counted = "anomalies", "planted", "wrong cells", "missed", "sound rows flagged"
        serial = {
            r.question[:2]: r.seconds / r.run.records for r in results if r.run.algorithm == "serial" and r.run.records
        }
        cells = []
        for row in results:
            speed_up = (each := serial.get(row.question[:2])) and each * row.run.records / row.seconds
            label = "" if row.question[:2] == ("motor", "cleaning") else "{}, case {}".format(*row.question)
            cells.append((label, row.run.records, row.name, row.seconds, speed_up, *map(row.run.counters.get, counted)))
        caption = (
            "The speed-up is for each row, against `serial` on its largest input. The paper reports 4 and 6 for Hadoop."
        )
        yield ReportTable("Cleaning", ("data", "rows", "engine", "seconds", "speed-up", *counted), cells, caption)
