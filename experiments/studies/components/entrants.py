"""erbench's own entries in the components study."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erbench.algorithms.distributed.dataflow import Limits
from erbench.algorithms.distributed.edge_lists import StoredComponents, by_algorithm_2, by_star_rounds
from erbench.core.threads import on_all_cores, spans
from erbench.entities.components import Components
from erbench.experiments.runner.tool import tool
from erbench.runtimes.launch import running_spark
from erbench.runtimes.pieces import File
from erbench.runtimes.tasks import Runtime
from erbench.runtimes.uris import escape_glob
from erbench.tables import write_frame

_EDGES_AT_ONCE = 1 << 18


@tool(takes="graph")
def union_find(data: Path, graph: Mapping[str, int], out: Path) -> None:
    """The lock-free union-find of `indexed`, on all cores of one machine."""
    ones, others = (ends.to_numpy(writable=True) for ends in pl.read_parquet(data, glob=False).cast(pl.Int32))
    components = Components(graph["vertices"])
    list(on_all_cores(lambda span: components.join(ones[span], others[span]), spans(len(ones), _EDGES_AT_ONCE)))
    write_frame(pl.DataFrame({"id": np.arange(graph["vertices"]), "component": components.labels()}), out)


@tool(takes="graph", runtime="spark")
def star_rounds(data: Path | str, graph: Mapping[str, int], out: Path | str, **cluster: Any) -> dict[str, Any]:
    """The rounds of `spark`, to their end: no single task finishes the graph once it is small."""
    return _on_spark(partial(by_star_rounds, limits=Limits(edges_for_a_task=0)), data, out, cluster)


@tool(takes="graph", runtime="spark")
def algorithm_2(data: Path | str, graph: Mapping[str, int], out: Path | str, **cluster: Any) -> dict[str, Any]:
    """Molnár's Algorithm 2, on the same runtime as `star_rounds`."""
    return _on_spark(partial(by_algorithm_2, vertices=graph["vertices"]), data, out, cluster)


def _on_spark(
    find: Callable[[Runtime], StoredComponents], data: Path | str, out: Path | str, cluster: Mapping[str, Any]
) -> dict[str, Any]:
    """As in `spark`, tasks read a local file themselves, and Spark reads a URI for them."""
    from erbench.runtimes.spark.dataframes import of_rows

    with running_spark(**cluster) as runtime:
        recorder = runtime.recorder
        if isinstance(data, Path):
            runtime.read_files([File("edges", str(data), data.stat().st_size, data.name)])
        else:
            runtime.check_workers([])
            edges = recorder.session.read.parquet(escape_glob(str(data)))
            runtime.inputs = [of_rows(edges, "edges", ["src", "dst"], {})._replace(is_repeatable=True)]
        result = find(runtime)
        runtime.unpacked(result.job, result.channel, result.columns).write.parquet(str(out))
        recorder.end_stage("write")
        recorder.counters.update(rounds=result.rounds, partitions=runtime.partitions)
        return recorder.measures
