"""The data of an experiment, generated once and kept as Parquet."""

from pathlib import Path
from typing import NamedTuple

from erbench.errors import InputError
from erbench.experiments.config import DatasetConfig
from erbench.experiments.provenance import code_digest, digest_of, file_digest, versions
from erbench.generators import generate
from erbench.generators.treatments import Treatments
from erbench.rules import Rules


class DataFile(NamedTuple):
    path: Path
    records: int
    digest: str
    """Of the file's bytes."""


class Datasets:
    def __init__(self, config: DatasetConfig, folder: Path) -> None:
        self._config, self._folder = config, folder
        self._maker = code_digest("erbench.generators"), versions()["faker"]
        self._ready: dict[Path, DataFile] = {}

    def replicas(self, records: int, case: str, rules: Rules) -> int:
        each = records if case in self._config.unreplicated else min(self._config.replica_records or records, records)
        if records % each:
            raise InputError(
                f"records: {records} is not a multiple of dataset.replica_records ({each}). "
                "Change one of them, or turn replication off with dataset.replica_records=null."
            )
        if records > each:
            Treatments(rules)
        return records // each

    def file(self, records: int, case: str, rules: Rules) -> DataFile:
        kind, seed, replicas = self._config.kind, self._config.seed, self.replicas(records, case, rules)
        markers = sorted(rules.markers.any_case), sorted(rules.markers.as_written)
        treated = {column: own for column, own in Treatments(rules).of_columns.items() if own} if replicas > 1 else {}
        path = (
            self._folder
            / f"{kind}-{records}-{digest_of(seed, replicas, markers, sorted(treated.items()), self._maker)}.parquet"
        )
        if path not in self._ready:
            if not path.exists():
                generate(kind, records // replicas, out=path, seed=seed, replicas=replicas, rules=rules)
            self._ready[path] = DataFile(path, records, file_digest(path))
        return self._ready[path]
