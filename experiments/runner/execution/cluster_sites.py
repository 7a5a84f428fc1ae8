"""What a cluster's config means for one competitor at one number of workers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import ClusterConfig
from erbench.runtimes.hadoop.filesystem import HadoopFiles
from erbench.runtimes.hadoop.local_command import any_hadoop_command
from erbench.runtimes.spark.standalone import Cluster, standalone_cluster
from erbench.runtimes.yarn.cluster import YarnCluster, yarn_cluster
from erbench.runtimes.yarn.site_files import HDFS


class Placement(NamedTuple):
    """How one competitor is run on a cluster: its options, and where its processes and files are."""

    options: dict[str, Any]
    daemons: list[int]
    """Processes that work for the run without being its descendants."""
    files: HadoopFiles | None = None
    data_uri: str | None = None
    """Where the data and the output have to be, if the workers do not see this machine's disk."""
    launcher: Sequence[str] = ()
    """The words that go before the run's command, if the cluster cannot be reached from this machine's network."""


class ClusterSite:
    """A cluster of one size. One that the harness makes starts when the first run needs it."""

    def __init__(self, config: ClusterConfig, workers: int | None, scratch: Path, stack: ExitStack) -> None:
        self._config, self._workers, self._scratch, self._stack = config, workers, scratch, stack
        self._started: Cluster | None = None
        self._yarn: YarnCluster | None = None
        self._files: HadoopFiles | None = None

    def place(self, competitor: Competitor) -> Placement:
        """The placement of a competitor, whose own options override the cluster's. It may start the cluster."""
        config, workers, daemons = self._config, self._workers, []
        if competitor.runtime is None:
            return Placement(competitor.options, [])
        options = dict(config.spark if competitor.runtime == "spark" else config.hadoop)
        conf = dict(options.get("conf", {}))
        if workers:
            # One worker gets the tasks of two, so that its run can be projected onto two.
            options["partitions"] = config.partitions_per_worker * max(workers, 2)
            if config.yarn:
                return self._on_yarn(competitor, workers, options)
            if competitor.runtime == "hadoop":
                options["workers"] = workers
            elif config.standalone:
                self._started = self._started or self._stack.enter_context(
                    standalone_cluster(workers, config.executor_mb, self._scratch)
                )
                options |= {"master": self._started.master, "ship": False}
                conf, daemons = self._started.conf | conf, self._started.groups
            else:
                cores = int(conf.setdefault("spark.executor.cores", 1))
                conf |= {"spark.executor.instances": workers, "spark.cores.max": workers * cores}
        if config.data_uri and not self._files:
            self._files = HadoopFiles(any_hadoop_command(self._scratch), config.hadoop.get("conf", {}))
        return Placement(_overridden(options, conf, competitor), daemons, self._files, config.data_uri)

    def _on_yarn(self, competitor: Competitor, workers: int, options: dict[str, Any]) -> Placement:
        self._yarn = cluster = self._yarn or self._stack.enter_context(
            yarn_cluster(workers, self._config.executor_mb, self._scratch)
        )
        if competitor.runtime == "spark":
            where, conf = {"master": "yarn"}, cluster.spark_conf
        else:
            where, conf = {"runner": "hadoop"}, cluster.hadoop_conf
        folder = f"{HDFS}/erbench"
        options = _overridden(options | where | {"scratch": folder}, conf | options.get("conf", {}), competitor)
        return Placement(options, [host.pid for host in cluster.hosts], cluster.files, folder, cluster.launcher)


@contextmanager
def cluster_site(config: ClusterConfig, workers: int | None, scratch: Path) -> Iterator[ClusterSite]:
    """Lend a cluster of this size, and afterwards stop whatever was started for it."""
    with ExitStack() as stack:
        yield ClusterSite(config, workers, scratch, stack)


def _overridden(options: dict[str, Any], conf: dict[str, Any], competitor: Competitor) -> dict[str, Any]:
    conf = {name: _conf_value(value) for name, value in (conf | competitor.options.get("conf", {})).items()}
    return options | competitor.options | {"conf": conf}


def _conf_value(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
