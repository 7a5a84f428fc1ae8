"""The frame of both MapReduce algorithms: a runtime for a request, and the result's way out."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypedDict
from urllib.parse import quote

import polars as pl
import pyarrow as pa

from erbench.algorithms.distributed.inputs import Inputs, find_inputs, modules_to_ship
from erbench.algorithms.request import Request, written_or_kept
from erbench.errors import InputError
from erbench.runtimes.pieces import is_uri
from erbench.runtimes.shipping import require

if TYPE_CHECKING:
    from erbench.runtimes.hadoop import Hadoop


class HadoopOptions(TypedDict, total=False):
    runner: str
    workers: int | None
    partitions: int | None
    conf: Mapping[str, str] | None
    scratch: str | None
    modules: Sequence[str]
    environment: str | None


@contextmanager
def hadoop_for(
    request: Request,
    runner: str = "local",
    workers: int | None = None,
    partitions: int | None = None,
    conf: Mapping[str, str] | None = None,
    scratch: str | None = None,
    modules: Sequence[str] = (),
    environment: str | None = None,
) -> Iterator[tuple["Hadoop", Inputs]]:
    require("mrjob", "hadoop")
    from erbench.runtimes.hadoop import Hadoop
    from erbench.runtimes.hadoop_runners import Runner

    with _working_folder(None if is_uri(scratch) else scratch) as folder:
        conf, modules = conf or {}, modules_to_ship(request, modules)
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
    with_sources = len(inputs.sources) > 1
    if not (request.out and is_uri(request.out)):
        return written_or_kept(tables, with_sources, request.out)
    with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
        copy = Path(folder, PurePosixPath(request.out).name)
        written_or_kept(tables, with_sources, copy)
        hadoop.files.run("-mkdir", "-p", request.out.rpartition("/")[0])
        hadoop.files.put(copy, request.out)
    return None
