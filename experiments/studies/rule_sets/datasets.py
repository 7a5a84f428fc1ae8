"""The data sets of the study of rule sets, made once and kept as Parquet."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from erbench.api.generate import generate, sample
from erbench.api.resolve import resolve
from erbench.core import named_code
from erbench.core.base_model import naming_the_setting
from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.runner.config import DatasetConfig
from erbench.experiments.runner.imported_code import Inventory
from erbench.experiments.runner.redacting import without_secrets
from erbench.experiments.studies.learned import public_sets
from erbench.experiments.studies.own_data import GOLD_COLUMN, own_files, own_records
from erbench.features.conjunction import conditions_of
from erbench.features.equality import Equality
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
    set: str | None = None
    """The name of a labelled set, which takes the place of the config's kind."""


class DataFile(NamedTuple):
    """A data set on disk, with its name in reports and its version tag."""

    path: Path
    name: str
    tag: Mapping[str, Any]


class Datasets:
    """A folder of the data sets that one config describes.

    A kept file is used again only if the same code and settings made it, and it still holds what its tag says. With
    the name of a `labelled_set` in the folder `config.path`, the data sets are that and samples of it.
    """

    def __init__(self, config: DatasetConfig, folder: Path, labelled_set: str | None = None) -> None:
        self._config, self._folder = config, folder
        self._tags: dict[Path, Mapping[str, Any]] = {}
        self._whole: int | None = None
        self._frames: dict[str, pl.DataFrame] = {}
        if labelled_set:
            if config.gold or isinstance(config.path, list):
                raise InputError("sets: with these, dataset.path is their folder, and each has its own gold.")
            name, _, variant = labelled_set.partition("/")
            sources = public_sets.load_by_source(name, config.path and str(config.path))
            self._frames = public_sets.made_fair(sources, variant, config.seed)
            self._config = replace(config, kind="file", replica_records=None)
            self._name, self._whole = labelled_set, sum(map(len, self._frames.values()))
            contents = {source: tags.subtotal(frame.to_arrow(), 0).tolist() for source, frame in self._frames.items()}
            self._origin = [digest_of(contents)]
        elif config.kind == "file":
            inputs, gold = [*map(files_of, own_files(config))], files_of(Path(config.gold))[1] if config.gold else []
            self._name = "+".join(name for name, _ in inputs)
            reading = config.gold_pairs, config.gold_cluster, config.gold_id, config.gold_sources, config.gold_has_more
            files = [[*map(file_digest, paths)] for paths in (*(paths for _, paths in inputs), gold)]
            self._origin = [digest_of(self._name, files, reading)]
        elif config.gold or config.path:
            raise InputError(
                f"dataset: the kind {config.kind!r} is generated, and takes no path or gold. "
                "For your own files, choose experiment=own or dataset=file."
            )
        elif ":" in config.kind:
            named_code.find(config.kind)
            self._name, self._origin = config.kind, [Inventory().digest_with_imports(config.kind)]
        else:
            self._name, self._origin = config.kind, []

    @property
    def most_records(self) -> int | None:
        """The size of a labelled set, which is never replicated. None for other data."""
        return self._whole if self._frames else None

    def replicas(self, spec: DataSpec, rules: Rules) -> int:
        """How many replicas make up a data set. It refuses a size or rules under which they cannot."""
        config, records = self._config, spec.records
        each = min(config.replica_records or records, records)
        if spec.case in config.unreplicated or spec.swept:
            each = records
        if self._frames:
            with naming_the_setting(f"{self._name}, case {spec.case}"):
                Source(self._inputs(rules), rules)  # which refuses a column that the set lacks
        elif config.kind == "file":
            self._whole = self._whole or len(Source(own_files(config), rules))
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
        treatments = Treatments(rules).of_columns if replicas > 1 else {}
        treated = {column: treatment for column, treatment in treatments.items() if treatment}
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
                    sample(self._own_table(rules), each, by=config.sample_by, **shared)
                else:
                    generate(config.kind, each, population=config.population, by=config.sample_by, **shared, **options)
                tag = tags.read_tag(path)
            self._tags[path] = tag
        name = " ".join([self._name, *(f"{option}={without_secrets(value, option)}" for option, value in spec.swept)])
        return DataFile(path, name, self._tags[path])

    def _inputs(self, rules: Rules) -> list[Path] | dict[str, pl.DataFrame]:
        """A labelled set's opaque ids go under whatever name the rules have for the id."""
        columns = (
            pl.col("id").alias(rules.id),
            pl.exclude("id", rules.id, "cluster"),
            pl.col("cluster").alias(GOLD_COLUMN),
        )
        return {name: frame.select(columns) for name, frame in self._frames.items()} or own_files(self._config)

    def _own_table(self, rules: Rules) -> pl.DataFrame:
        """The user's records as one table, with any gold. Rules that would match otherwise there are refused."""
        inputs = self._inputs(rules)
        table = own_records(Source(inputs, rules), self._config)
        conditions = [condition for feature in rules.all_features for condition in conditions_of(feature) or ()]
        sees_sources = rules.counting or any(isinstance(c, Equality) and c.same_source for c in conditions)
        if len(inputs) > 1 and sees_sources and resolve(inputs, rules).fingerprint != resolve(table, rules).fingerprint:
            raise InputError(
                "dataset.path: competitors get these files as one table, in which the rules give other entities. "
                "Drop `same_source`, and write dates and numbers in one way in all files."
            )
        # As text with a letter, which no marker of a missing value equals.
        has_gold = self._config.gold or self._frames
        return table.with_columns(pl.format("c{}", GOLD_COLUMN).alias(GOLD_COLUMN)) if has_gold else table
