"""The two ends of the dataflow on Spark: binding its inputs, and writing its result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from erbench.algorithms.distributed.listed_inputs import ListedInputs, find_inputs
from erbench.algorithms.request import Request
from erbench.errors import InputError
from erbench.runtimes.pieces import File, is_parquet, is_uri, local_pieces, partitions_for
from erbench.runtimes.spark import dataframes
from erbench.runtimes.spark.filesystem import SparkFiles
from erbench.runtimes.spark.runtime import Spark
from erbench.runtimes.uri_output import publishing
from erbench.runtimes.uris import escape_glob
from erbench.source import Source, TableReport
from erbench.source.numbering import needs_numbers, refused
from erbench.tables import Input
from erbench.tables.cells import BLANK
from erbench.tables.columnar import MemoryTable
from erbench.tables.outputs import separator_of

_NO_ORDER = refused("a Spark DataFrame has no order by which to number its rows. Add the column, or name the `id`.")


class RowInput(NamedTuple):
    """An input that Spark reads as rows: its report, the columns that the rules use, and their stored time zones."""

    report: TableReport
    frame: DataFrame
    columns: list[str]
    zones: dataframes.Zones


@contextmanager
def reading_on_spark(
    request: Request, session: SparkSession, folder: Path, partitions: int | None, scratch: str | None
) -> Iterator[tuple[Spark, ListedInputs, Callable[[list[TableReport]], list[TableReport]]]]:
    """Yield a runtime whose scans read a request's inputs, those inputs, and what completes the tasks' reports of them.

    `folder` is for scratch files, unless `scratch` or the output is a URI.
    """
    inputs = find_inputs(request, folder, lambda: SparkFiles(session))
    partitions = partitions or max(
        [partitions_for(inputs.files, session.sparkContext.defaultParallelism, request.rules.copies_shuffled)]
        + [frame.rdd.getNumPartitions() for frame in inputs.frames.values()]
    )
    beside_out = (request.out or "").rpartition("/")[0]  # all workers can write beside an output that is a URI
    runtime = Spark(session, folder, scratch or beside_out, partitions)
    with runtime.running():
        runtime.check_workers(inputs.files, request.out if is_uri(request.out) else None)  # the driver writes a path
        yield runtime, inputs, partial(_complete_readings, _bind_inputs(runtime, session, request, inputs), request)


def _bind_inputs(runtime: Spark, session: SparkSession, request: Request, inputs: ListedInputs) -> list[RowInput]:
    """Give the runtime its inputs. Returns those that Spark reads as rows, of which tasks see only some columns."""
    pieces = list(local_pieces([file for file in inputs.files if not is_uri(file.address)], runtime.partitions))
    runtime.inputs = [pieces] if pieces else []
    tables = [_bound(frame, source, request) for source, frame in inputs.frames.items()]
    for source in inputs.sources:
        whole = [file for file in inputs.files if file.source == source and is_uri(file.address)]
        parquet = [file for file in whole if is_parquet(file.address)]
        if parquet and (table := _bound_parquet(session, parquet, request)):
            tables.append(table)
            whole = [file for file in whole if not is_parquet(file.address)]
        if whole:
            runtime.inputs.append(dataframes.of_whole_files(session, whole))
    for report, frame, columns, zones in tables:
        rows = dataframes.of_rows(frame, report.source, columns, zones)
        runtime.inputs.append(rows._replace(is_repeatable=report.source not in inputs.frames))
    return tables


def _bound(frame: DataFrame, source: str, request: Request) -> RowInput:
    [bound] = Source(_header_of(frame, source), request.rules, share=(0, 1), numbering=_NO_ORDER).tables
    columns = [frame.columns[position] for position in sorted(set(bound.positions.values()))]
    return RowInput(bound.described(), frame, columns, {})


def _bound_parquet(session: SparkSession, files: list[File], request: Request) -> RowInput | None:
    """None if Spark would not read the files as the other algorithms do, so that they must go to the tasks whole."""
    frame, source = dataframes.read_parquet(session, files), files[0].source
    if frame is None or needs_numbers(_header_of(frame, source), request.rules):  # Spark's rows have no order
        return None
    table = _bound(frame, source, request)
    zones = dataframes.stored_zones(frame, table.columns, files)
    return None if zones is None else table._replace(zones=zones)


def _header_of(frame: DataFrame, source: str) -> Input:
    return Input(source, [MemoryTable(pa.table([pa.nulls(0)] * len(frame.columns), frame.columns), source)], [])


def _complete_readings(row_inputs: list[RowInput], request: Request, readings: list[TableReport]) -> list[TableReport]:
    """Add the reports of the inputs that Spark read as rows, and refuse a row of theirs that lacks only an id.

    Tasks skip a row that is empty in the columns that they see. Only if they did are the other columns read.
    """
    for whole, frame, *_ in row_inputs:
        skipped = sum(reading.empty_rows for reading in readings if reading.label == whole.label)
        if skipped and skipped > _count_empty_rows(frame):
            raise InputError(f"{whole.label}: a row's id ({request.rules.id!r}) is empty. Give it one, or remove it.")
    return [*readings, *(row_input.report for row_input in row_inputs)]


def _count_empty_rows(frame: DataFrame) -> int:
    names = [f"column{number}" for number in range(len(frame.columns))]  # its own may repeat
    blanks = (sql.coalesce(sql.col(name).cast("string"), sql.lit("")).rlike(BLANK) for name in names)
    return frame.toDF(*names).where(reduce(Column.__and__, blanks)).count()


def write(rows: DataFrame, out: str, files: SparkFiles, check_rows: Callable[[int], None]) -> None:
    """Write the result's rows to the URI `out`, as a folder of parts in the format that its suffix calls for.

    They are read back, and put into place once `check_rows` has accepted their number.
    """
    with publishing(files, out) as draft:
        check_rows(_write_parts(rows, draft, separator_of(out)))


def _write_parts(rows: DataFrame, uri: str, separator: str | None) -> int:
    """Returns the number of rows that are then found there."""
    writer, reader = rows.write.option("maxRecordsPerFile", 0), rows.sparkSession.read.schema(rows.schema)
    if separator is None:
        writer.parquet(uri)
        return reader.parquet(escape_glob(uri)).count()
    # By default, Spark would trim the ids, escape quotes with a backslash, and compress as the cluster's jobs do.
    dialect = {"header": "true", "sep": separator, "escape": '"'}
    spaces = {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
    writer.options(quoteAll=True, compression="none", **dialect, **spaces).csv(uri)
    return reader.options(multiLine=True, **dialect).csv(escape_glob(uri)).count()
