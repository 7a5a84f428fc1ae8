"""The command `clean`, which checks a file's rows against cleaning rules."""

from pathlib import Path
from typing import Annotated

import typer

from erbench.cli.options import (
    FINDING,
    Conf,
    Encoding,
    Master,
    OutTable,
    Partitions,
    Query,
    RunnerName,
    Sheet,
    TableName,
    as_conf,
    given,
)
from erbench.core.progress import showing_progress
from erbench.errors import InputError

Staged = Annotated[bool, typer.Option("--staged", help="Pass only one level's survivors to the next.")]
_CHECKS = "A YAML file of checks, or the built-in pack motor."


def clean(
    file: Annotated[str, typer.Argument(help="CSV, TSV, Parquet, JSON Lines, xlsx, a folder, glob, database or URI.")],
    rules: Annotated[str | None, typer.Option(help=_CHECKS)] = None,
    out: Annotated[str | None, typer.Option(help="A folder, database or URI. With --suggest, a .yaml.")] = None,
    suggest: Annotated[bool, typer.Option("--suggest", help="Draft a rule file from the data instead.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Apply the sure fixes, and log each in fixes.csv.")] = False,
    staged: Staged = False,
    engine: Annotated[str, typer.Option(help="local, serial, mapreduce or spark.")] = "local",
    master: Master = None,
    runner: RunnerName = None,
    partitions: Partitions = None,
    conf: Conf = None,
    scratch: Annotated[str | None, typer.Option(help="Clusters: a folder or a URI for scratch files.")] = None,
    table: TableName = None,
    query: Query = None,
    out_table: OutTable = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Check a file's rows, and part the clean ones from the rest."""
    if suggest:
        if rules or fix or staged or out_table:
            raise InputError("--suggest only drafts rules. Run `clean` again with them, and without it.")
        return _draft(file, Path(out) if out else None, table, query, encoding, sheet)
    if not (rules and out):
        raise InputError("Give --rules and --out. If you have no rules yet, --suggest drafts some.")
    from erbench.api.clean import clean
    from erbench.cli.printing import print_cleaning

    options = given(master=master, runner=runner, partitions=partitions, conf=as_conf(conf), scratch=scratch)
    options |= given(table=table, query=query, out_table=out_table)
    with showing_progress():
        cleaning = clean(
            file, rules, out=out, engine=engine, staged=staged, fix=fix, encoding=encoding, sheet=sheet, **options
        )
    print_cleaning(cleaning)
    raise typer.Exit(FINDING if cleaning.anomalies else 0)


def _draft(
    file: str, out: Path | None, table: str | None, query: str | None, encoding: str | None, sheet: str | None
) -> None:
    from erbench.cleaning.suggest import suggest_rules
    from erbench.core.permissions import inheriting_permissions
    from erbench.source.database_tables import fetched
    from erbench.tables import check_output, replacing

    if out is None:
        return print(suggest_rules(fetched(file, table, query), encoding=encoding, sheet=sheet), end="")
    check_output(out, endings=(".yaml", ".yml"))
    if out.exists():
        raise InputError(f"{out}: this exists, and may hold rules that you wrote. Choose another name.")
    with inheriting_permissions():
        rules = suggest_rules(fetched(file, table, query), encoding=encoding, sheet=sheet)
        with replacing(out) as draft:
            draft.write_text(rules, "utf-8")
    return print(f"Wrote {out}")
