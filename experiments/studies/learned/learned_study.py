"""Tools that are given files and no rules, scored against the truth."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase

import polars as pl

from erbench.api.generate import KINDS, generate
from erbench.core.provenance import digest_of
from erbench.errors import InputError
from erbench.experiments.report.cost_answers import listed
from erbench.experiments.report.plots import Drawing, Plot
from erbench.experiments.report.report_table import Mean, ReportTable, as_text
from erbench.experiments.report.result_rows import ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import DatasetConfig, Experiment
from erbench.experiments.runner.redacting import without_secrets
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.studies.approximate.recall_and_time import recall_figures, recall_table
from erbench.experiments.studies.entity_answers import (
    INTERVAL_HEADER,
    INTERVAL_MEANS,
    TRUTH_COLUMNS,
    EntityScorer,
    f1_interval,
)
from erbench.experiments.studies.learned import public_sets


class LearnedStudy(Study):
    """Deduplication and linkage of the public or generated data sets in `sets`, or with `dataset.gold` of the user's.

    A tool takes `files`: its data is a folder, and its task input lists the Parquet files in it, whose ids all differ.
    It writes `id` and `entity`, and the gold has `id` and `cluster`. Tools need not agree. Only those that share a
    `pipeline` are held to one answer.
    """

    gives = ("files",)
    reads_own_files = True
    case_means = "The case `learned` is deduplication or linkage with no rules: each tool works out what a match is."

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._read = self._users_set(experiment.dataset)
        self._sets = [*self._read] or experiment.sets
        if not self._read:
            names = {name.partition("/")[0] for name in experiment.sets} - KINDS.keys()
            self._read = {name: self._named_set(name, experiment.dataset) for name in names}
        self._scorer = EntityScorer(experiment)

    def _users_set(self, dataset: DatasetConfig) -> dict[str, public_sets.Frames]:
        """The one set that `dataset` describes, by its name, or none if it only says where `sets` are."""
        if dataset.gold:
            frames = public_sets.read_labelled(dataset)
            return {"+".join(frames): frames}
        if isinstance(dataset.path, list):
            raise InputError("dataset.gold: name the truth of these files, as in dataset.gold=pairs.csv.")
        return {}

    def _named_set(self, name: str, dataset: DatasetConfig) -> public_sets.Frames:
        return public_sets.load_by_source(name, dataset.path and str(dataset.path))

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        # All are made first, so that a bad variant is refused before any run.
        yield from [
            self._problem(name, records, folder / f"{number}-{records}")
            for number, name in enumerate(self._sets)
            for records in ([0] if name.partition("/")[0] in self._read else self.experiment.records)
        ]

    def _problem(self, name: str, records: int, folder: Path) -> Problem:
        dataset, (kind, _, variant) = self.experiment.dataset, name.partition("/")
        (data := folder / "files").mkdir(parents=True)
        if kind not in self._read:
            generate(kind, records, out=folder / "made.parquet", seed=dataset.seed, **dataset.options)
            made = pl.read_parquet(folder / "made.parquet", glob=False)
            truth = next(column for column in TRUTH_COLUMNS if column in made.columns)
            sources = {kind: made.select(pl.exclude("id", *TRUTH_COLUMNS), pl.col(truth).alias("cluster"))}
        else:
            sources = self._read[kind]
        frames = list(public_sets.made_fair(sources, variant, dataset.seed).values())
        for number, frame in enumerate(frames):  # a to z, and then za, so that the names sort as the files do
            frame.drop("cluster").write_parquet(data / f"{'z' * (number // 26)}{ascii_lowercase[number % 26]}.parquet")
        pl.concat(frame.select("id", "cluster") for frame in frames).write_parquet(gold := folder / "gold.parquet")
        return Problem(case="learned", dataset=name, records=sum(map(len, frames)), data=data, gold=gold)

    def task_input(self, problem: Problem, takes: str) -> list[Path]:
        return sorted(file for file in problem.data.iterdir() if file.stem not in self.keywords)

    def question(self, problem: Problem, competitor: Competitor) -> str | None:
        pipeline = competitor.options.get("pipeline")
        return digest_of(without_secrets(pipeline)) if pipeline else None

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        self._scorer.measure(run, answer, by_tool=True, gold=problem.gold, truth="cluster")

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        yield recall_table(results)
        cells = []
        for row in results:
            if (scores := row.run.scores) and "pairwise" in scores:
                rest, joined = scores.get("not_shown", {}), row.run.records - (row.run.entities or 0)
                measures = *(mean_score(row, part=part) for part in scores["pairwise"]), *f1_interval(row.run)
                unseen = rest.get("f1"), rest.get("f1_without_labels")
                cells.append((row.run.dataset, row.run.records, row.name, joined, *measures, *unseen, _chosen(row.run)))
        header = "data", "records", "tool", "duplicates found", "pair precision", "recall", "F1", *INTERVAL_HEADER
        others = "F1, pairs not shown", "the same, no labels", "chosen by the gold"
        caption = (
            f"Over all pairs, with the gold closed transitively. {INTERVAL_MEANS} "
            "Splink, recordlinkage and pyJedAI get their best threshold."
        )
        yield ReportTable("Quality", (*header, *others), cells, caption)

    @classmethod
    def figures(cls, results: Sequence[ResultRow]) -> Iterator[Drawing | Plot]:
        return recall_figures(results)

    @classmethod
    def answers(cls, results: Sequence[ResultRow]) -> Iterator[str]:
        """Each tool's F1, if there is one data set. The report compares tools over several by itself."""
        scored = [row for row in results if "pairwise" in (row.run.scores or {})]
        if len({row.run.dataset for row in scored}) == 1:
            f1 = {row.label: mean_score(row) for row in scored if row.question == scored[-1].question}
            ranked = listed(f"{as_text(f1[name])} for {name}" for name in sorted(f1, key=lambda name: -f1[name].value))
            yield f"On {cls._scope(scored[-1].run)}, the pairwise F1 is {ranked}."

    @classmethod
    def _scope(cls, run: Run) -> str:
        return f"{run.records:,} records of {run.dataset}"

    @classmethod
    def remark(cls, run: Run) -> str:
        return f"F1 {run.scores['pairwise']['f1']:.3f}" if run.scores and "pairwise" in run.scores else ""


def mean_score(row: ResultRow, measure: str = "pairwise", part: str = "f1") -> Mean:
    """One of a row's scores, over its repeats."""
    return Mean([run.scores[measure][part] for run in row.repeats if run.scores])


def _chosen(run: Run) -> str:
    if not (chosen := (run.scores or {}).get("chosen")):
        return ""
    choice = f"{chosen['ranking']}, from {chosen['threshold']:.9g}"
    return f"{choice}, each other's best" if chosen["mutual_best"] else choice
