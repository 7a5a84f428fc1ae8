"""`run`: every algorithm on every rule set and size, resuming where an earlier command stopped."""

import fcntl
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil

from erbench.algorithms import load_function
from erbench.errors import InputError
from erbench.experiments.clusters import site
from erbench.experiments.composing import compose
from erbench.experiments.config import Experiment
from erbench.experiments.datasets import DataFile, Datasets
from erbench.experiments.judging import judge
from erbench.experiments.measuring import Bench
from erbench.experiments.peers import outline
from erbench.experiments.planning import Planner
from erbench.experiments.records import Ledger, Run
from erbench.experiments.report import write_report
from erbench.experiments.worker import warm_up
from erbench.resolution import resolve
from erbench.rules import Rules, load_rules
from erbench.runtimes.shipping import require


def run(*overrides: str) -> list[Run]:
    """As `erbench run` with these overrides."""
    return run_experiment(compose(overrides))


def run_experiment(experiment: Experiment, on_run: Callable[[Run, bool], None] = lambda run, is_new: None) -> list[Run]:
    """Write `runs.jsonl` after every run, and `report.html` at the end."""
    cases = {name: load_rules(rules) for name, rules in experiment.cases.items()}
    datasets = Datasets(experiment.dataset, Path(experiment.data_dir))
    planner, out, size = Planner(experiment), Path(experiment.out), experiment.size
    _refuse_early(experiment, planner, cases, datasets)
    memory_mb = size.memory_mb or 0.8 * psutil.virtual_memory().total / 1e6
    runs: list[Run] = []

    @cache
    def bench(case: str, data: DataFile) -> Bench:
        truth = experiment.dataset.truth.get(case)
        return Bench(data, cases[case], truth, experiment.clock, size.timeout, memory_mb)

    @cache
    def oracle(case: str, data: DataFile) -> str:
        return resolve(data.path, cases[case], algorithm="naive").fingerprint

    @cache
    def warmed(case: str) -> None:
        warm_up(cases[case])

    with _held(out) as scratch:
        ledger = Ledger(out)
        for workers in planner.cluster_sizes():
            with site(experiment.cluster, workers, scratch) as cluster:
                for case, records in planner.questions(workers):
                    rules, data = cases[case], datasets.file(records, case, cases[case])
                    for planned in planner.runs(case, rules, data, workers):
                        run, algorithm = (
                            ledger.known.get(planned.key, planned),
                            experiment.algorithms[planned.algorithm],
                        )
                        is_new = run.status == "failed"  # a crash may have been the machine's fault: try it again
                        if is_new:
                            warmed(case)
                            run.error = None
                            bench(case, data).measure(run, algorithm, cluster.place(algorithm), scratch)
                        if records <= experiment.oracle_records and not run.oracle:
                            run.oracle = oracle(case, data)
                        runs.append(run)
                        judge(runs)
                        ledger.save(runs)
                        on_run(run, is_new)
        write_report(out)
    return runs


def _refuse_early(experiment: Experiment, planner: Planner, cases: dict[str, Rules], datasets: Datasets) -> None:
    """Whatever can be known to fail, before the first run and not after the last."""
    if not cases:
        raise InputError("Nothing to run: choose `rules`, as in rules=case1.")
    counts = [question for workers in planner.cluster_sizes() for question in planner.questions(workers)]
    if not counts:
        raise InputError("Nothing to run: choose an `algorithm`, or raise its `most_records`.")
    for algorithm in experiment.algorithms.values():
        if algorithm.runtime:
            require(*(("pyspark", "spark", ["java"]) if algorithm.runtime == "spark" else ("mrjob", "hadoop", [])))
        load_function(algorithm.function)
    for case, records in counts:
        datasets.replicas(records, case, cases[case])
        if any(algorithm.peer for algorithm in experiment.algorithms.values()):
            outline(cases[case])


@contextmanager
def _held(out: Path) -> Iterator[Path]:
    """Keep other commands out of the folder, and lend a place for scratch files in it."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{out}: another experiment is running here. Wait, or choose another `out`.") from None
        scratch = out / ".erbench-scratch"
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
