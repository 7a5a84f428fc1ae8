"""What the studies of cleaning share: a dirty file, the checks to run on it, and its clean twin as the truth."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from erbench import configs
from erbench.cleaning.checks.compiler import compile_rules, named_columns
from erbench.cleaning.loading import load_checks
from erbench.core.provenance import digest_of, file_digest
from erbench.errors import InputError
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.study import Problem
from erbench.tables import Input, ReadOptions, open_input
from erbench.tables.header import find_column
from erbench.tables.outputs import without_guards
from erbench.tables.table import blank_rows
from erbench.values.column_format import UnsettledError


@dataclass(frozen=True)
class DirtyFile:
    """A problem of cleaning, with its `checks` as `clean` takes them.

    `cells` are those of the dirty file, without its empty rows. `truth` has the clean file's in the same places.
    If there is no such file, both are empty.
    """

    problem: Problem
    checks: Any
    header: Sequence[str]
    cells: pl.DataFrame
    truth: pl.DataFrame

    @classmethod
    def read(cls, name: str, case: str, checks: Any, dirty: Path, clean: Path | None) -> "DirtyFile":
        """Read both files. It raises `InputError` for bad checks, or a clean file that is no twin of the dirty one."""
        loaded = load_checks(checks)
        opened = open_input(dirty, lambda _: named_columns(loaded.rules), ReadOptions())
        with suppress(UnsettledError):  # which `clean` settles by reading on
            compile_rules(loaded, opened, is_whole=False)  # to refuse checks that do not fit the file before any run
        header, cells = _whole(dirty, opened) if clean else (opened.tables[0].header, pl.DataFrame())
        truth = _twin(clean, header, cells) if clean else pl.DataFrame()
        versions = pack_versions() | {
            f"{case} of {name}": digest_of(loaded.rules.model_dump(), [*map(file_digest, loaded.files)])
        }
        problem = Problem(
            case=case,
            dataset=name,
            records=len(cells) if clean else sum(map(len, _batches(dirty, opened))),
            data=dirty.absolute(),
            gold=clean and clean.absolute(),
            versions=versions,
        )
        return cls(problem, checks, header, cells, truth)

    def wrong_cells(self) -> NDArray[np.bool_]:
        """Flags, by row and column, of the cells whose text is not the clean file's."""
        return (self.cells != self.truth).to_numpy()

    def flagged_cells(self, answer: Path) -> NDArray[np.bool_]:
        """Flags, by row and column, of the cells in an answer's `anomalies.csv`."""
        flags = np.zeros(self.cells.shape, np.bool_)
        listed = self.listed(answer / "anomalies.csv").drop_nulls("position")
        flags[listed["row"].to_numpy(), listed["position"].to_numpy()] = True
        return flags

    def listed(self, file: Path) -> pl.DataFrame:
        """An answer's anomalies or fixes, with `row` counted from 0, and the `position` of each one's column.

        Texts lose the apostrophe that guards them in a spreadsheet.
        """
        rows = pl.read_csv(file, infer_schema=False, glob=False).fill_null("").select(without_guards(pl.all()))
        positions = {name: find_column(self.header, name, self.problem.dataset) for name in rows["column"].unique()}
        position = pl.Series(pa.array(map(positions.get, rows["column"]), pa.int64()))
        return rows.with_columns(pl.col("row").cast(pl.Int64) - 1, position=position)


def own_dirty_files(experiment: Experiment) -> list[DirtyFile]:
    """The file `dataset.path` under each of the checks in `cases`, with `dataset.gold` as its clean twin."""
    dataset = experiment.dataset
    if isinstance(dataset.path, list) or not Path(str(dataset.path)).is_file():
        raise InputError("dataset.path: name the one file to check, as in dataset.path=claims.csv.")
    if not experiment.cases:
        raise InputError("cases: name the checks for your file, as in +cases.own=checks.yaml.")
    dirty, clean = Path(str(dataset.path)), Path(dataset.gold) if dataset.gold else None
    return [DirtyFile.read(dirty.stem, case, checks, dirty, clean) for case, checks in experiment.cases.items()]


def pack_versions() -> dict[str, str]:
    """A digest of the built-in packs of checks and their tables, on which every run of `clean` depends."""
    folder = configs.group("checks")["motor"].parent
    return {"packs": digest_of(*(file_digest(file) for file in sorted(folder.glob("*.*"))))}


def _batches(path: Path, opened: Input) -> Iterator[pl.DataFrame]:
    """A file's cells without its empty rows, in columns that are named by their positions. The first has no row."""
    table, *others = opened.tables
    if others:
        raise InputError(f"{path}: name one file, so that its rows have one order.")
    positions = range(len(table.header))
    names = [str(position) for position in positions]
    yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    for part in range(table.parts):
        for arrays in table.read(part, positions):
            yield pl.DataFrame(dict(zip(names, arrays, strict=True))).filter(~blank_rows(arrays)).fill_null("")


def _whole(path: Path, opened: Input) -> tuple[Sequence[str], pl.DataFrame]:
    """A file's header and cells, less any column with neither a name nor a value, as a separator at the end makes."""
    named = zip(opened.tables[0].header, pl.concat(_batches(path, opened)), strict=True)
    kept = [(name, cells) for name, cells in named if name.strip() or (cells != "").any()]
    return [name for name, _ in kept], pl.DataFrame({str(at): cells for at, (_, cells) in enumerate(kept)})


def _twin(clean: Path, header: Sequence[str], cells: pl.DataFrame) -> pl.DataFrame:
    """The clean file's cells. Its columns go by name if it has all the dirty file's, and otherwise by position."""
    own_header, truth = _whole(clean, open_input(clean, lambda _: header, ReadOptions()))
    positions = [find_column(own_header, name, str(clean)) if name.strip() else None for name in header]
    if None not in positions:
        truth = truth.select(pl.nth(column).alias(str(at)) for at, column in enumerate(positions) if column is not None)
    elif len(own_header) != len(header) or any(position not in (None, at) for at, position in enumerate(positions)):
        raise InputError(
            f"{clean}: it lacks the dirty file's column {header[positions.index(None)]!r}, and its columns do not "
            "stand as those do. Give it the same names, or the same order."
        )
    if len(truth) != len(cells):
        raise InputError(
            f"{clean}: it has {len(truth):,} rows, and the dirty file {len(cells):,}. "
            "It must have the same rows, in the same order, with the right cells."
        )
    for name, dirty, right in zip(header, cells, truth, strict=True):
        if 2 * (dirty != right).sum() > len(dirty) and dirty.is_unique().all() and dirty.sort().equals(right.sort()):
            raise InputError(f"{clean}: by {name!r}, its rows are in another order than the dirty file's. Sort both.")
    return truth
