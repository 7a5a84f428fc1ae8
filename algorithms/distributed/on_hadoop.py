"""The frame of both MapReduce algorithms: a runtime for a request, and the result's way out."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote

import polars as pl
import pyarrow as pa

from erbench.algorithms.distributed.request import Inputs, Request, find_inputs
from erbench.errors import InputError
from erbench.runtimes.pieces import is_uri
from erbench.runtimes.shipping import require
from erbench.tables import write_tables

if TYPE_CHECKING:
    from erbench.runtimes.hadoop import Hadoop


@contextmanager
def hadoop_for(
    request: Request,
    runner: str,
    workers: int | None,
    partitions: int | None,
    conf: Mapping[str, str] | None,
    scratch: str | None,
    modules: Sequence[str],
    environment: str | None,
) -> Iterator[tuple["Hadoop", Inputs]]:
    require("mrjob", "hadoop")
    from erbench.runtimes.hadoop import Hadoop
    from erbench.runtimes.hadoop_runners import Runner

    with _working_folder(None if is_uri(scratch) else scratch) as folder:
        conf = conf or {}
        hadoop = Hadoop(Runner(runner, folder, workers, conf, modules, environment), folder, conf, scratch)
        inputs = find_inputs(request, folder, lambda: hadoop.files)
        if inputs.frames:
            raise InputError("MapReduce cannot read a Spark DataFrame. Choose the algorithm `spark`.")
        with hadoop.reading(inputs.files, partitions):
            yield hadoop, inputs


@contextmanager
def _working_folder(parent: str | None) -> Iterator[Path]:
    """Hadoop's shuffle and file cache fail on a path that a URI must escape, so such a one gets a plain second name."""
    with tempfile.TemporaryDirectory(prefix="erbench-", dir=parent) as name, ExitStack() as stack:
        folder = Path(name).resolve()
        if quote(str(folder)) != str(folder):
            link = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="erbench-", dir="/tmp")), "link")
            link.symlink_to(folder)
            folder = link
        yield folder


def deliver(tables: Iterable[pa.Table], request: Request, inputs: Inputs, hadoop: "Hadoop") -> pl.DataFrame | None:
    """Stream the rows into the output, or return them if there is none."""
    columns = ["id", "entity", *["source"] * (len(inputs.sources) > 1)]
    empty = pa.schema(dict.fromkeys(columns, pa.large_string())).empty_table()
    if request.out is None:
        return pl.DataFrame(pa.concat_tables([empty, *tables]))
    if is_uri(request.out):
        with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
            copy = Path(folder, PurePosixPath(request.out).name)
            write_tables(chain([empty], tables), copy)
            hadoop.files.run("-mkdir", "-p", request.out.rpartition("/")[0])
            hadoop.files.put(copy, request.out)
    else:
        write_tables(chain([empty], tables), Path(request.out))
    return None
