"""Which runs an experiment asks for, and the key by which each is known again."""

import os
import re
import shutil
from collections.abc import Generator, Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from erbench.core import provenance
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import ClusterConfig
from erbench.experiments.runner.execution.cluster_sites import ClusterSite, as_far_as_permitted
from erbench.experiments.runner.execution.measuring import Measurer
from erbench.experiments.runner.imported_code import Inventory
from erbench.experiments.runner.redacting import without_secrets
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study


def planned_runs(study: Study, scratch: Path, inventory: Inventory) -> Generator[tuple[Run, Measurer], None, None]:
    """Yield each run of a study, not yet taken, with the measurer that can take it until the next is asked for.

    The order is by size of cluster, then problem, repeat and competitor. So repeats are interleaved, and a drift in
    the machine's speed touches all competitors alike. A run's `key` does not yet cover what it will import.
    """
    cluster = as_far_as_permitted(study.experiment.cluster)
    shared = provenance.versions()
    if provenance.package_of(module := type(study).__module__) != "erbench":
        shared["study"] = inventory.digest_with_imports(module)
    versions = {name: shared | _code_versions(competitor) for name, competitor in study.competitors.items()}
    for workers in filter(study.competitors_at, cluster.sizes):
        with ClusterSite(cluster, workers, scratch) as site, TemporaryDirectory(dir=scratch) as folder:
            for problem in study.problems(Path(folder).resolve(), workers):
                with TemporaryDirectory(dir=scratch) as temporary:
                    measurer = Measurer(study, problem, site, Path(temporary).resolve(), scratch)
                    for run in _runs_of(study, problem, cluster, workers, versions):
                        yield run, measurer


def recorded(competitor: Competitor) -> dict[str, Any]:
    """What a run's `config.algorithm` says of a competitor, with any credentials among its options hidden."""
    return {
        "function": competitor.function,
        "options": without_secrets(competitor.options),
        "peer": competitor.declared.is_tool,
        "runtime": competitor.declared.runtime,
        "sees_gold": competitor.declared.sees_gold,
        "keywords": list(competitor.keywords),
        "gives_answer": competitor.declared.gives_answer,
        "reference": competitor.is_reference,
        "approximate": competitor.is_approximate,
        "entry": competitor.entry,
        "grid_point": competitor.grid_label,
    }


def _runs_of(
    study: Study, problem: Problem, cluster: ClusterConfig, workers: int | None, code: dict[str, dict[str, str]]
) -> Iterator[Run]:
    experiment, case, machine = study.experiment, problem.case, provenance.machine(study.experiment.machine)
    competitors = study.competitors_at(workers, problem.records)
    digest = problem.tag.get("content") or _content_digest(problem)
    dataset = without_secrets(asdict(experiment.dataset) | {"path": None, "gold": None})  # runs get published
    repeats = range(experiment.size.repeats) if problem.repeat is None else [problem.repeat]
    for repeat, (name, competitor) in product(repeats, competitors.items()):
        config = {
            "experiment": experiment.name,
            "study": experiment.study,
            "algorithm": recorded(competitor),
            "rules": study.question(problem, competitor),
            "dataset": dataset | {"truth": experiment.dataset.truth.get(case)},
            "clock": experiment.clock.name,
            "figures": list(experiment.figures),
            "timeout": experiment.size.timeout,
            "memory_mb": experiment.size.memory_mb,
        }
        if competitor.declared.runtime:
            config["cluster"] = without_secrets(asdict(cluster) | {"workers": workers})
            config["records_per_worker"] = experiment.records_per_worker
        versions = {**code[name], **problem.versions}
        yield Run(
            algorithm=name,
            dataset=problem.dataset,
            records=problem.records,
            case=int(case[4:]) if re.fullmatch("case[0-9]+", case) else case,
            workers=workers or 1,
            cpu_share=cluster.cpu_share if workers else None,
            separate_hosts=cluster.yarn if workers and cluster.is_started else None,
            repeat=repeat,
            key=provenance.digest_of(name, case, repeat, problem.dataset, digest, config, versions, machine),
            data_digest=digest,
            data=without_secrets({"content": digest, **problem.tag}),
            config=config,
            versions=versions,
            machine=machine,
        )


def _code_versions(competitor: Competitor) -> dict[str, str]:
    """Digests of its code, and of its `files`: those that its command, its options and its `depends_on` name."""
    versions = {"code": provenance.code_digest(*provenance.OWN_PACKAGES, provenance.package_of(competitor.function))}
    option_of = {value: option for option, value in competitor.options.items() if isinstance(value, str)}
    named = list(option_of)
    if competitor.is_command:
        program, *words = competitor.options["command"]
        named += [shutil.which(program) or program, *words]
    named += [word.partition("=")[2] for word in named]
    listed = [file for path in map(Path, competitor.depends_on) for file in (path, *sorted(path.rglob("*")))]
    named += [str(file) for file in listed if "__pycache__" not in file.parts]
    # Unlike Path.is_file, this bears a word that is too long for a path, such as a script given inline.
    files = filter(os.path.isfile, named)
    digests = [without_secrets(provenance.file_digest(Path(file)), option_of.get(file, "")) for file in files]
    return versions | {"files": provenance.digest_of(*digests)} if digests else versions


def _content_digest(problem: Problem) -> str:
    files = sorted(problem.data.rglob("*")) if problem.data.is_dir() else [problem.data]
    return provenance.digest_of(
        *(provenance.file_digest(file) for file in [*files, problem.gold] if file and file.is_file())
    )
