"""The data of an experiment, made once and kept as Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from erbench.api.generate import generate, sample
from erbench.core import named_code
from erbench.core.provenance import code_digest, digest_of, file_digest, package_of
from erbench.errors import InputError
from erbench.experiments.config import DatasetConfig, Experiment
from erbench.generators import tags
from erbench.generators.treatments import Treatments
from erbench.rules import Rules, load_rules
from erbench.source import Source
from erbench.tables.inputs import files_of


class Question(NamedTuple):
    """What every algorithm must answer alike."""

    case: str
    records: int
    swept: tuple[tuple[str, Any], ...] = ()
    """The generator's options that the sweep sets."""


class DataFile(NamedTuple):
    path: Path
    name: str
    records: int
    tag: Mapping[str, Any]

    @property
    def digest(self) -> str:
        return str(self.tag["content"])


class Datasets:
    """A kept file is used again only if the same code and settings made it, and it still holds what its tag says."""

    def __init__(self, config: DatasetConfig, folder: Path) -> None:
        self._config, self._folder = config, folder
        self._tags: dict[Path, Mapping[str, Any]] = {}
        self._whole: int | None = None
        if config.kind == "file":
            self._name, files = files_of(_path_of(config))
            self._origin = [file_digest(file) for file in files]
        elif ":" in config.kind:
            named_code.find(config.kind)
            self._name, self._origin = config.kind, [code_digest(package_of(config.kind))]
        else:
            self._name, self._origin = config.kind, []

    def replicas(self, question: Question, rules: Rules) -> int:
        config, records = self._config, question.records
        each = min(config.replica_records or records, records)
        if question.case in config.unreplicated or question.swept:
            each = records
        if config.kind == "file":
            self._whole = self._whole or len(Source(_path_of(config), rules))
        each = min(each, self._whole or config.population or each)
        if records % each:
            raise InputError(
                f"records: {records} is not a multiple of {each}, the size of a replica. "
                "Change it or dataset.replica_records, where null turns replication off."
            )
        if records > each:
            Treatments(rules)
        return records // each

    def file(self, question: Question, rules: Rules) -> DataFile:
        config, replicas = self._config, self.replicas(question, rules)
        options = config.options | dict(question.swept)
        treated = {column: own for column, own in Treatments(rules).of_columns.items() if own} if replicas > 1 else {}
        markers = sorted(rules.markers.any_case), sorted(rules.markers.as_written), rules.id
        renaming = (rules.columns, rules.sources) if config.kind == "file" else None
        settings = config.kind, config.seed, replicas, options, config.population, config.sample_by
        key = digest_of(self._origin, tags.makers(), settings, markers, treated, renaming)
        path = self._folder / f"data-{question.records}-{key}.parquet"
        if path not in self._tags:
            if not (tag := tags.verified_tag(path)):
                common: dict[str, Any] = {"out": path, "seed": config.seed, "replicas": replicas, "rules": rules}
                each = question.records // replicas
                if config.kind == "file":
                    sample(_path_of(config), each, by=config.sample_by, **common)
                else:
                    generate(config.kind, each, population=config.population, by=config.sample_by, **common, **options)
                tag = tags.read_tag(path)
            self._tags[path] = tag
        name = " ".join([self._name, *(f"{option}={value}" for option, value in question.swept)])
        return DataFile(path, name, question.records, self._tags[path])


def count_all(experiment: Experiment) -> int:
    if experiment.dataset.kind != "file" or not experiment.cases:
        raise InputError("records: `all` is for a file and its rules. Give a number, as in records=1000.")
    return len(Source(_path_of(experiment.dataset), load_rules(next(iter(experiment.cases.values())))))


def _path_of(config: DatasetConfig) -> Path:
    if not config.path:
        raise InputError("dataset.path: name your file, as in dataset.path=clients.csv.")
    return Path(config.path)
