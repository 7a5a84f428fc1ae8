"""Every algorithm on every rule set and size, held to one answer."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import yaml

from erbench.api.resolve import Resolution, resolve
from erbench.core.encoding import read_text
from erbench.core.provenance import file_digest
from erbench.errors import InputError
from erbench.experiments.report.plots import Drawing, Plot
from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import QUESTION_HEADER, ResultRow
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.execution.warm_up import warm_up
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.studies.approximate.recall_and_time import recall_answers, recall_figures, recall_table
from erbench.experiments.studies.entity_answers import (
    INTERVAL_HEADER,
    INTERVAL_MEANS,
    TRUTH_COLUMNS,
    EntityScorer,
    f1_interval,
)
from erbench.experiments.studies.own_data import GOLD_COLUMN, own_files
from erbench.experiments.studies.rule_sets import entity_size
from erbench.experiments.studies.rule_sets.datasets import Datasets, DataSpec
from erbench.experiments.studies.rule_sets.outline import outline
from erbench.rules import load_rules
from erbench.source import Source
from erbench.source.scan import MOST_RECORDS
from erbench.tables.header import find_column


class RuleSetStudy(Study):
    """Resolution under the rule sets in `cases`, checked by `naive` on small inputs.

    An algorithm gets the rules. A tool takes the `rules` as plain data or their `outline`, reads one Parquet file,
    and writes `id` and `entity`. An approximate competitor is scored against the exact closure, which the study works
    out itself. The data is `dataset`, or else each of the labelled `sets`.
    """

    gives = ("source", "request", "outline", "rules")
    optional_figures = ("entity_size", "distribution")
    reads_own_files = True
    case_means = (
        "A case is a rule set: two records match if any of its features holds. "
        "Cases 1 to 9 are those of Molnár, Benczúr and Sidló, §7.1."
    )

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._cases = {name: load_rules(rules) for name, rules in experiment.cases.items()}
        sets: Sequence[str | None] = experiment.sets or [None]
        self._datasets = {name: Datasets(experiment.dataset, Path(experiment.data_dir), name) for name in sets}
        self._scorer = EntityScorer(experiment)
        if not self._cases:
            raise InputError("Nothing to run: choose `rules`, as in rules=case1.")
        if experiment.dataset.id:
            raise InputError("dataset.id: in this study the rules name the id. Write it there, as `id: COLUMN`.")
        has_gold = experiment.dataset.gold or experiment.sets
        self._truths = dict.fromkeys(self._cases, GOLD_COLUMN) if has_gold else experiment.dataset.truth
        self._last_exact: tuple[Problem, Resolution] | None = None
        for (name, competitor), rules in product(self.competitors.items(), self._cases.values()):
            if competitor.is_approximate and rules.overlap:
                raise InputError(f"algorithms.{name}: entities that overlap cannot be scored. Drop it, or `overlap`.")
        specs = [spec for workers in experiment.cluster.sizes for spec in self._specs(workers)]
        if not specs:
            raise InputError("Nothing to run: choose an `algorithm`, or change its `most_records` or `least_records`.")
        for spec in specs:
            self._datasets[spec.set].replicas(spec, self._cases[spec.case])
            if any(competitor.declared.takes == "outline" for competitor in self.competitors.values()):
                outline(self._cases[spec.case])

    def competitors_at(self, workers: int | None, records: int | None = None) -> dict[str, Competitor]:
        """An algorithm with a ladder of its own runs only on that, and in weak scaling."""
        is_weak = bool(workers) and records == (self.experiment.records_per_worker or 0) * (workers or 0)
        return {
            name: competitor
            for name, competitor in super().competitors_at(workers, records).items()
            if records is None or is_weak or (ladder := self._own_ladder(competitor.entry)) is None or records in ladder
        }

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        truths = self._truths
        for spec in self._specs(workers):
            rules = self._cases[spec.case]
            file = self._datasets[spec.set].file(spec, rules)
            yield Problem(
                case=spec.case,
                dataset=file.name,
                records=spec.records,
                data=file.path,
                gold=file.path if spec.case in truths else None,
                # A column that the rules read is part of the question.
                gold_columns={*TRUTH_COLUMNS, *truths.values(), *self.experiment.dataset.truth.values()}
                - {rules.id, *rules.columns},
                tag=file.tag,
                versions={code.name: code.digest() for code in rules.user_code}
                | {table.name: file_digest(table) for table in rules.tables},
            )

    def _specs(self, workers: int | None) -> list[DataSpec]:
        sweep = self.experiment.sweep
        swept = [tuple(zip(sweep.options, values, strict=True)) for values in product(*sweep.options.values())]
        series = [
            *((case, ()) for case in self._cases),
            *product((case for case in sweep.cases if case in self._cases), filter(None, swept)),
        ]
        return [
            DataSpec(case, count, options, name)
            for name, datasets in self._datasets.items()
            for case, options in series
            if not (name and options)  # a sweep is over a generator's options
            for count in self._records(workers, case, sweep.most_records if options else datasets.most_records)
        ]

    def _records(self, workers: int | None, case: str, most: int | None) -> list[int]:
        """Without workers, those of every cluster size, so that each answer has another to be checked against."""
        experiment = self.experiment
        each, sizes = experiment.records_per_worker, [workers] if workers else experiment.cluster.workers
        ladders = [
            self._own_ladder(case) or experiment.records,
            *filter(None, map(self._own_ladder, experiment.algorithms)),
        ]
        counts = {min(n, most or n) for n in chain(*ladders, (each * size for size in sizes if each))}
        return sorted(
            n for n in counts if self.competitors_at(workers, n) and n <= experiment.most_records.get(case, n)
        )

    def _own_ladder(self, name: str) -> list[int] | None:
        return self.experiment.own_ladders.get(name, {}).get(self.experiment.size.name)

    def task_input(self, problem: Problem, takes: str) -> Any:
        rules = self._cases[problem.case]
        if takes == "rules":
            return {**(rules.definition or {}), "id": rules.id}
        return outline(rules) if takes == "outline" else str(rules.path or "") or rules.definition

    def question(self, problem: Problem, competitor: Competitor) -> str:
        """The rules as text, which keeps the order of the features."""
        path = self._cases[problem.case].path
        return read_text(path) if path else yaml.safe_dump(self.experiment.cases[problem.case], sort_keys=False)

    def prepare(self, problem: Problem) -> None:
        truth = problem.records <= self.experiment.scored_records and self._truths.get(problem.case)
        if truth and find_column(pq.read_schema(problem.data).names, truth, problem.dataset) is None:
            raise InputError(f"{problem.dataset} has no column {truth!r}.", setting=f"dataset.truth.{problem.case}")
        warm_up(self._cases[problem.case])

    def oracle(self, problem: Problem) -> str | None:
        return self._exact(problem).fingerprint if self._has_oracle(problem) else None

    def _has_oracle(self, problem: Problem) -> bool:
        return problem.records <= self.experiment.oracle_records and not self._cases[problem.case].pair

    def _exact(self, problem: Problem) -> Resolution:
        """The exact answer: by the oracle, by a named reference for one machine, or by a built-in algorithm."""
        if not self._last_exact or self._last_exact[0] is not problem:
            rules = self._cases[problem.case]
            references = (competitor for competitor in self.competitors.values() if competitor.is_reference)
            named = [one for one in references if not (one.declared.is_tool or one.declared.runtime)]
            if self._has_oracle(problem):
                exact = resolve(problem.data, rules, algorithm="naive")
            elif named:
                exact = resolve(problem.data, rules, algorithm=named[0].function, **named[0].options)
            else:
                exact = resolve(problem.data, rules, algorithm="r-swoosh" if rules.pair else "indexed")
            self._last_exact = problem, exact
        return self._last_exact[1]

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        self._scorer.measure(
            run,
            answer,
            by_tool=self.competitors[run.algorithm].declared.is_tool,
            gold=problem.gold if problem.records <= self.experiment.scored_records else None,
            truth=self._truths.get(problem.case),
            id_column=self._cases[problem.case].id,
            exact=self._exact(problem).table if run.is_approximate else None,
        )

    @classmethod
    def all_records(cls, experiment: Experiment) -> int:
        if experiment.sets:
            return MOST_RECORDS  # each set is cut to its own size
        if experiment.dataset.kind != "file" or not experiment.cases:
            return super().all_records(experiment)
        return len(Source(own_files(experiment.dataset), load_rules(next(iter(experiment.cases.values())))))

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        yield recall_table(results)
        yield from entity_size.tables(_exact_rows(results))
        yield _accuracy(_exact_rows(results))

    @classmethod
    def figures(cls, results: Sequence[ResultRow]) -> list[Drawing | Plot]:
        return [*recall_figures(results), *entity_size.figures(_exact_rows(results))]

    @classmethod
    def answers(cls, results: Sequence[ResultRow]) -> list[str]:
        return [*recall_answers(results), *entity_size.answers(_exact_rows(results))]

    @classmethod
    def describe_case(cls, run: Run) -> str:
        """The rules as they were recorded, on one line."""
        rules = yaml.safe_load(run.config["rules"] or "{}")
        parts = {**rules.pop("features", {}), **{name: part for name, part in rules.items() if name != "id"}}
        in_a_list = partial(yaml.safe_dump, default_flow_style=True, sort_keys=False, allow_unicode=True)
        return "; ".join(f"{name}: {' '.join(str(in_a_list([part])).split())[1:-1]}" for name, part in parts.items())

    @classmethod
    def heading(cls, run: Run) -> str:
        is_from_files = run.data.get("parameters", {}).get("kind") == "sample"
        return f"case {run.case} on {run.dataset:<16}" if is_from_files else f"case {run.case}"

    @classmethod
    def remark(cls, run: Run) -> str:
        return f"recall {run.against_reference['recall']:.3f}" if run.against_reference else ""


def _exact_rows(results: Sequence[ResultRow]) -> list[ResultRow]:
    return [row for row in results if not row.run.is_approximate]


def _accuracy(results: Sequence[ResultRow]) -> ReportTable:
    cells: list[tuple[Cell, ...]] = []
    for row in {row.question: row for row in results if "pairwise" in (row.run.scores or {})}.values():
        scores = row.run.scores or {}
        others = scores["b_cubed"]["f1"], scores["exact_cluster"]["f1"]
        measures = *scores["pairwise"].values(), *f1_interval(row.run), *others
        cells.append((*row.question_cells, scores["truth"], entity_size.mean_size(row), *measures))
    header = *QUESTION_HEADER, "truth", "mean size", "pair precision", "recall", "F1", *INTERVAL_HEADER
    caption = f"This scores the rules against the truth, so it is the same for every right answer. {INTERVAL_MEANS}"
    return ReportTable("Accuracy", (*header, "B-cubed F1", "exact F1"), cells, caption)
