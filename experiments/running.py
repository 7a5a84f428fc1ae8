"""`run`: every algorithm on every rule set and size, resuming where an earlier command stopped."""

import fcntl
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import product
from pathlib import Path

import psutil
import yaml

from erbench.algorithms import load_function
from erbench.errors import InputError
from erbench.experiments import provenance
from erbench.experiments.composing import compose
from erbench.experiments.config import Experiment
from erbench.experiments.datasets import DataFile, Datasets
from erbench.experiments.judging import judge
from erbench.experiments.measuring import Bench
from erbench.experiments.peers import outline
from erbench.experiments.records import Ledger, Run
from erbench.experiments.report import write_report
from erbench.experiments.worker import warm_up
from erbench.resolution import resolve
from erbench.rules import Rules, load_rules
from erbench.tables.encoding import read_text


def run(*overrides: str) -> list[Run]:
    """As `erbench run` with these overrides."""
    return run_experiment(compose(overrides))


def run_experiment(experiment: Experiment, on_run: Callable[[Run, bool], None] = lambda run, is_new: None) -> list[Run]:
    """Write `runs.jsonl` after every run, and `report.html` at the end."""
    cases = {name: load_rules(rules) for name, rules in experiment.cases.items()}
    datasets = Datasets(experiment.dataset, Path(experiment.data_dir))
    _refuse_early(experiment, cases, datasets)
    planner, out, size = _Planner(experiment), Path(experiment.out), experiment.size
    memory_mb = size.memory_mb or 0.8 * psutil.virtual_memory().total / 1e6
    runs: list[Run] = []

    with _held(out) as scratch:
        ledger = Ledger(out)
        for (case, rules), records in product(cases.items(), experiment.records):
            data = datasets.file(records, rules)
            bench = Bench(data, rules, experiment.dataset.truth.get(case), experiment.clock, size.timeout, memory_mb)
            planned = [ledger.known.get(run.key, run) for run in planner.runs(case, rules, data)]
            oracle = next((run.oracle for run in planned if run.oracle), None)
            if planned and not oracle and records <= experiment.oracle_records:
                oracle = resolve(data.path, rules, algorithm="naive").fingerprint
            for run in planned:
                is_new = run.status == "failed"  # a crash may have been the machine's fault, so it is tried again
                if is_new:
                    warm_up(rules)
                    run.error = None
                    bench.measure(run, experiment.algorithms[run.algorithm], scratch)
                run.oracle = oracle
                runs.append(run)
                judge(runs)
                ledger.save(runs)
                on_run(run, is_new)
        write_report(out)
    return runs


class _Planner:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._versions, self._machine = provenance.versions(), provenance.machine()
        self._code = {
            name: provenance.code_digest(*provenance.OWN_PACKAGES, re.split("[.:]", algorithm.function)[0])
            for name, algorithm in experiment.algorithms.items()
        }

    def runs(self, case: str, rules: Rules, data: DataFile) -> Iterator[Run]:
        """Repeats are interleaved, so that a drift in the machine's speed touches all algorithms alike."""
        experiment, size = self._experiment, self._experiment.size
        # As text, which keeps the order of the features, and gives the field one type for tools that read the runs.
        text = read_text(rules.path) if rules.path else yaml.safe_dump(experiment.cases[case], sort_keys=False)
        for repeat, (name, algorithm) in product(range(size.repeats), experiment.algorithms.items()):
            if data.records > experiment.most_records.get(name, data.records):
                continue
            config = {
                "experiment": experiment.name,
                "algorithm": asdict(algorithm),
                "rules": text,
                "dataset": asdict(experiment.dataset) | {"truth": experiment.dataset.truth.get(case)},
                "clock": experiment.clock.name,
                "timeout": size.timeout,
                "memory_mb": size.memory_mb,
            }
            versions = self._versions | {"code": self._code[name]}
            yield Run(
                algorithm=name,
                dataset=experiment.dataset.kind,
                records=data.records,
                case=int(case[4:]) if re.fullmatch("case[0-9]+", case) else case,
                repeat=repeat,
                key=provenance.digest_of(name, case, repeat, data.digest, config, versions, self._machine),
                data_digest=data.digest,
                config=config,
                versions=versions,
                machine=self._machine,
            )


def _refuse_early(experiment: Experiment, cases: dict[str, Rules], datasets: Datasets) -> None:
    """Whatever can be known to fail, before the first run and not after the last."""
    if not any(experiment.most_records.get(name, 2**63) >= experiment.records[0] for name in experiment.algorithms):
        raise InputError("Nothing to run: choose an `algorithm`, or raise its `most_records`.")
    if not cases:
        raise InputError("Nothing to run: choose `rules`, as in rules=case1.")
    for algorithm in experiment.algorithms.values():
        load_function(algorithm.function)
    for rules, records in product(cases.values(), experiment.records):
        datasets.replicas(records, rules)
        if any(algorithm.peer for algorithm in experiment.algorithms.values()):
            outline(rules)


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
