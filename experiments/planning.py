"""Which runs an experiment asks for, and the key by which each is known again."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from erbench.core import named_code, provenance
from erbench.experiments.config import AlgorithmConfig, Experiment
from erbench.experiments.datasets import DataFile, Question
from erbench.experiments.records import Run
from erbench.rules import Rules
from erbench.runtimes.shipping import require
from erbench.tables.encoding import read_text


class Task(NamedTuple):
    """A planned run, and how to take it."""

    run: Run
    measure: Callable[[Run, Path | None], None]
    """Fills in a run, of the code in a folder or else of this one."""
    oracle: Callable[[], str | None]


def check_algorithms(experiment: Experiment) -> None:
    for algorithm in experiment.algorithms.values():
        if algorithm.runtime:
            require(*(("pyspark", "spark", ["java"]) if algorithm.runtime == "spark" else ("mrjob", "hadoop", [])))
        named_code.find(algorithm.function)


def rules_asked(rules: Rules, given: Any) -> tuple[Callable[[AlgorithmConfig], str], dict[str, str]]:
    """As text, which keeps the order of the features and gives the field one type; and digests of the files beside."""
    text = read_text(rules.path) if rules.path else yaml.safe_dump(given, sort_keys=False)
    beside = {code.name: code.digest() for code in rules.user_code}
    return lambda _: text, beside | {table.name: provenance.file_digest(table) for table in rules.tables}


class Planner:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._versions, self._machine = provenance.versions(), provenance.machine(experiment.machine)
        self._code = {
            name: provenance.code_digest(*provenance.OWN_PACKAGES, provenance.package_of(algorithm.function))
            for name, algorithm in experiment.algorithms.items()
        }

    def cluster_sizes(self) -> list[int | None]:
        """None is for the algorithms of one machine, and for a cluster that is taken as it is."""
        return [None, *self._experiment.cluster.workers]

    def algorithms(self, workers: int | None, records: int) -> dict[str, AlgorithmConfig]:
        experiment = self._experiment
        return {
            name: algorithm
            for name, algorithm in experiment.algorithms.items()
            if bool(algorithm.runtime and experiment.cluster.workers) == bool(workers)
            and experiment.least_records.get(name, 0) <= records <= experiment.most_records.get(name, records)
        }

    def questions(self, workers: int | None) -> list[Question]:
        cases, sweep = self._experiment.cases, self._experiment.sweep
        swept = [tuple(zip(sweep.options, values, strict=True)) for values in product(*sweep.options.values())]
        studies = [
            *((case, ()) for case in cases),
            *product((c for c in sweep.cases if c in cases), filter(None, swept)),
        ]
        return [
            Question(case, records, options) for case, options in studies for records in self._records(workers, case)
        ]

    def _records(self, workers: int | None, case: str) -> list[int]:
        """Without workers, those of every cluster size, so that each answer has another to be checked against."""
        experiment = self._experiment
        each, sizes = experiment.records_per_worker, [workers] if workers else experiment.cluster.workers
        usual = sorted(experiment.ladder.get(experiment.size.name, []))
        own = experiment.own_ladders.get(case, {}).get(experiment.size.name) if experiment.records == usual else None
        counts = {*(own or experiment.records), *(each * size for size in sizes if each)}
        return sorted(n for n in counts if self.algorithms(workers, n) and n <= experiment.most_records.get(case, n))

    def runs(
        self,
        case: str,
        asked: Callable[[AlgorithmConfig], str],
        beside: dict[str, str],
        data: DataFile,
        workers: int | None,
    ) -> Iterator[Run]:
        """Those that are `asked` the same must answer alike.

        Repeats are interleaved, so that a drift in the machine's speed touches all algorithms alike.
        """
        experiment, size = self._experiment, self._experiment.size
        for repeat, (name, algorithm) in product(range(size.repeats), self.algorithms(workers, data.records).items()):
            config = {
                "experiment": experiment.name,
                "algorithm": _without_secrets(asdict(algorithm)),
                "rules": asked(algorithm),
                "dataset": asdict(experiment.dataset) | {"truth": experiment.dataset.truth.get(case), "path": None},
                "clock": experiment.clock.name,
                "figures": [figure.name for figure in experiment.figures],
                "timeout": size.timeout,
                "memory_mb": size.memory_mb,
            }
            if algorithm.runtime:
                cluster = asdict(experiment.cluster) | {"workers": workers}
                config |= {"cluster": _without_secrets(cluster), "records_per_worker": experiment.records_per_worker}
            versions = self._versions | {"code": self._code[name]} | beside
            yield Run(
                algorithm=name,
                dataset=data.name,
                records=data.records,
                case=int(case[4:]) if re.fullmatch("case[0-9]+", case) else case,
                workers=workers or 1,
                repeat=repeat,
                key=provenance.digest_of(name, case, repeat, data.name, data.digest, config, versions, self._machine),
                data_digest=data.digest,
                data=dict(data.tag),
                config=config,
                versions=versions,
                machine=self._machine,
            )


def _without_secrets(settings: Any) -> Any:
    """Runs get published, and a cluster's conf may hold credentials."""
    if not isinstance(settings, dict):
        return settings
    is_secret = re.compile("secret|password|token|credential|access.?key|account.?key", re.IGNORECASE).search
    return {name: "(hidden)" if is_secret(str(name)) else _without_secrets(value) for name, value in settings.items()}
