"""`clean`: checks at the element, business and industry levels, after the SSSIHL framework."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.checks.compiler import compile_rules, named_columns
from erbench.cleaning.engines.local import CleaningEngine, Local
from erbench.cleaning.loading import ChecksLike, load_checks
from erbench.cleaning.results.findings import Cleaning
from erbench.cleaning.results.folder import check_folder, write_folder
from erbench.core.threads import on_one_core
from erbench.errors import InputError, suggest
from erbench.tables import Input, ReadOptions, TableLike, open_input
from erbench.values.column_format import UnsettledError

ENGINES = {
    "local": (),
    "serial": (),
    "mapreduce": ("runner", "workers", "partitions", "conf", "scratch", "environment"),
    "spark": ("master", "session", "partitions", "conf", "scratch", "environment", "ship"),
}


def clean(
    data: TableLike,
    rules: ChecksLike,
    *,
    out: str | os.PathLike[str],
    engine: str = "local",
    staged: bool = False,
    fix: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    **options: Any,
) -> Cleaning:
    """Check every row, and write clean.csv, rejected.csv, anomalies.csv and report.html into the folder `out`.

    With `staged`, a level sees only the rows that the one before did not reject. With `fix`, suggestions are applied
    and logged in fixes.csv, and the rows are then checked again. `options` go to the engine, as `master` to `spark`.
    Bad input raises `InputError`, and then nothing is written.
    """
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {suggest(engine, ENGINES)}")
    if unknown := options.keys() - ENGINES[engine]:
        raise InputError(f"The engine {engine!r} has no option {min(unknown)!r}. Drop it, or choose another.")
    loaded, reading = load_checks(rules), ReadOptions(encoding, sheet)
    wanted = named_columns(loaded.rules)
    opened = open_input(data, lambda _: wanted, reading)
    for table in opened.tables:
        if list(table.header) != list(opened.tables[0].header):
            raise InputError(
                f"{table.label}: its header is not that of {opened.tables[0].label}. Clean each on its own."
            )
    check_folder(Path(out), [*opened.files, *filter(None, [opened.folder]), *loaded.files])

    def cleaned(is_whole: bool) -> Cleaning:
        checker = Checker(compile_rules(loaded, opened, is_whole), staged, is_row_by_row=engine == "serial")
        with _started(engine, data, opened, wanted, reading, options) as running:
            checker = _concluded(checker, running)
            checker = _concluded(replace(checker, fixer=checker, conclusions={}), running) if fix else checker
            return write_folder(Path(out), opened, checker.rule_set, running.checked(checker), fix)

    try:
        return cleaned(is_whole=False)
    except UnsettledError:  # the first rows nearly always say how numbers and dates are written, but not here
        return cleaned(is_whole=True)


def _concluded(checker: Checker, engine: CleaningEngine) -> Checker:
    while checker.waiting():
        checker = engine.concluded(checker)
    return checker


@contextmanager
def _started(
    engine: str, data: TableLike, opened: Input, wanted: list[str], reading: ReadOptions, options: dict[str, Any]
) -> Iterator[CleaningEngine]:
    if engine in ("local", "serial"):
        with on_one_core() if engine == "serial" else nullcontext():
            yield Local(opened)
    else:
        from erbench.cleaning.engines.on_cluster import PartReader, distributed

        with distributed(engine, data, opened, PartReader(wanted, reading), options) as running:
            yield running
