"""Inputs as DataFrames, and how a task turns each kind back into pieces."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType, StructField, StructType

from erbench.runtimes.pieces import File, Piece, path_of
from erbench.tables.header import names_found
from erbench.tables.table import BATCH_ROWS, FolderCells

Batches = Iterator[pa.RecordBatch]
_FILE = "_erbench_file"


class SparkInput(NamedTuple):
    """An input of a scan: a DataFrame, and the function with which a task turns its Arrow batches into pieces."""

    frame: DataFrame
    to_pieces: Callable[[Batches], Iterator[Piece]]


def of_pieces(session: SparkSession, pieces: list[Piece]) -> SparkInput:
    """An input of files that the workers open themselves, with one task for each piece."""
    pickled = [pickle.dumps(piece) for piece in pieces]

    def to_pieces(batches: Batches) -> Iterator[Piece]:
        return (pickle.loads(pickled[number]) for batch in batches for number in batch["id"].to_pylist())

    return SparkInput(session.range(len(pieces), numPartitions=len(pieces)), to_pieces)


def of_rows(frame: DataFrame, source: str, label: str, columns: list[str]) -> SparkInput:
    """An input of some columns of a DataFrame that Spark reads. `label` is what messages call it."""
    return SparkInput(frame.select(*map(column, columns)), partial(_gathered, source, label))


def of_whole_files(session: SparkSession, source: str, files: list[File]) -> SparkInput:
    """An input of text files or workbooks behind URIs, each handed whole to a task.

    Spark's own CSV reader would not read them as the other algorithms do.
    """
    frame = session.read.format("binaryFile").load([file.address for file in files]).select("path", "content")
    return SparkInput(frame, partial(_saved, source, {path_of(file.address): file.folder_cells for file in files}))


def read_parquet(session: SparkSession, files: list[File]) -> DataFrame:
    """Parquet files behind URIs as one DataFrame, with the columns that their `key=value` folders add.

    Spark's own discovery of those would read 007 as 7, and garble escaped letters beyond ASCII.
    """
    frame = session.read.options(mergeSchema=True, recursiveFileLookup=True).parquet(*(file.address for file in files))
    keys = dict.fromkeys(key for file in files for key, _ in file.folder_cells)
    if not (added := [key for key in keys if not names_found(frame.columns, [key])]):
        return frame
    rows = [(str(path_of(file.address)), *map(dict(file.folder_cells).get, added)) for file in files]
    cells = session.createDataFrame(rows, StructType([StructField(name, StringType()) for name in (_FILE, *added)]))
    encoded = sql.regexp_replace(frame.metadataColumn("_metadata")["file_path"], "^[^:]+:(//[^/]*)?", "")
    frame = frame.withColumn(_FILE, sql.url_decode(sql.regexp_replace(encoded, r"\+", "%2B")))
    return frame.join(sql.broadcast(cells), _FILE, "left").drop(_FILE)


def column(name: str) -> Column:
    """The Spark column of exactly this name, quoted so that dots and backticks in it mean nothing."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _gathered(source: str, label: str, batches: Batches) -> Iterator[Piece]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= BATCH_ROWS:
            yield Piece(source, label, partial(nullcontext, pa.Table.from_batches(held)))
            held = []
    if held:
        yield Piece(source, label, partial(nullcontext, pa.Table.from_batches(held)))


def _saved(source: str, cells: dict[PurePosixPath, FolderCells], batches: Batches) -> Iterator[Piece]:
    for batch in batches:
        for uri, content in zip(batch["path"].to_pylist(), batch["content"], strict=True):
            yield Piece(
                source, uri, partial(_as_file, PurePosixPath(uri).name, content), folder_cells=cells[path_of(uri)]
            )


@contextmanager
def _as_file(name: str, content: pa.Scalar) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory()) as folder:  # which Spark removes
        Path(folder, name).write_bytes(content.as_buffer())
        yield Path(folder, name)
