"""The copy of a problem's data that competitors get, with no gold in it or beside it."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from erbench.core.provenance import digest_of
from erbench.core.threads import on_all_cores
from erbench.experiments.runner.study import Problem
from erbench.tables import write_tables


def without_gold(problem: Problem, folder: Path, copies: Path) -> Problem:
    """The problem as a competitor sees it: its data alone in the empty `folder`, less the gold's columns.

    Data that has no such column is linked, at no cost. Other data is written once more, with its row groups and the
    generators' encoding, so that it takes as long to read. It keeps every other column, even those that no rule
    reads, because a distributed algorithm chooses its number of tasks by the size of the file. That copy stays in
    the folder `copies`, for the other problems on the same data.
    """
    copy = folder / problem.data.name
    columns = pq.read_schema(problem.data).names if problem.gold_columns else []
    kept = [column for column in columns if column not in problem.gold_columns]
    if kept != columns:
        shared = copies / f"{digest_of(str(problem.data), problem.data.stat().st_mtime_ns, kept)}.parquet"
        if not shared.exists():
            _copy_columns(problem.data, kept, shared)
        _link(shared, copy)
    elif problem.data.is_dir():
        shutil.copytree(problem.data, copy, copy_function=_link)
    else:
        _link(problem.data, copy)
    return replace(problem, data=copy, gold=None, gold_columns=())


def _copy_columns(path: Path, columns: list[str], copy: Path) -> None:
    def read(group: int) -> pa.Table:
        with pq.ParquetFile(path) as file:
            return file.read_row_group(group, columns, use_threads=False).replace_schema_metadata()

    write_tables(on_all_cores(read, range(pq.read_metadata(path).num_row_groups)), copy)
    with copy.open("rb") as file:
        os.fsync(file.fileno())  # or the first run would wait for it to reach the disk


def _link(path: Path | str, copy: Path | str) -> None:
    """A hard link, since a symbolic one would lead back to the gold's folder."""
    try:
        os.link(Path(path).resolve(), copy)
    except OSError:  # another file system, or another's file
        shutil.copyfile(path, copy)
