"""What the commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

FINDING, BAD_INPUT = 1, 2

Encoding = Annotated[str | None, typer.Option(help="Of text files. By default UTF-8, UTF-16 or cp1252, as fits.")]
Sheet = Annotated[str | None, typer.Option(help="Of xlsx files. By default the one that has the columns.")]
Out = Annotated[Path, typer.Option(help="A .csv, .tsv or .parquet file to write.")]


def given(**options: Any) -> dict[str, Any]:
    """Those that the user set, so that the others keep the Python function's defaults."""
    return {name: value for name, value in options.items() if value not in (None, {}, [])}
