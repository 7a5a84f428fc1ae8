"""`resolve`: the stages that all algorithms share, around the one that differs."""

import inspect
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl

from erbench.algorithms import Closure, find_algorithm
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import entity_names
from erbench.errors import InputError
from erbench.rules import RulesLike, load_rules
from erbench.runtimes.pieces import is_uri
from erbench.source import Data, Source
from erbench.summary import Summary
from erbench.surveying import summarise
from erbench.tables import ReadOptions, check_output, write_frame
from erbench.tables.writing import read_frame

if TYPE_CHECKING:
    from erbench.algorithms.distributed.request import Delivery


class Resolution(Protocol):
    @property
    def table(self) -> pl.DataFrame:
        """`id` and `entity`, and `source` where there are several inputs."""

    @property
    def summary(self) -> Summary: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def stages(self) -> dict[str, float]:
        """Seconds."""

    @property
    def comparisons(self) -> int: ...

    @property
    def counters(self) -> dict[str, int]: ...


class LocalResolution:
    def __init__(self, table: pl.DataFrame, stages: dict[str, float], closure: Closure, source: Source) -> None:
        self.table, self.stages, self.comparisons, self.counters = table, stages, closure.comparisons, closure.counters
        self._closure, self._source = closure, source

    @cached_property
    def summary(self) -> Summary:
        """Reads a few records again, so the input must still be there."""
        return summarise(self._source, self._closure)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.table)


class ClusterResolution:
    """The rows stay where the workers wrote them until `table` is asked for."""

    def __init__(self, delivery: "Delivery", out: str | None) -> None:
        self.summary, self.fingerprint = delivery.summary, delivery.fingerprint
        self.comparisons, self.counters = delivery.comparisons, delivery.counters
        self.tasks, self.dataframe = delivery.tasks, delivery.dataframe
        self._table, self._out = delivery.table, out
        self.stages: dict[str, float] = {}
        for stage in dict.fromkeys(task.stage.rpartition(" ")[0] for task in self.tasks):
            own = [task for task in self.tasks if task.stage.rpartition(" ")[0] == stage]
            self.stages[stage] = max(task.end for task in own) - min(task.start for task in own)

    @cached_property
    def table(self) -> pl.DataFrame:
        if self._out:
            return read_frame(self._out)
        return pl.DataFrame(self.dataframe.toArrow()) if self._table is None else self._table


def resolve(
    data: Data,
    rules: RulesLike,
    *,
    algorithm: str | Callable[..., Closure] | Callable[..., "Delivery"] = "indexed",
    out: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    **options: Any,
) -> Resolution:
    """Group records into entities: the connected components of the matches that the rules define.

    `data` is a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    `options` go to the algorithm, as `master` to `spark`. Bad input raises `InputError`, and then nothing is written.

    >>> people = pl.DataFrame({"id": [1, 2, 3], "mail": ["eva@kiss.example", "bo@kim.example", "EVA@kiss.example"]})
    >>> resolve(people, {"features": {"mail": ["mail"]}}).table.rows()
    [('1', '1'), ('2', '2'), ('3', '1')]
    """
    run: partial[Any] = partial(find_algorithm(algorithm) if isinstance(algorithm, str) else algorithm, **options)
    if unknown := options.keys() - inspect.signature(run.func).parameters.keys():
        raise InputError(f"The algorithm {algorithm!r} has no option {min(unknown)!r}. Drop it, or choose another.")
    if getattr(run.func, "is_distributed", False):
        from erbench.algorithms.distributed.request import Request

        out = None if out is None else os.fspath(out)
        return ClusterResolution(run(Request(data, load_rules(rules), ReadOptions(encoding, sheet), out)), out)
    if is_uri(out):
        raise InputError(f"{out}: only the algorithms spark and mapreduce write to URIs. Choose one, or give a path.")

    stages: dict[str, float] = {}
    with _timed(stages, "open"):
        source = Source(data, load_rules(rules), ReadOptions(encoding, sheet))
        if out is not None:
            check_output(Path(out), source.paths)
    with _timed(stages, "closure"):
        closure = _checked(run(source.rules, source), len(source))
    with _timed(stages, "name"):
        table = _named(source, closure)
    if out is not None:
        with _timed(stages, "write"):
            write_frame(table, Path(out))
    return LocalResolution(table, stages, closure, source)


def _checked(closure: Closure, records: int) -> Closure:
    """Kernels trust these numbers, and the algorithm may be anyone's."""
    components = np.asarray(closure.components)
    if components.shape != (records,) or (records and not 0 <= components.min() <= components.max() < records):
        raise ValueError(f"An algorithm must give each of the {records} records a component from 0 to {records - 1}.")
    return replace(closure, components=np.require(components, np.int32, ["CONTIGUOUS", "WRITEABLE"]))


def _named(source: Source, closure: Closure) -> pl.DataFrame:
    census = source.census()
    table = entity_names(census.ids, closure.components)
    if len(source.inputs) == 1:
        return table
    names, counts = [found.source for found in census.readings], [found.records for found in census.readings]
    sources = pl.Series("source", names).gather(np.repeat(np.arange(len(names)), counts))
    return table.with_columns(sources).with_columns(pl.col("id").str.slice(pl.col("source").str.len_chars() + 1))


@contextmanager
def _timed(stages: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    stages[name] = time.perf_counter() - start
