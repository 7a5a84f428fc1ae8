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


class TableFormat(Enum):
    """What a command reads and writes."""

    csv = "csv"
    parquet = "parquet"


@dataclass
class AlgorithmConfig:
    """An entry under `algorithms`: a function or a command. What a function takes and runs on is declared beside it."""

    function: str = ""
    """As `module:function`."""
    command: list[str] = field(default_factory=list)
    """A program and its arguments, with `{input}` and `{out}` among them."""
    format: TableFormat = TableFormat.csv
    depends_on: list[str] = field(default_factory=list)
    """Files and folders that it uses, and that no option or word names. An edit there makes its runs new."""
    options: dict[str, Any] = field(default_factory=dict)
    reference: bool = False
    """Whether the others are held to its answer, wherever the oracle gives none."""
    approximate: bool = False
    """Whether it need not give the reference's answer, and is scored against that instead."""
    grid: dict[str, list[Any]] = field(default_factory=dict)
    """Values for some of its options. It runs once for each combination of them."""


@dataclass
class ClusterConfig:
    """Where the competitors that have a runtime run, and on how many workers."""

    workers: list[int] = field(default_factory=list)
    """The sizes to try. With none, a run takes what the cluster gives."""
    standalone: bool = False
    """Whether the harness starts a Spark cluster of each size on this machine."""
    yarn: bool = False
    """Whether the harness starts HDFS and YARN of each size on this machine, for both runtimes."""
    cpu_share: Any = None
    """The share of a core to which each worker that the harness starts is held, or a list with each worker's."""
    balanced: list[str] = field(default_factory=list)
    """The algorithms for which the Compute Ratio Balancer places the data's blocks on the hosts of `yarn`."""
    executor_mb: int = 512
    """The JVM's heap for an executor, or for a task on YARN, in a cluster that the harness starts."""
    partitions_per_worker: int = 1
    spark: dict[str, Any] = field(default_factory=dict)
    hadoop: dict[str, Any] = field(default_factory=dict)
    """Options for the algorithms of each runtime."""
    data_uri: str | None = None
    """A folder that the workers see, to which data sets are copied."""

    @property
    def sizes(self) -> list[int | None]:
        """The numbers of workers, after None: that is for one machine, and for a cluster that is taken as it is."""
        return [None, *self.workers]

    def shares(self, workers: int) -> list[float]:
        """The `cpu_share` of each worker in a cluster of this size."""
        return self.cpu_share if isinstance(self.cpu_share, list) else [self.cpu_share] * workers

    @property
    def is_started(self) -> bool:
        """Whether the harness starts the workers, on this machine."""
        return bool(self.workers) and (self.standalone or self.yarn)


@dataclass
class DatasetConfig:
    """Where the records come from, and how data sets of each size are made of them."""

    kind: str = MISSING
    """A generator's name, `module:function`, or `file`."""
    options: dict[str, Any] = field(default_factory=dict)
    """For the generator, such as `mean_size`."""
    path: Any = None
    """The user's own file, or a list of them. Or the folder that holds a study's public sets."""
    id: str | None = None
    """The id column of those files, in a study that has no rules to name it."""
    gold: str | None = None
    """The truth of those files: pairs or clusters, or for cleaning the same file with the right cells."""
    gold_pairs: bool = False
    gold_cluster: str | None = None
    gold_id: str | None = None
    gold_sources: list[str] | None = None
    """These four say how to read a gold that is ambiguous, as `evaluate`'s options do."""
    gold_has_more: bool = False
    """Whether the gold may name records that the data lacks. They are then left out."""
    seed: int = 0
    population: int | None = None
    """Generated data sets are samples of this many records."""
    sample_by: str | None = None
    """A sample takes all the records of one value of this column after another."""
    replica_records: int | None = None
    """Larger data sets are replicas of this many records."""
    unreplicated: list[str] = field(default_factory=list)
    """The rule sets whose data is never made of replicas, which would keep their blocks small."""
    truth: dict[str, str] = field(default_factory=dict)
    """For a rule set, the column that its entities are scored against."""


@dataclass
class SweepConfig:
    """Further data sets: one for each combination of these values of the generator's options."""

    cases: list[str] = field(default_factory=list)
    options: dict[str, list[Any]] = field(default_factory=dict)
    most_records: int | None = None
    """Takes the place of any larger number of records, for these data sets."""


@dataclass
class SizeConfig:
    """How often each run is repeated, and its limits. Its name chooses a rung of each ladder."""

    name: str = MISSING
    repeats: int = 1
    timeout: float = MISSING
    """Seconds, for one run."""
    memory_mb: int | None = None
    """For one run. By default, four fifths of the machine's."""
    hadoop_runner: str = "hadoop-local"
    """For the experiments that leave the choice to the size."""
    workers: list[int] = field(default_factory=lambda: [2, 4, 8, 15])
    """The sizes of the standalone cluster."""


@dataclass
class Experiment:
    """The whole config of `erbench run`: the competitors, the study that they run in, and its data."""

    name: str = MISSING
    algorithms: dict[str, AlgorithmConfig] = field(default_factory=dict)
    cases: dict[str, Any] = field(default_factory=dict)
    """Rule sets by name: each the rules themselves, or the path of a rule file."""
    study: str = MISSING
    """A built-in study's name, or `module:Class`."""
    sets: list[str] = field(default_factory=list)
    """The data sets of a study that has several, by name."""
    set_ladder: dict[str, list[str]] = field(default_factory=dict)
    """For each size, a value for `sets`."""
    budgets: list[Any] = field(default_factory=lambda: ["all"])
    """In the supervised study, the numbers of labelled pairs that a tool is given. One of them may be `all`."""
    dataset: DatasetConfig = field(default_factory=DatasetConfig)
    sweep: SweepConfig = field(default_factory=SweepConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    size: SizeConfig = field(default_factory=SizeConfig)
    ladder: dict[str, list[int]] = field(default_factory=dict)
    """For each size, the numbers of records."""
    records: Any = MISSING
    """A number, a list of numbers, or `all` of a file. By default, the ladder's for this size."""
    own_ladders: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """For a rule set, a ladder that takes the place of `ladder`. For an algorithm, the only sizes that it is given."""
    setting_ladder: dict[str, list[Any]] = field(default_factory=dict)
    """For each size, the values of a setting that an algorithm's `grid` takes."""
    worker_ladder: dict[str, int] = field(default_factory=dict)
    """For each size, a value for `records_per_worker`."""
    records_per_worker: int | None = None
    """For weak scaling: each cluster size also gets this many records for each worker."""
    most_records: dict[str, int] = field(default_factory=dict)
    """For an algorithm or a rule set, the largest input that it is given."""
    least_records: dict[str, int] = field(default_factory=dict)
    """For an algorithm, the smallest."""
    stop_at_limit: bool = True
    """Whether an algorithm that has run out of time or memory is spared the larger inputs."""
    scored_records: int = 20_000_000
    """Up to this size, answers are scored against the truth."""
    kept_records: int = 1_000_000
    """Up to this size, answers of entities are kept in the folder `answers` of `data_dir`."""
    oracle_records: int = 2000
    """Up to this size, `naive` gives the reference answer."""
    clock: Clock = Clock.work
    figures: list[str] = field(default_factory=lambda: ["growth"])
    """The optional figures to draw: `growth`, and any of the study's own."""
    machine: str | None = None
    """A name by which to tell this machine from others in one report."""
    out: str = MISSING
    data_dir: str = MISSING
