"""What a cluster's config means for one competitor at one number of workers."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from erbench.core.machine import usable_cores
from erbench.errors import InputError, suggest
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.config import Clock, ClusterConfig, Experiment
from erbench.runtimes.cluster_options import EVERY_EXECUTOR
from erbench.runtimes.cpu_shares import LEAST_SHARE, CpuShares, cpu_shares
from erbench.runtimes.hadoop.filesystem import HadoopFiles
from erbench.runtimes.hadoop.local_command import TASK_LAUNCHER, hadoop_command, installed_hadoop
from erbench.runtimes.spark.standalone import Cluster, standalone_cluster
from erbench.runtimes.yarn.balancer import balance, blocks_of, compute_ratios
from erbench.runtimes.yarn.cluster import YarnCluster, yarn_cluster
from erbench.runtimes.yarn.hosts import why_no_hosts
from erbench.runtimes.yarn.site_files import HDFS


class Placement(NamedTuple):
    """How one competitor is run on a cluster: its options, and where its processes and files are."""

    options: dict[str, Any]
    daemons: Sequence[int] = ()
    """Processes that work for the run without being its descendants."""
    files: HadoopFiles | None = None
    data_uri: str | None = None
    """Where the data and the output have to be, if the workers do not see this machine's disk."""
    launcher: Sequence[str] = ()
    """The words that go before the run's command, if the cluster cannot be reached from this machine's network."""
    shares: CpuShares | None = None
    """The workers' control groups, if they are to be limited."""
    arrange: Callable[[str], tuple[str, dict[str, object]]] = lambda uri: (uri, {})
    """From the URI of an uploaded data set, gives the one to read and what the run records of its blocks."""
    parts: int = 1
    """The number of files that the data is uploaded as."""


def check_cluster(experiment: Experiment) -> None:
    """Refuse a `cpu_share` or a list of `balanced` algorithms that the cluster cannot have, or that would mislead."""
    config = experiment.cluster
    for name in config.balanced:
        if not (config.yarn and config.workers):
            raise InputError("cluster.balanced needs cluster=yarn, whose hosts hold the blocks.")
        if name not in experiment.algorithms:
            advice = suggest(name, experiment.algorithms)
            raise InputError(f"there is no algorithm {name!r}.", advice, setting="cluster.balanced")
    if config.cpu_share is None:
        return
    if not config.is_started:
        raise InputError("cluster.cpu_share limits workers that erbench starts: choose cluster=standalone or yarn.")
    shares = config.shares(max(config.workers))
    if not all(isinstance(share, int | float) and LEAST_SHARE <= share <= 1 for share in shares):
        raise InputError(f"give a number from {LEAST_SHARE} to 1, or a list of them.", setting="cluster.cpu_share")
    if any(len(config.shares(workers)) != workers for workers in config.workers):
        advice = f"Give cluster.workers=[{len(shares)}], or one number."
        raise InputError("a list must have a share for each worker.", advice, setting="cluster.cpu_share")
    if (total := math.fsum(shares)) > usable_cores():
        raise InputError(
            f"cluster.cpu_share: {len(shares)} workers need {total:g} cores and this machine has {usable_cores()}, "
            "so they would not get their shares. Give smaller shares, or fewer workers."
        )
    if experiment.clock is not Clock.work:
        raise InputError("cluster.cpu_share needs clock=work, since workers start and warm up without their limit.")


def as_far_as_permitted(config: ClusterConfig) -> ClusterConfig:
    """The cluster that will run. Where hosts cannot be made, the standalone one takes the place of YARN.

    YARN itself cannot be kept to loopback: its shuffle service and each MapReduce job listen on every address.
    """
    if not (config.yarn and (reason := why_no_hosts())):
        return config
    if config.balanced:
        raise InputError(f"cluster.balanced needs separate hosts, which cannot be made here ({reason}).")
    logging.getLogger(__name__).warning(
        "Separate hosts cannot be made here (%s), so there is no HDFS or YARN. Workers share loopback and one disk, "
        "as with cluster=standalone. Hosts need Linux, and either root or user namespaces.",
        reason,
    )
    return replace(config, yarn=False, standalone=True, hadoop=config.hadoop | {"runner": "hadoop-local"})


class ClusterSite(ExitStack):
    """A cluster of one size. One that the harness makes starts when the first run needs it, and ends with the block."""

    def __init__(self, config: ClusterConfig, workers: int | None, scratch: Path) -> None:
        super().__init__()
        self._config, self._workers, self._scratch = config, workers or 0, scratch

    def place(self, competitor: Competitor) -> Placement:
        """The placement of a competitor, whose own options override the cluster's. It may start the cluster."""
        config, declared = self._config, competitor.declared
        if declared.runtime is None:
            return Placement(competitor.options)
        sized, given = (
            (self._for_spark, config.spark) if declared.runtime == "spark" else (self._for_hadoop, config.hadoop)
        )
        site = sized() if self._workers else Placement({})
        partitions = {"partitions": config.partitions_per_worker * self._workers} if self._workers else {}
        options: dict[str, Any] = given | partitions | site.options | competitor.options
        if self._workers and not declared.is_tool and "limits" in declared.signature.parameters:
            # In a study of workers, one task may finish the graph only once that is no more than a task's share.
            options["limits"] = {"edges_for_a_task": 1, **options.get("limits", {})}
        conf = site.options.get("conf", {})
        size = {name: conf[name] for name in conf.keys() & {"spark.executor.instances", "spark.cores.max"}}
        conf = conf | given.get("conf", {}) | size | competitor.options.get("conf", {})
        options["conf"] = {name: _conf_value(value) for name, value in conf.items()}
        if shares := self._shares:
            for name in site.options.keys() & {"master", "runner"}:
                if options[name] != site.options[name]:
                    raise InputError(f"cluster.cpu_share cannot limit the {name} {options[name]!r}. Drop one of them.")
        if config.data_uri and not site.files:
            site = site._replace(files=self._files, data_uri=config.data_uri)
        is_balanced = competitor.entry in config.balanced
        if config.yarn and self._workers:
            site = site._replace(arrange=partial(self._arranged, is_balanced))
        if declared.runtime == "hadoop" and not (declared.is_tool or is_balanced):
            site = site._replace(parts=options.get("partitions") or 1)  # a file behind a URI goes whole to one task
        return site._replace(options=options, shares=shares)

    def _for_spark(self) -> Placement:
        if self._config.yarn:
            return self._on_yarn({"master": "yarn", "conf": self._yarn.spark_conf})
        if self._config.standalone:
            cluster = self._standalone
            return Placement({"master": cluster.master, "ship": False, "conf": cluster.conf}, cluster.groups)
        cores = int(self._config.spark.get("conf", {}).get("spark.executor.cores", 1))
        sizes = {"executor.cores": cores, "executor.instances": self._workers, "cores.max": self._workers * cores}
        conf = {f"spark.{name}": size for name, size in sizes.items()} | {"spark.dynamicAllocation.enabled": False}
        return Placement({"conf": conf | EVERY_EXECUTOR})

    def _for_hadoop(self) -> Placement:
        if self._config.yarn:
            return self._on_yarn({"runner": "hadoop", "conf": self._yarn.hadoop_conf})
        if self._shares:
            launcher = self._shares.write_slot_launcher(self._scratch.resolve() / "in-a-slot")
            return Placement({"runner": "hadoop-local", "workers": self._workers, "conf": {TASK_LAUNCHER: launcher}})
        return Placement({"workers": self._workers})

    def _on_yarn(self, options: dict[str, Any]) -> Placement:
        cluster, folder = self._yarn, f"{HDFS}/erbench"
        daemons = [host.pid for host in cluster.hosts]
        return Placement(options | {"scratch": folder}, daemons, cluster.files, folder, cluster.launcher)

    def _arranged(self, is_balanced: bool, uri: str) -> tuple[str, dict[str, object]]:
        layout: dict[str, object] = {}
        if is_balanced:
            layout["compute_ratios"] = {host: round(ratio, 3) for host, ratio in self._compute_ratios.items()}
            folder, _, name = uri.rpartition("/")
            original, uri = uri, f"{folder}/balanced-{name}"
            if not self._yarn.files.exists(uri):
                balance(self._yarn, original, uri, self._compute_ratios)
        blocks = [block for file, _ in self._yarn.files.listing(uri) for block in blocks_of(self._yarn, file)]
        counts = Counter(host for block in blocks for host in block.hosts)
        return uri, layout | {"blocks": dict(sorted(counts.items()))}

    @cached_property
    def _compute_ratios(self) -> dict[str, float]:
        with ExitStack() as stack:
            if shares := self._shares:
                stack.callback(shares.lift)
                shares.limit()
            return compute_ratios(self._yarn)

    @cached_property
    def _files(self) -> HadoopFiles:
        command = installed_hadoop() or str(hadoop_command(self._scratch))
        return HadoopFiles(command, self._config.hadoop.get("conf", {}))

    @cached_property
    def _shares(self) -> CpuShares | None:
        config = self._config
        return self.enter_context(cpu_shares(config.shares(self._workers))) if config.cpu_share else None

    @cached_property
    def _standalone(self) -> Cluster:
        shares = self._shares  # made before the cluster, and so removed after it
        cluster = self.enter_context(standalone_cluster(self._workers, self._config.executor_mb, self._scratch))
        if shares:
            shares.admit(cluster.groups[1:])
        return cluster

    @cached_property
    def _yarn(self) -> YarnCluster:
        shares = self._shares
        cluster = self.enter_context(yarn_cluster(self._workers, self._config.executor_mb, self._scratch))
        if shares:
            shares.admit([host.pid for host in cluster.hosts[1:]])
        return cluster._replace(files=replace(cluster.files, conf=self._config.hadoop.get("conf", {})))


def _conf_value(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
