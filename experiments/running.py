"""`run`: every algorithm on every rule set and size, resuming where an earlier command stopped."""

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

from erbench.api.resolve import resolve
from erbench.core import named_code
from erbench.errors import InputError
from erbench.experiments.clusters import Site, site
from erbench.experiments.composing import compose
from erbench.experiments.config import Experiment
from erbench.experiments.datasets import Datasets, Question
from erbench.experiments.judging import judge
from erbench.experiments.measuring import Bench
from erbench.experiments.peers import outline
from erbench.experiments.planning import Planner, Task, check_algorithms, rules_asked
from erbench.experiments.records import Ledger, Run
from erbench.experiments.report import write_report
from erbench.experiments.worker import warm_up
from erbench.rules import load_rules
from erbench.tables.outputs import holding

OnRun = Callable[[Run, bool], None]
"""Is told of each run, and whether it is new."""


def run(*overrides: str) -> list[Run]:
    """As `erbench run` with these overrides."""
    return run_experiment(compose(overrides))


def run_experiment(experiment: Experiment, on_run: OnRun = lambda run, is_new: None) -> list[Run]:
    """Write `runs.jsonl` after every run, and the report at the end."""
    schedule, out = schedule_of(experiment), Path(experiment.out)
    runs: list[Run] = []
    with held(out) as scratch, closing(schedule.tasks(scratch, runs)) as tasks:
        ledger = Ledger(out)
        for planned, measure, oracle in tasks:
            run = ledger.known.get(planned.key, planned)
            if is_new := run.status == "failed":  # a crash may have been the machine's fault: try it again
                run.error = None
                measure(run, None)
            run.oracle = run.oracle or oracle()
            runs.append(run)
            judge(runs)
            if is_new:  # saving after each known run too would make resuming quadratic
                ledger.save(runs)
            on_run(run, is_new)
        ledger.save(runs)
        write_report(out)
    return runs


def schedule_of(experiment: Experiment) -> "Schedule":
    """Another study has the same `tasks`."""
    study: type[Schedule] = named_code.find(experiment.study) if experiment.study else Schedule
    return study(experiment)


class Schedule:
    def __init__(self, experiment: Experiment) -> None:
        """Refuses whatever can be known to fail, before the first run and not after the last."""
        check_algorithms(experiment)
        self._experiment, self._planner = experiment, Planner(experiment)
        self._cases = {name: load_rules(rules) for name, rules in experiment.cases.items()}
        self._datasets = Datasets(experiment.dataset, Path(experiment.data_dir))
        if not self._cases:
            raise InputError("Nothing to run: choose `rules`, as in rules=case1.")
        questions = [one for workers in self._planner.cluster_sizes() for one in self._planner.questions(workers)]
        if not questions:
            raise InputError("Nothing to run: choose an `algorithm`, or change its `most_records` or `least_records`.")
        for question in questions:
            self._datasets.replicas(question, self._cases[question.case])
            if any(algorithm.peer for algorithm in experiment.algorithms.values()):
                outline(self._cases[question.case])

    def tasks(self, scratch: Path, done: list[Run]) -> Generator[Task, None, None]:
        """In order. By the runs that are `done`, it leaves out those past an algorithm's limit."""
        experiment = self._experiment

        @cache
        def bench(question: Question) -> Bench:
            rules = self._cases[question.case]
            warm_up(rules)
            truth = (
                experiment.dataset.truth.get(question.case) if question.records <= experiment.scored_records else None
            )
            return Bench(self._datasets.file(question, rules), rules, truth, experiment)

        @cache
        def oracle(question: Question) -> str | None:
            rules = self._cases[question.case]
            if question.records > experiment.oracle_records or rules.pair:
                return None
            return resolve(self._datasets.file(question, rules).path, rules, algorithm="naive").fingerprint

        def measure(question: Question, cluster: Site, run: Run, code: Path | None) -> None:
            bench(question).measure_on(cluster, experiment.algorithms[run.algorithm], scratch, run, code)

        for workers in self._planner.cluster_sizes():
            with site(experiment.cluster, workers, scratch) as cluster:
                for question in self._planner.questions(workers):
                    rules = self._cases[question.case]
                    asked = rules_asked(rules, experiment.cases[question.case])
                    for run in self._planner.runs(question.case, *asked, self._datasets.file(question, rules), workers):
                        if not (experiment.stop_at_limit and any(_bars(earlier, run) for earlier in done)):
                            yield Task(run, partial(measure, question, cluster), partial(oracle, question))


def _bars(earlier: Run, run: Run) -> bool:
    is_alike = all(getattr(earlier, name) == getattr(run, name) for name in ("algorithm", "dataset", "case", "workers"))
    return is_alike and earlier.status in ("timeout", "out_of_memory") and earlier.records <= run.records


@contextmanager
def held(out: Path) -> Iterator[Path]:
    """Keep other commands out of the folder, and lend a place for scratch files in it."""
    with holding(out):
        scratch = out / ".erbench-scratch"
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
