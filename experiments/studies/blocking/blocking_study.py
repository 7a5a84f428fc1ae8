"""Blockers, scored by pair completeness against their candidates and their time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from erbench.core.base_model import naming_the_setting
from erbench.errors import InputError
from erbench.experiments.report.plots import Drawing
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem
from erbench.experiments.studies.blocking.blocker_tools import model_digest
from erbench.experiments.studies.blocking.candidate_scores import TruePairs
from erbench.experiments.studies.blocking.completeness_figure import completeness_figure
from erbench.experiments.studies.blocking.completeness_tables import (
    budget_answers,
    budget_table,
    races_of,
    settings_table,
)
from erbench.experiments.studies.learned.learned_study import LearnedStudy


class BlockingStudy(LearnedStudy):
    """Candidate pairs for the data sets of `LearnedStudy`: those in `sets`, or with `dataset.gold` the user's.

    A tool takes `blocking`: its task input lists Parquet files, whose ids all differ. It writes the columns `id1` and
    `id2`, and may add a `rank`, by which its first candidates are scored too. Several files are to be linked, so only
    the pairs across them are true. Every tool is approximate.
    """

    gives = ("blocking",)
    case_means = (
        "The case `blocking` is to propose candidate pairs with no labels. Pair completeness is the share of the true "
        "pairs that are candidates. In a link, only pairs across the files are true."
    )

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.competitors = {name: entrant._replace(is_approximate=True) for name, entrant in self.competitors.items()}
        for competitor in self.competitors.values():
            with naming_the_setting(f"algorithms.{competitor.entry}"):
                model_digest(competitor)  # refuses bad options before any run
        self._truths: dict[Path, TruePairs] = {}

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        problems = [replace(problem, case="blocking") for problem in super().problems(folder, workers)]
        for problem in problems:
            assert problem.gold
            files = self.task_input(problem, "blocking")
            self._truths[problem.data] = truth = TruePairs.read(files, problem.gold)
            if not truth.total:
                where = " across its files" if len(files) > 1 else ""
                raise InputError(f"{problem.dataset} has no true pair{where}, so there is none for a blocker to find.")
        yield from problems

    def question(self, problem: Problem, competitor: Competitor) -> str:
        """The digest of a competitor's sentence model, if it has one, so that another model makes its runs new."""
        return model_digest(competitor)

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        run.scores = self._truths[problem.data].scores(answer)
        run.comparisons = run.scores["candidates"]["pairs"]

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        yield budget_table(races := races_of(results))
        yield settings_table(races)

    @classmethod
    def figures(cls, results: Sequence[ResultRow]) -> Iterator[Drawing]:
        return map(completeness_figure, races_of(results))

    @classmethod
    def answers(cls, results: Sequence[ResultRow]) -> Iterator[str]:
        return budget_answers(races_of(results))

    @classmethod
    def remark(cls, run: Run) -> str:
        scores = (run.scores or {}).get("candidates")
        return f"completeness {scores['recall']:.3f} with {scores['pairs']:,} candidates" if scores else ""
