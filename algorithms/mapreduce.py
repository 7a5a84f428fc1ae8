"""Molnár's frame done well, as mrjob jobs: star edges for blocks, and components in few rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from erbench.algorithms.distributed.dataflow import Limits, run_dataflow
from erbench.algorithms.distributed.on_hadoop import deliver, hadoop_for
from erbench.algorithms.distributed.packets import unpack
from erbench.algorithms.distributed.request import Delivery, Request, distributed
from erbench.runtimes.hadoop_lines import from_line


@distributed
def mapreduce(
    request: Request,
    runner: str = "local",
    workers: int | None = None,
    partitions: int | None = None,
    conf: Mapping[str, str] | None = None,
    scratch: str | None = None,
    modules: Sequence[str] = (),
    environment: str | None = None,
    most_rounds: int = Limits.most_rounds,
    limits: Mapping[str, int] | None = None,
) -> Delivery:
    with hadoop_for(request, runner, workers, partitions, conf, scratch, modules, environment) as (hadoop, inputs):
        rows, delivery = run_dataflow(hadoop, request, inputs, Limits(most_rounds, **limits or {}))
        tables = (unpack(from_line(line).payload) for line in hadoop.lines(rows))
        return replace(delivery, table=deliver(tables, request, inputs, hadoop))
