"""The data sets of the study of rule sets, made once and kept as Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from erbench.api.generate import generate, sample
from erbench.core import named_code
from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.runner.config import DatasetConfig
from erbench.experiments.runner.imported_code import Inventory
from erbench.generators import tags
from erbench.generators.treatments import Treatments
from erbench.rules import Rules
from erbench.source import Source
from erbench.tables.inputs import files_of


class DataSpec(NamedTuple):
    """Which data set is wanted: for what rule set, how large, and at what point of a sweep."""

    case: str
    records: int
    swept: tuple[tuple[str, Any], ...] = ()
    """The generator's options that the sweep sets."""


class DataFile(NamedTuple):
    """A data set on disk, with its name in reports and its version tag."""

    path: Path
    name: str
    tag: Mapping[str, Any]


class Datasets:
    """A folder of the data sets that one config describes.

    A kept file is used again only if the same code and settings made it, and it still holds what its tag says.
    """

    def __init__(self, config: DatasetConfig, folder: Path) -> None:
        self._config, self._folder = config, folder
        self._tags: dict[Path, Mapping[str, Any]] = {}
        self._whole: int | None = None
        if config.kind == "file":
            self._name, files = files_of(own_file(config))
            self._origin = [file_digest(file) for file in files]
        elif ":" in config.kind:
            named_code.find(config.kind)
            self._name, self._origin = config.kind, [Inventory().digest_with_imports(config.kind)]
        else:
            self._name, self._origin = config.kind, []

    def replicas(self, spec: DataSpec, rules: Rules) -> int:
        """How many replicas make up a data set. It refuses a size or rules under which they cannot."""
        config, records = self._config, spec.records
        each = min(config.replica_records or records, records)
        if spec.case in config.unreplicated or spec.swept:
            each = records
        if config.kind == "file":
            self._whole = self._whole or len(Source(own_file(config), rules))
        each = min(each, self._whole or config.population or each)
        if records % each:
            raise InputError(
                f"records: {records} is not a multiple of {each}, the size of a replica. "
                "Change it or dataset.replica_records, where null turns replication off."
            )
        if records > each:
            Treatments(rules)
        return records // each

    def file(self, spec: DataSpec, rules: Rules) -> DataFile:
        """The file of a data set, made now unless a sound one is kept."""
        config, replicas = self._config, self.replicas(spec, rules)
        options = config.options | dict(spec.swept)
        treated = {column: own for column, own in Treatments(rules).of_columns.items() if own} if replicas > 1 else {}
        markers = sorted(rules.markers.any_case), sorted(rules.markers.as_written), rules.id
        renaming = (rules.columns, rules.sources) if config.kind == "file" else None
        settings = config.kind, config.seed, replicas, options, config.population, config.sample_by
        key = digest_of(self._origin, tags.makers(), settings, markers, treated, renaming)
        path = self._folder / f"data-{spec.records}-{key}.parquet"
        if path not in self._tags:
            if not (tag := tags.verified_tag(path)):
                shared: dict[str, Any] = {"out": path, "seed": config.seed, "replicas": replicas, "rules": rules}
                each = spec.records // replicas
                if config.kind == "file":
                    sample(own_file(config), each, by=config.sample_by, **shared)
                else:
                    generate(config.kind, each, population=config.population, by=config.sample_by, **shared, **options)
                tag = tags.read_tag(path)
            self._tags[path] = tag
        name = " ".join([self._name, *(f"{option}={value}" for option, value in spec.swept)])
        return DataFile(path, name, self._tags[path])


def own_file(config: DatasetConfig) -> Path:
    """The user's file, for a config of the kind `file`. It raises `InputError` if none is named."""
    if not config.path:
        raise InputError("dataset.path: name your file, as in dataset.path=clients.csv.")
    return Path(config.path)
