"""`resolve`: the stages that all algorithms share, around the one that differs."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from erbench.algorithms import Algorithm, Closure, find_algorithm
from erbench.algorithms.request import DistributedResult, Request
from erbench.algorithms.summarise import summarise
from erbench.core.deferred_imports import pl
from erbench.core.kernels import as_indices
from erbench.core.memory import keeping_to
from erbench.core.permissions import inheriting_permissions
from erbench.core.progress import timed
from erbench.core.threads import core_count, on_cores
from erbench.entities.fingerprint import add_fingerprints, fingerprint
from erbench.entities.naming import Naming, with_sources
from erbench.errors import InputError
from erbench.output.csv_text import for_writing
from erbench.output.result_table import ResultTable
from erbench.output.summary import Summary
from erbench.rules import Rules, RulesLike, load_rules
from erbench.runtimes.pieces import is_uri
from erbench.runtimes.tasks import stage_seconds
from erbench.runtimes.uris import normal_uri
from erbench.source import Data, Source, named_inputs
from erbench.source.database_tables import OutputTable, Selection, with_databases
from erbench.source.numbering import refuse_stale_numbers
from erbench.source.start_from import starting_from
from erbench.splitting import Entities, entities_of
from erbench.tables import ReadOptions, TableLike, check_output, write_frame, write_tables
from erbench.tables.outputs import CsvText, check_outputs, read_frame

if TYPE_CHECKING:
    from erbench.splitting.override_files import OverrideFiles


class Resolution(ResultTable):
    """What `resolve` returns, whichever algorithm ran."""

    summary: Summary
    """The figures that the command prints: sizes of entities, what each feature linked, and notes."""
    fingerprint: str
    """A digest of the partition. Exact algorithms all give the same one, in any row order."""
    stages: dict[str, float]
    """The seconds that each stage of the run took, by name."""
    comparisons: int
    """How many comparisons the algorithm counted."""
    counters: dict[str, int]
    """Whatever else the algorithm counted, by name."""
    _with_columns: Callable[[], pl.DataFrame] | None = None

    @cached_property
    def table(self) -> pl.DataFrame:  # type: ignore[override]
        """The whole result in memory: `id`, `entity`, `source` where there are several inputs, and any kept columns.

        It is made on first use. If the kept columns went to a file, that reads the input again.
        """
        return self._with_columns() if self._with_columns else self._entity_table()

    def write(self, out: Path) -> None:
        """Write the table to a file."""
        write_frame(self.table, out)

    @abstractmethod
    def _entity_table(self) -> pl.DataFrame: ...

    def _rows(self) -> pl.DataFrame | Naming:
        return self._entity_table()


class LocalResolution(Resolution):
    """The `Resolution` of an algorithm that ran on this machine. Its table and summary are made on first use."""

    def __init__(
        self, request: Request, entities: Entities, stages: dict[str, float], closure: Closure, source: Source
    ) -> None:
        super().__init__(request.data, request.rules)
        self.stages, self.comparisons, self.counters = stages, closure.comparisons, closure.counters
        self._entities, self._closure, self._source = entities, closure, source
        self._cores = core_count()  # what is made later keeps to the run's budget too

    def write(self, out: Path) -> None:
        """Write the entities to a file. All cores make its pieces, and it is never whole in memory."""

        def piece(rows: pa.Table) -> pa.Table | CsvText:
            return for_writing(out, self._frame(rows).to_arrow() if self._source.by_source else rows, quotes_empty=True)

        write_tables(self._entities.map_slices(piece), out)

    def _frame(self, rows: pa.Table) -> pl.DataFrame:
        sources = [opened.name for opened in self._source.inputs]
        return with_sources(pl.DataFrame(rows), sources) if len(sources) > 1 else pl.DataFrame(rows)

    def _entity_table(self) -> pl.DataFrame:
        return pl.concat(self._entities.map_slices(self._frame))

    def _rows(self) -> pl.DataFrame | Naming:
        return self._entities.rows if isinstance(self._entities.rows, Naming) else self._entity_table()

    @cached_property
    def summary(self) -> Summary:  # type: ignore[override]
        """The figures that the command prints. It reads some of the input again, so that must still be there."""
        with on_cores(self._cores):
            return summarise(self._source, self._closure, self._entities)

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        """A digest of the partition, which is summed slice by slice and so never needs the table whole."""
        with on_cores(self._cores):
            return add_fingerprints(self._entities.map_slices(lambda rows: fingerprint(pl.DataFrame(rows))))


class DistributedResolution(Resolution):
    """The `Resolution` of an algorithm that ran on a cluster, with its `tasks` and any Spark `dataframe`.

    The rows stay where the algorithm wrote them until `table` is asked for.
    """

    def __init__(self, request: Request, outcome: DistributedResult) -> None:
        super().__init__(request.data, request.rules)
        self.summary, self.fingerprint = outcome.summary, outcome.fingerprint
        self.comparisons, self.counters = outcome.comparisons, outcome.counters
        self.tasks, self.dataframe = outcome.tasks, outcome.dataframe
        self._table, self._out = outcome.table, request.out
        self.stages = outcome.stages | stage_seconds(self.tasks)

    def _entity_table(self) -> pl.DataFrame:
        if self._out:
            return read_frame(self._out)
        if self._table is not None:
            return self._table
        from erbench.runtimes.spark.dataframes import to_arrow

        return pl.DataFrame(to_arrow(self.dataframe))


@inheriting_permissions()
def resolve(
    data: Data,
    rules: RulesLike,
    *,
    algorithm: str | Callable[..., Closure] | Callable[..., DistributedResult] = "indexed",
    out: str | os.PathLike[str] | None = None,
    merged: str | os.PathLike[str] | None = None,
    keep_columns: bool = False,
    start_from: TableLike | None = None,
    overrides: OverrideFiles | None = None,
    table: Selection = None,
    query: Selection = None,
    out_table: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    **options: Any,
) -> Resolution:
    """Group records into entities: the connected components of the matches that the rules define.

    Bad input raises `InputError`, and then nothing is written.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `rules`: a rule file's path, or a mapping of the same shape.
    - `algorithm`: an algorithm's name, `module:function`, or the function itself.
    - `out`: a CSV, TSV, Parquet or xlsx file for the result. `keep_columns` adds the input's columns to it.
    - `merged`: a file for one merged record for each entity.
    - `start_from`: an earlier result, whose entities stay whole.
    - `overrides`: a table of `id1`, `id2` and `match`, or a list of them: pairs that always or never share an entity.
    - `table`, `query`: the table or the SELECT to read from a SQLite or DuckDB file or a `postgresql://` URI.
    - `out_table`: the table to write, where `out` is such a database.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.
    - `options`: these go to the algorithm, as `master` does to `spark`.

    >>> people = pl.DataFrame({"id": [1, 2, 3], "mail": ["eva@kiss.example", "bo@kim.example", "EVA@kiss.example"]})
    >>> resolve(people, {"features": {"mail": ["mail"]}}).table.rows()
    [('1', '1'), ('2', '2'), ('3', '1')]
    """
    rule_set, reading = load_rules(rules), ReadOptions(encoding, sheet)
    run = _chosen_algorithm(algorithm, options, rule_set)
    data, out, target = with_databases(data, table, query, out, out_table, run.runtime)
    rule_set = with_decisions(rule_set, data, reading, start_from, overrides)
    request = Request(data, rule_set, reading, None if out is None else normal_uri(os.fspath(out)))
    if is_uri(out) and (keep_columns or run.runtime is None):
        raise InputError(
            "only spark and mapreduce write to URIs, and keep no columns there.", "Give a path.", path=str(out)
        )
    with keeping_to(options.get("memory")):
        if merged is None and not keep_columns and not target:
            return _run(run, request)
        return _run_with_records(run, request, out, merged, keep_columns, target)


def _run_with_records(
    run: Algorithm,
    request: Request,
    out: str | os.PathLike[str] | None,
    merged: str | os.PathLike[str] | None,
    keep_columns: bool,
    target: OutputTable | None,
) -> Resolution:
    """A run whose outputs need more of the records than their ids: their other columns, or the columns' types."""
    from erbench.algorithms.distributed.listed_inputs import is_spark_frame
    from erbench.output.merged_records import MergedRecords

    if any(is_uri(item) or is_spark_frame(item) for item in [merged, *(one for _, one in named_inputs(request.data))]):
        raise InputError("--merged and --keep-columns work on one machine. Give paths, and no URI or Spark DataFrame.")
    source = Source(request.data, request.rules, request.options)
    check_outputs([out, merged], source.paths)
    if target:
        target.check(source.inputs, source.paths)
    records = MergedRecords(source)
    result = _run(run, replace(request, out=None), source)
    rows = result._rows()
    if keep_columns:
        result._with_columns = lambda: records.beside(rows)
        if out is None:
            result.table = records.beside(rows)
    with ExitStack() as drafts:  # both files, or neither
        if merged is not None:
            records.write_merged(rows, Path(merged), drafts)
        if out is not None and keep_columns:
            records.write_beside(rows, Path(out), drafts)
        elif out is not None:
            result.write(Path(out))
        if target:
            target.write_result(result.table.to_arrow(), source)
    return result


def with_decisions(
    rules: Rules, data: Data, reading: ReadOptions, start_from: TableLike | None, overrides: OverrideFiles | None
) -> Rules:
    """Return the rules with any earlier entities and overrides of this data as further features."""
    if start_from is not None:
        rules = starting_from(start_from, rules, len(named_inputs(data)) > 1)
        refuse_stale_numbers(start_from, data, rules, reading)
    if overrides is not None:
        from erbench.splitting.override_files import with_overrides  # it needs Polars, which is slow to import

        rules = with_overrides(rules, overrides, data, reading)
    return rules


def _chosen_algorithm(algorithm: str | Callable[..., Any], options: dict[str, Any], rules: Rules) -> Algorithm:
    run = find_algorithm(algorithm).with_options(**options)
    if unknown := run.unknown_options(options):
        raise InputError(f"The algorithm {algorithm!r} has no option {min(unknown)!r}. Drop it, or choose another.")
    if rules.pair and not run.runs_black_box:
        raise InputError(f"The algorithm {algorithm!r} cannot run a black-box `pair`. Choose r-swoosh.")
    return run


def _run(run: Algorithm, request: Request, source: Source | None = None) -> Resolution:
    if run.takes == "request":
        return DistributedResolution(request, run(request))
    stages: dict[str, float] = {}
    with timed(stages, "open"):
        source = Source(request.data, request.rules, request.options) if source is None else source
        if request.out is not None:
            check_output(Path(request.out), source.paths)
    with timed(stages, "closure"):
        closure = _checked(run(source.rules, source), len(source))
    with timed(stages, "name"):
        result = LocalResolution(request, entities_of(source, closure.components), stages, closure, source)
    if request.out is not None:
        with timed(stages, "write"):
            result.write(Path(request.out))
    return result


def _checked(closure: Closure, records: int) -> Closure:
    """The closure, with its components checked. Kernels trust these numbers, and the algorithm may be anyone's."""
    if not isinstance(closure, Closure):
        raise InputError(f"An algorithm must return a `Closure`, not a {type(closure).__name__}.")
    demand = f"An algorithm must give each of the {records} records a component from 0 to {records - 1}."
    try:
        components = as_indices(closure.components, records, "They")
    except InputError as error:
        raise InputError(f"{demand} {error}") from None
    if len(components) != records:
        raise InputError(f"{demand} It gave {len(components)}.")
    return replace(closure, components=np.require(components, np.int32, ["CONTIGUOUS", "WRITEABLE"]))
