"""`clean`: checks at the element, business and industry levels, after the SSSIHL framework."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erbench.cleaning.checks.checker import Checker
from erbench.cleaning.checks.compiler import compile_rules, named_columns
from erbench.cleaning.checks.table_answers import with_table_answers
from erbench.cleaning.engines.local import LocalEngine
from erbench.cleaning.loading import ChecksLike, LoadedChecks, load_checks
from erbench.cleaning.results.database_output import SUFFIXES, write_database
from erbench.cleaning.results.findings import Cleaning
from erbench.cleaning.results.folder import FILES, check_folder, write_folder
from erbench.cleaning.results.row_numbers import RowNumbers
from erbench.cleaning.wording.problems import Wording
from erbench.cleaning.wording.record_key import record_key
from erbench.core.permissions import inheriting_permissions
from erbench.core.threads import on_one_core
from erbench.errors import InputError, suggest
from erbench.runtimes.cluster_options import HadoopOptions, SparkOptions
from erbench.runtimes.pieces import File, is_uri, local_path
from erbench.runtimes.uris import normal_uri
from erbench.source.database_tables import OutputTable, fetched, output_table, refuse_databases
from erbench.tables import ReadOptions, TableLike, open_input
from erbench.values.column_format import UnsettledError

if TYPE_CHECKING:
    from erbench.cleaning.engines.on_cluster import DistributedEngine

ENGINES = {
    "local": (),
    "serial": (),
    "mapreduce": tuple(HadoopOptions.__annotations__),
    "spark": tuple(SparkOptions.__annotations__),
}
"""The options that each engine takes."""


@inheriting_permissions()
def clean(
    data: TableLike,
    rules: ChecksLike,
    *,
    out: str | os.PathLike[str],
    engine: str = "local",
    staged: bool = False,
    fix: bool = False,
    table: str | None = None,
    query: str | None = None,
    out_table: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    **options: Any,
) -> Cleaning:
    """Check every row of a table by cleaning rules, write the outcome into a folder, and return its counts.

    The folder gets clean.csv, rejected.csv, anomalies.csv and report.html. Bad input raises `InputError`, and then
    nothing is written.

    - `data`: a file, folder or glob, or a Polars, pandas or Arrow table. On a cluster it may be a URI.
    - `rules`: a YAML file, the name of a built-in pack such as `motor`, or a mapping of the file's shape.
    - `out`: the folder to write into, which is made if need be. On a cluster it may be a new URI, where the workers
      write each CSV file as a folder of parts.
    - `engine`: `local` (all cores), `serial` (row by row), `mapreduce` or `spark`. All give the same result.
    - `staged`: let a level see only the rows that the one before did not reject.
    - `fix`: apply the suggestions that are sure, log them in fixes.csv, and check the rows again.
    - `table`: the table to read, where `data` is a SQLite or DuckDB file or a `postgresql://` URI.
    - `query`: a SELECT to read in its place.
    - `out_table`: where `out` is such a database, the table for the clean rows. The others go into tables whose names
      add `_rejected`, `_anomalies` and `_fixes` to it, and there is no report.
    - `encoding`: a text file's encoding, where it cannot be told from the file.
    - `sheet`: the sheet of a workbook. By default, the one whose header fits the rules best.
    - `options`: settings of the engine, such as `master` for `spark`. docs/clusters.md lists them.

    >>> import polars as pl
    >>> claims = pl.DataFrame({"policy": ["P1", "P2", "P3"], "premium": ["120", "-5", "80"]})
    >>> found = clean(claims, {"columns": {"premium": {"type": "number", "min": 0}}}, out="checked")
    >>> found.clean, found.rejected
    (2, 1)
    >>> Path("checked/rejected.csv").read_text().splitlines()
    ['policy,premium', 'P2,-5']
    """
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {suggest(engine, ENGINES)}")
    if unknown := options.keys() - ENGINES[engine]:
        raise InputError(f"The engine {engine!r} has no option {min(unknown)!r}. Drop it, or choose another.")
    if engine not in ("local", "serial"):
        refuse_databases(engine, data, out)
    loaded, target = load_checks(rules), output_table(out, out_table)
    return clean_by(
        fetched(data, table, query),
        loaded,
        target or normal_uri(os.fspath(out)),
        ReadOptions(encoding, sheet),
        staged,
        fix,
        engine,
        **options,
    )


@inheriting_permissions()
def clean_by(
    data: TableLike,
    loaded: LoadedChecks,
    out: Path | str | OutputTable,
    reading: ReadOptions,
    staged: bool,
    fix: bool,
    engine: str = "local",
    **options: Any,
) -> Cleaning:
    """Do what `clean` does, by rules that have been loaded."""
    wanted = named_columns(loaded.rules, loaded.label)
    if is_local := engine in ("local", "serial"):
        for uri in filter(is_uri, (data, out)):
            raise InputError("a URI needs --engine spark or mapreduce.", "Choose one, or give a path.", path=str(uri))
    with ExitStack() as stack:

        @cache
        def cluster() -> "DistributedEngine":  # started late, so that bad rules are refused at once
            return stack.enter_context(_started(engine, data, str(out), wanted, reading, options))

        opened = cluster().opened() if is_uri(data) else open_input(data, lambda _: wanted, reading)
        for table in opened.tables:
            if list(table.header) != list(opened.tables[0].header):
                raise InputError(
                    f"its header is not that of {opened.tables[0].label}.", "Clean each on its own.", path=table.label
                )
        if not is_uri(out):
            paths = [local_path(file.address) for file in cluster().files] if is_uri(data) else opened.files
            read = [*filter(None, [*paths, opened.folder]), *loaded.files]
            if isinstance(out, OutputTable):
                out.check([opened], read, SUFFIXES)
            else:
                check_folder(Path(out), read)

        def cleaned(is_whole: bool) -> Cleaning:
            rule_set = with_table_answers(compile_rules(loaded, opened, is_whole, fix), loaded.rules)
            checker = Checker(rule_set, staged, is_row_by_row=engine == "serial")
            wording = Wording(rule_set, record_key(rule_set, opened))
            running = LocalEngine(opened) if is_local else cluster()
            with on_one_core() if engine == "serial" else nullcontext():
                checker = _concluded(checker, running)
                checker = _concluded(replace(checker, fixer=checker, conclusions={}), running) if fix else checker
                if is_uri(out):
                    from erbench.cleaning.results.uri_folder import write_uri_folder

                    return write_uri_folder(str(out), cluster(), opened, checker, wording)
                batches, numbers = running.checked(checker, wording), RowNumbers(opened, running.part_sizes)

                def write(folder: Path) -> Cleaning:
                    return write_folder(folder, opened, rule_set, list(wording.key), numbers, batches, fix)

                return write_database(out, opened, write) if isinstance(out, OutputTable) else write(Path(out))

        try:
            cleaning = cleaned(is_whole=False)
        except UnsettledError:  # a cell has turned up that only its whole column can explain
            cleaning = cleaned(is_whole=True)
        return cleaning if is_local else replace(cleaning, tasks=cluster().runtime.tasks)


def _concluded(checker: Checker, engine: "LocalEngine | DistributedEngine") -> Checker:
    while checker.pending():
        checker = engine.concluded(checker)
    return checker


def _started(
    engine: str, data: TableLike, out: Path | str, wanted: list[str], reading: ReadOptions, options: dict[str, Any]
) -> AbstractContextManager["DistributedEngine"]:
    from erbench.algorithms.distributed.listed_inputs import find_inputs
    from erbench.algorithms.request import Request
    from erbench.cleaning.engines.on_cluster import PartReader, distributed
    from erbench.rules import Rules
    from erbench.runtimes.uri_output import leftovers

    def list_files(folder: Path, file_system: Callable[[], Any]) -> list[File]:
        if is_uri(out):
            leftovers(file_system(), str(out), FILES)
        return find_inputs(Request(data, Rules(()), reading, None), folder, file_system).files

    return distributed(engine, [data, out], list_files, PartReader(wanted, reading), options)
