"""The schema of an experiment. Hydra checks every config file and override against it."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from omegaconf import MISSING


class Clock(Enum):
    """What a run's `seconds` cover."""

    work = "work"
    """From opening the input to the written output, with libraries and kernels already loaded."""
    process = "process"
    """From the start of the process to its end."""


@dataclass
class AlgorithmConfig:
    function: str = MISSING
    """As `module:function`."""
    options: dict[str, Any] = field(default_factory=dict)
    peer: bool = False
    """Another tool, which reads and writes the files itself."""
    runtime: str | None = None
    """`spark` or `hadoop`, for an algorithm that runs on the cluster."""


@dataclass
class ClusterConfig:
    workers: list[int] = field(default_factory=list)
    """The sizes to try. With none, a run takes what the cluster gives."""
    standalone: bool = False
    """Whether the harness starts a Spark cluster of each size on this machine."""
    executor_mb: int = 512
    partitions_per_worker: int = 1
    spark: dict[str, Any] = field(default_factory=dict)
    hadoop: dict[str, Any] = field(default_factory=dict)
    """Options for the algorithms of each runtime."""
    data_uri: str | None = None
    """A folder that the workers see, to which data sets are copied."""


@dataclass
class DatasetConfig:
    kind: str = MISSING
    seed: int = 0
    replica_records: int | None = None
    """Larger data sets are replicas of this many records."""
    unreplicated: list[str] = field(default_factory=list)
    """The rule sets whose data is never made of replicas, which would keep their blocks small."""
    truth: dict[str, str] = field(default_factory=dict)
    """For a rule set, the column that its entities are scored against."""


@dataclass
class SizeConfig:
    name: str = MISSING
    repeats: int = 1
    timeout: float = MISSING
    """Seconds, for one run."""
    memory_mb: int | None = None
    """For one run. By default, four fifths of the machine's."""


@dataclass
class Experiment:
    name: str = MISSING
    algorithms: dict[str, AlgorithmConfig] = field(default_factory=dict)
    cases: dict[str, Any] = field(default_factory=dict)
    """Rule sets by name: each the rules themselves, or the path of a rule file."""
    dataset: DatasetConfig = field(default_factory=DatasetConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    size: SizeConfig = field(default_factory=SizeConfig)
    ladder: dict[str, list[int]] = field(default_factory=dict)
    """For each size, the numbers of records."""
    records: Any = MISSING
    """A number or a list of numbers. By default, the ladder's for this size."""
    own_ladders: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """For a rule set, a ladder that takes the place of `ladder`."""
    worker_ladder: dict[str, int] = field(default_factory=dict)
    """For each size, a value for `records_per_worker`."""
    records_per_worker: int | None = None
    """For weak scaling: each cluster size also gets this many records for each worker."""
    most_records: dict[str, int] = field(default_factory=dict)
    """For an algorithm or a rule set, the largest input that it is given."""
    oracle_records: int = 2000
    """Up to this size, `naive` gives the reference answer."""
    clock: Clock = Clock.work
    out: str = MISSING
    data_dir: str = MISSING
