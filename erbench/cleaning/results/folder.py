"""The folder that `clean` writes. Its files take their places together, or not at all."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import polars as pl

from erbench.cleaning.checks.compiler import RuleSet
from erbench.cleaning.engines.parts import CheckedBatch
from erbench.cleaning.results.findings import Cleaning, RunningCounts, as_html
from erbench.errors import InputError
from erbench.tables import Input, replacing
from erbench.tables.outputs import check_output, for_spreadsheets, holding

ANOMALY_COLUMNS = ("row", "level", "rule", "column", "value", "suggestion")
_FIX_COLUMNS = ("row", "level", "rule", "column", "old", "new")
_FILES = ("clean.csv", "rejected.csv", "anomalies.csv", "fixes.csv", "report.html")


def check_folder(out: Path, inputs: Sequence[Path]) -> None:
    """Raise `InputError`, before any work, if `out` is a file or an output in it would overwrite or join an input."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: this is a file. Name a folder to write into.")
    for name in _FILES:
        check_output(out / name, inputs, endings=(".csv", ".html"))


def write_folder(
    out: Path, opened: Input, rule_set: RuleSet, batches: Iterable[CheckedBatch], is_fixing: bool
) -> Cleaning:
    """Write the checked batches and the report into the folder `out`, and return their summary.

    The folder is locked meanwhile. Without `is_fixing`, a fixes.csv that an earlier run wrote is removed.
    """
    totals = RunningCounts(rule_set.checks)
    headers = dict.fromkeys(("clean.csv", "rejected.csv"), opened.tables[0].header) | {"anomalies.csv": ANOMALY_COLUMNS}
    headers |= {"fixes.csv": _FIX_COLUMNS} if is_fixing else {}
    with holding(out):
        with ExitStack() as drafts, ExitStack() as opening:
            files = {
                name: opening.enter_context(drafts.enter_context(replacing(out / name)).open("wb")) for name in headers
            }
            for name, header in headers.items():
                files[name].write(_as_line(header))
            for batch in batches:
                files["clean.csv"].write(batch.clean)
                files["rejected.csv"].write(batch.rejected)
                for name, listed in (("anomalies.csv", batch.anomalies), ("fixes.csv", batch.fixes)):
                    if len(listed):
                        _write_listed(pl.DataFrame(listed), totals, files[name])
                totals.add(batch)
            cleaning = totals.cleaning(opened, rule_set.notes, out)
            drafts.enter_context(replacing(out / "report.html")).write_text(as_html(cleaning), "utf-8")
        if not is_fixing and _is_our_log(out / "fixes.csv"):  # it would tell of changes that these files do not have
            (out / "fixes.csv").unlink()
    return cleaning


def _as_line(cells: Sequence[str]) -> bytes:
    csv.writer(text := io.StringIO()).writerow(cells)
    return text.getvalue().removesuffix("\r\n").encode() + b"\n"


def _write_listed(listed: pl.DataFrame, totals: RunningCounts, file: BinaryIO) -> None:
    cells = totals.names[listed["check"]].hstack(listed["value", "suggestion"])
    cells.select(listed["row"] + totals.rows + 1, for_spreadsheets(pl.all())).write_csv(file, include_header=False)


def _is_our_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).strip() == ",".join(_FIX_COLUMNS).encode()
