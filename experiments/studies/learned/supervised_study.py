"""Matchers that learn from labelled pairs, scored on fixed test pairs at several budgets of labels."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.report.plots import Plot, lines_of
from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import ResultRow, grouped
from erbench.experiments.runner.config import DatasetConfig, Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem
from erbench.experiments.studies.learned import pair_splits
from erbench.experiments.studies.learned.learned_study import LearnedStudy, mean_score
from erbench.experiments.studies.learned.public_sets import Frames, with_opaque_ids
from erbench.metrics.gold import distinct_pairs
from erbench.metrics.overlapping import are_together
from erbench.metrics.scores import score_pairs
from erbench.metrics.verdicts import verdicts_of

_FILES = {part: Path(f"{part}.parquet") for part in pair_splits.PARTS}
_LEAST_BUDGET = 4
"""A match and a non-match, for training and for validation."""


class SupervisedStudy(LearnedStudy):
    """The data sets of `LearnedStudy`, and any in the Magellan layout, each with training, validation and test pairs.

    A tool takes `files`, and asks for any of the `keywords`. `train` and `valid` have `id1`, `id2` and `match`, and
    `test` has the ids alone. It writes the test's pairs with their `match`, or else `id` and `entity`. Each repeat has
    its own `seed`, which draws the labels of a budget, while the test stays the same.
    """

    keywords = (*pair_splits.PARTS, "seed")
    case_means = (
        "A case is a budget: the number of labelled pairs that a tool is given, for training and validation together. "
        "Each repeat draws them with another seed. Scores are over the test pairs alone, which are always the same."
    )

    def __init__(self, experiment: Experiment) -> None:
        self._splits: dict[str, pl.DataFrame] = {}
        super().__init__(experiment)
        budgets = experiment.budgets
        if not budgets or not all(size == "all" or (type(size) is int and size >= _LEAST_BUDGET) for size in budgets):
            raise InputError(f"budgets: give numbers from {_LEAST_BUDGET} or `all`, as in budgets=[100,500,all].")
        for competitor in self.competitors.values():
            if competitor.declared.sees_gold:
                advice = "Choose a tool that learns from `train` and `valid`."
                setting = f"algorithms.{competitor.entry}"
                raise InputError("it reads the gold, which holds the test's labels.", advice, setting=setting)
        for name in self._sets:
            if name not in self._splits and name.partition("/")[0] in self._splits:
                raise InputError(f"sets: {name} would cut a set whose pairs are fixed. Drop the variant.")

    def _users_set(self, dataset: DatasetConfig) -> dict[str, Frames]:
        folder = Path(str(dataset.path))
        if dataset.gold or not pair_splits.is_magellan(folder):
            return super()._users_set(dataset)
        name = folder.resolve().name
        frames, self._splits[name] = pair_splits.read_magellan(folder, dataset.id)
        return {name: frames}

    def _named_set(self, name: str, dataset: DatasetConfig) -> Frames:
        if not (dataset.path and pair_splits.is_magellan(folder := Path(str(dataset.path), name))):
            return super()._named_set(name, dataset)
        frames, self._splits[name] = pair_splits.read_magellan(folder, dataset.id)
        return frames

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        for whole, split in [(whole, self._split(whole)) for whole in super().problems(folder, workers)]:
            content = digest_of(*map(file_digest, self.task_input(whole, "files")), split.write_csv())
            test, labelled = split.filter(part="test").drop("part"), split.remove(part="test")
            test.write_parquet(gold := whole.data.with_name("test labels.parquet"))
            test.drop("match").unique(maintain_order=True).write_parquet(whole.data / _FILES["test"])
            sizes = {len(labelled) if size == "all" else min(size, len(labelled)) for size in self.experiment.budgets}
            for budget in sorted(sizes):
                case = f"{'all' if budget == len(labelled) else budget} labels"
                for seed in range(self.experiment.size.repeats):
                    drawn = pair_splits.within_budget(labelled, budget, seed)
                    for part in ("train", "valid"):
                        drawn.filter(part=part).drop("part").write_parquet(whole.data / _FILES[part])
                    tag, keywords = {"content": content, "labels": budget}, _FILES | {"seed": seed}
                    yield replace(whole, case=case, gold=gold, tag=tag, keywords=keywords, repeat=seed)

    def _split(self, problem: Problem) -> pl.DataFrame:
        assert problem.gold
        if problem.dataset in self._splits:
            split = with_opaque_ids(self._splits[problem.dataset], problem.gold, "id1", "id2").sort(pl.all())
        else:
            files = self.task_input(problem, "files")
            split = pair_splits.drawn_split(files, problem.gold, self.experiment.dataset.seed)
        for part, label, kind in (("train", 1, "match"), ("train", 0, "non-match"), ("test", 1, "match")):
            if split.filter(part=part, match=label).is_empty():
                raise InputError(f"{problem.dataset} has no {kind} among its pairs to {part} on. Choose a larger set.")
        return split

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        assert problem.gold
        test = pl.read_parquet(problem.gold, glob=False)
        verdicts = _verdicts(pl.read_parquet(answer, glob=False), test)
        kept = test.with_columns(predicted=verdicts.cast(pl.Int8))
        run.answer = self._scorer.keep(run, kept, digest_of(run.data_digest, kept.write_csv()))
        scores = score_pairs(verdicts, test["match"] == 1)
        run.scores = {name: value for name, value in asdict(scores).items() if value is not None}
        run.scores["listed"] = len(test)

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        cells: list[Sequence[Cell]] = [
            (
                *(row.run.dataset, row.run.records, row.name, row.run.data["labels"], len(row.repeats)),
                *(mean_score(row, part=part) for part in ("precision", "recall", "f1")),
            )
            for row in results
        ]
        caption = "Over the test pairs. A score is the mean over the seeds, ± their standard deviation."
        header = "data", "records", "tool", "labels", "seeds", "precision", "recall", "F1"
        yield ReportTable("Learning curves", header, cells, caption, leads=True)

    @classmethod
    def figures(cls, results: Sequence[ResultRow]) -> Iterator[Plot]:
        for (dataset, _), rows in grouped(results, lambda row: (row.run.dataset, row.run.records)).items():
            lines = lines_of(rows, lambda row: row.run.data["labels"], lambda row: mean_score(row).values)
            test = rows[0].run.scores or {}
            note = f"Of the {test['listed']:,} test pairs, {test['true_pairs']:,} match. Each repeat has its own seed."
            yield Plot(f"Learning curve: {dataset}", "labelled pairs", "F1", lines, is_y_linear=True, note=note)

    @classmethod
    def _scope(cls, run: Run) -> str:
        return f"{(run.scores or {})['listed']:,} test pairs of {run.dataset}, with {run.data['labels']:,} labels"

    @classmethod
    def heading(cls, run: Run) -> str:
        return f"{run.dataset:<24}  {run.case:>11}, seed {run.repeat}"


def _verdicts(answer: pl.DataFrame, test: pl.DataFrame) -> pl.Series:
    """For each test pair, whether an answer of entities or of pairs calls it a match."""
    if {"id", "entity"} <= {*answer.columns}:
        return are_together(test, answer.select(pl.col("id").cast(pl.String), "entity"))
    if not {"id1", "id2", "match"} <= {*answer.columns}:
        raise InputError("its answer needs the columns id1, id2 and match, or else id and entity.")
    pairs = answer.select(pl.col("id1", "id2", "match").cast(pl.String))
    pairs = distinct_pairs(pairs.with_columns(match=verdicts_of(pairs["match"])))
    ends = test.select(id1=pl.min_horizontal("id1", "id2"), id2=pl.max_horizontal("id1", "id2"))
    verdicts = ends.join(pairs, ["id1", "id2"], "left", maintain_order="left")["match"]
    if len(verdicts) > len(test) or not verdicts.is_in(["yes", "no"]).fill_null(False).all():
        raise InputError(f"its answer must give each of the {len(test):,} test pairs one `match`, which is 1 or 0.")
    return verdicts == "yes"
