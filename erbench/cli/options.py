"""What the commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from erbench.errors import InputError

FINDING, BAD_INPUT, UNDECIDED = 1, 2, 3

Encoding = Annotated[str | None, typer.Option(help="The encoding of text files. By default it is detected.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of xlsx files. By default the one with the columns.")]
Out = Annotated[Path, typer.Option(help="A .csv, .tsv, .parquet or .xlsx file to write.")]
Files = Annotated[list[str], typer.Argument(help="CSV, TSV, Parquet, JSON Lines, xlsx, a folder, glob or database.")]
ResultOut = Annotated[str, typer.Option(help="A .csv, .tsv, .parquet or .xlsx file to write, or a database.")]
_TABLE = typer.Option("--table", help="The table to read from a .sqlite or .duckdb file or a postgresql:// URI.")
_QUERY = typer.Option("--query", help="A SELECT to read in the place of a --table.")
TableName = Annotated[str | None, _TABLE]
Query = Annotated[str | None, _QUERY]
TableNames = Annotated[list[str] | None, _TABLE]
Queries = Annotated[list[str] | None, _QUERY]
OutTable = Annotated[str | None, typer.Option(help="The table to write, where --out is a database.")]
Merged = Annotated[str | None, typer.Option(help="Also write one merged record for each entity here.")]
KeepColumns = Annotated[bool, typer.Option("--keep-columns", help="Write the input's columns too.")]
Master = Annotated[str | None, typer.Option(help="Spark's master URL. By default this machine.")]
RunnerName = Annotated[str | None, typer.Option(help="MapReduce's runner: local, inline, hadoop-local or hadoop.")]
Partitions = Annotated[int | None, typer.Option(min=1, max=100_000, help="On a cluster, the tasks in a job.")]
Conf = Annotated[list[str] | None, typer.Option(help="NAME=VALUE: a setting for Spark or Hadoop.")]
Columns = Annotated[list[str] | None, typer.Option("--column", help="Compare only these columns.")]
Ignore = Annotated[list[str] | None, typer.Option(help="Columns not to compare, such as a system's own codes.")]
PipelineFile = Annotated[Path | None, typer.Option(help="A pipeline file. By default one is chosen from the data.")]
LabelFile = Annotated[
    list[Path] | None, typer.Option(help="Pairs of ids, with 1 for a match and 0 for none, to learn from.")
]
OverrideFile = Annotated[
    list[Path] | None, typer.Option(help="Pairs of ids that always (1) or never (0) share an entity: id1,id2,match.")
]
EntityKind = Annotated[
    str | None, typer.Option(help="What a row is: person, organisation, site, product or event.", metavar="KIND")
]
Roles = Annotated[
    list[str] | None, typer.Option("--role", help="COLUMN=ROLE, where a column was taken for something else.")
]


def as_conf(settings: list[str] | None) -> dict[str, str]:
    """The NAME=VALUE words of `--conf` as a mapping. Raises `InputError` for a word with no `=`."""
    if malformed := [setting for setting in settings or () if "=" not in setting]:
        raise InputError(f"--conf: write {malformed[0]!r} as NAME=VALUE.")
    return dict(setting.split("=", 1) for setting in settings or ())


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the others keep the Python function's defaults."""
    return {name: value for name, value in options.items() if value not in (None, {}, [])}


def as_roles(pairs: list[str] | None) -> dict[str, str] | None:
    """The columns' roles that `--role` gave, or None."""
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"--role {pair}: write COLUMN=ROLE, as in --role born=birth_date.")
    return {column: role for column, _, role in (pair.rpartition("=") for pair in pairs or ())} or None
