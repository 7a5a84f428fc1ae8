"""`resolve`: the stages that all algorithms share, around the one that differs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from erbench.algorithms import Algorithm, Closure, find_algorithm
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import entity_names
from erbench.rules import RulesLike, load_rules
from erbench.source import Data, Source
from erbench.summary import Summary, summarise
from erbench.tables import ReadOptions, check_output, write_frame


@dataclass(frozen=True)
class Resolution:
    table: pl.DataFrame
    """`id` and `entity`, and `source` where there are several inputs, in the order of the input."""
    stages: dict[str, float]
    """Seconds."""
    closure: Closure = field(repr=False)
    source: Source = field(repr=False)

    @cached_property
    def summary(self) -> Summary:
        """Reads a few records again, so the input must still be there."""
        return summarise(self.source, self.closure)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.table)


def resolve(
    data: Data,
    rules: RulesLike,
    *,
    algorithm: str | Algorithm = "indexed",
    out: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Resolution:
    """Group records into entities: the connected components of the matches that the rules define.

    `data` is a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    Bad input raises `InputError`, and then nothing is written.

    >>> people = pl.DataFrame({"id": [1, 2, 3], "mail": ["eva@kiss.example", "bo@kim.example", "EVA@kiss.example"]})
    >>> resolve(people, {"features": {"mail": ["mail"]}}).table.rows()
    [('1', '1'), ('2', '2'), ('3', '1')]
    """
    stages: dict[str, float] = {}
    run = find_algorithm(algorithm) if isinstance(algorithm, str) else algorithm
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
    return Resolution(table, stages, closure, source)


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
    names, counts = zip(*census.records_by_source.items(), strict=True)
    sources = pl.Series("source", names).gather(np.repeat(np.arange(len(names)), counts))
    return table.with_columns(sources).with_columns(pl.col("id").str.slice(pl.col("source").str.len_chars() + 1))


@contextmanager
def _timed(stages: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    stages[name] = time.perf_counter() - start
