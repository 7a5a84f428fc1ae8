"""The speed of cleaning: the engines and pandera on `motor`, from CSV to all outputs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from erbench import configs
from erbench.api.generate import faults_beside, generate
from erbench.cleaning.loading import load_checks
from erbench.core.provenance import digest_of, file_digest
from erbench.entities.fingerprint import fingerprint
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study


class CleaningStudy(Study):
    """Checks of generated motor claims, in which all tools must flag the same cells by the same rules.

    A tool takes the name of the built-in `pack`, or its `column rules` as plain data. It reads one CSV file, and
    writes a folder with `anomalies.csv` in it. The gold lists the planted faults.
    """

    gives = ("pack", "column rules")
    case_means = "The case `cleaning` is to check every row by the pack `motor`, and to write what fails."

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        dataset = self.experiment.dataset
        for records in self.experiment.records:
            with TemporaryDirectory(dir=folder) as own:
                path = Path(own, "motor.csv")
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
            return "motor"
        columns = (loaded := load_checks("motor")).rules.columns
        shared = {name: rule.model_dump(exclude_unset=True) for name, rule in columns.items()}
        for name, rule in columns.items():
            if rule.lookup:
                shared[name]["lookup"] = sorted(set(pl.read_csv(rule.lookup.file)[name]))
        return {"columns": shared, "folder": loaded.files[0].parent}

    def question(self, problem: Problem, competitor: Competitor) -> str:
        return "motor"

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        files = answer / "anomalies.csv", faults_beside(problem.data)
        found, planted = (pl.read_csv(file, infer_schema=False, glob=False) for file in files)
        run.fingerprint = fingerprint(found.select(id="row", entity=pl.concat_str("column", "rule", separator="\t")))
        run.counters |= {
            "anomalies": len(found),
            "planted": len(planted),
            "missed": len(planted.join(found, planted.columns, "anti")),
            "sound rows flagged": found.join(planted, "row", "anti")["row"].n_unique(),
        }

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        rows = [row for row in results if "planted" in row.run.counters]
        counted = "anomalies", "planted", "missed", "sound rows flagged"
        serial = next((row.seconds / row.run.records for row in reversed(rows) if row.run.algorithm == "serial"), None)
        cells = []
        for row in rows:
            speed_up = serial and serial * row.run.records / row.seconds
            cells.append((row.run.records, row.name, row.seconds, speed_up, *map(row.run.counters.get, counted)))
        caption = (
            "The speed-up is for each row, against `serial` on its largest input. The paper reports 4 and 6 for Hadoop."
        )
        yield ReportTable("Cleaning", ("rows", "engine", "seconds", "speed-up", *counted), cells, caption)

    @classmethod
    def recognises(cls, run: Run) -> bool:
        return run.case == "cleaning" and run.dataset == "motor"


def pack_versions() -> dict[str, str]:
    """A digest of the built-in packs of checks and their tables, on which every run of `clean` depends."""
    folder = configs.group("checks")["motor"].parent
    return {"packs": digest_of(*(file_digest(file) for file in sorted(folder.glob("*.*"))))}
