"""A user's own connected components, written on Spark DataFrames, in the place of the rounds of `spark`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.distributed.star_rounds import Finish
from erbench.errors import InputError
from erbench.runtimes.packets import bucket_of_nodes, received, send
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Job, Notes, Packet

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from erbench.runtimes.spark.runtime import Spark
    from erbench.runtimes.spark.task_recorder import TaskRecorder

FindComponents = Callable[["DataFrame", "TaskRecorder"], "DataFrame"]
"""From edges, as `src` and `dst`, to a row of `id` and `component` for each vertex. All four are whole numbers."""

_CONTRACT = "An algorithm's components must be a Spark DataFrame of whole numbers `id` and `component`"


def on_dataframes(find: FindComponents, runtime: "Spark", graph: list[Job], finish: Finish) -> list[Job]:
    """Give `find` the edges that the jobs `graph` have sent, and return the job that finished its components.

    They are taken as they come, so that a wrong algorithm gives wrong entities. A record with no row stands alone.
    """
    from erbench.runtimes.spark.dataframes import of_rows

    # Stored as rows, or every pass of the algorithm over them would unpack them again.
    edges = runtime.stored(runtime.unpacked(Job.together(graph), "up 0", {"src": "larger", "dst": "smaller"}), "edges")
    with runtime.for_dataframes():
        labelled = find(edges, runtime.recorder)
        kinds = dict(labelled.dtypes) if isinstance(labelled, type(edges)) else {}
        if not {kinds.get("id"), kinds.get("component")} <= {"bigint", "int"}:
            raise InputError(f"{_CONTRACT}, and it returned {labelled!r}.")
        labelled = runtime.stored(labelled.select("id", "component"), "components")

    runtime.inputs = [of_rows(labelled, "components", ["id", "component"], {})._replace(is_repeatable=True)]
    buckets = runtime.partitions
    labels = runtime.scan("send labels", partial(_send_labels, buckets))
    joined = runtime.reduce("label", partial(_label, buckets), [*graph, labels], ["members 0", "labels"])
    return [runtime.reduce("name", partial(_finish, finish), [joined], ["labelled", "alone"])]


def _send_labels(buckets: int, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
    for piece in pieces:
        with piece.content() as rows:
            if rows["id"].null_count or rows["component"].null_count:
                raise InputError(f"{_CONTRACT}, and one of them is null.")
            labels = rows.cast(pa.schema(dict.fromkeys(rows.column_names, pa.int64())))
            yield from send("labels", labels, bucket_of_nodes(labels["id"].to_numpy(), buckets))


def _label(buckets: int, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    """Send each record to its component. One that stands alone goes apart, since any number may name a component."""
    members, labels = received(packets, "members 0"), received(packets, "labels")
    nodes = pl.DataFrame({"id": members["node"] if members else []}, {"id": pl.Int64})
    given = pl.DataFrame(labels) if labels else nodes.clear().with_columns(component="id")
    components = nodes.join(given, "id", "left", maintain_order="left")["component"]
    if len(components) > len(nodes) or components.count() < len(given):
        raise InputError(f"{_CONTRACT}, and an `id` stands twice there, or is no vertex.")
    if members:
        rows, is_alone = pa.table(members), components.is_null().to_numpy()
        goals = components.drop_nulls().to_numpy()
        labelled = rows.filter(~is_alone).drop_columns("node").append_column("node", [goals])
        yield from send("labelled", labelled, bucket_of_nodes(goals, buckets))
        yield from send("alone", rows.filter(is_alone), np.full(np.count_nonzero(is_alone), bucket))


def _finish(finish: Finish, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    for channel in ("labelled", "alone"):
        if members := received(packets, channel):
            yield from finish(bucket, members, notes)
