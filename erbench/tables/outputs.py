"""Outputs appear whole or not at all, and never replace an input."""

from __future__ import annotations

import fcntl
import glob
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import pyarrow as pa
import pyarrow.parquet as pq

from erbench.core.deferred_imports import pl
from erbench.core.permissions import widest_mode
from erbench.core.threads import on_all_cores, spans
from erbench.errors import InputError
from erbench.tables.table import BATCH_ROWS

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ENDINGS = (*_SEPARATORS, ".parquet", ".xlsx")


class CsvText(NamedTuple):
    """A table that is already encoded for a CSV or TSV file."""

    header: bytes
    lines: list[bytes]


def check_output(out: Path, inputs: Iterable[Path] = (), endings: Sequence[str] = _ENDINGS) -> None:
    """Refuse, before any work, an output that has no known format or is (in) one of these files or folders."""
    if out.suffix.lower() not in endings:
        raise InputError(f"the output's name must end in {' or '.join(endings)}.", path=out)
    if out.is_dir():
        raise InputError("this is a folder.", "Name a file to write.", path=out)
    for path in inputs:
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError("the output would replace an input.", "Choose another name.", path=out)
        if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"the output would become a part of the input {path}.", "Choose another folder.", path=out)


def check_outputs(outputs: Iterable[str | os.PathLike[str] | None], inputs: Sequence[Path]) -> list[Path]:
    """Apply `check_output` to each output table that is not None, and return their paths, which must differ."""
    paths = [Path(path) for path in outputs if path is not None]
    for number, path in enumerate(paths):
        check_output(path, inputs)
        if path.resolve() in map(Path.resolve, paths[:number]):
            raise InputError("two outputs have this name.", "Choose another for one of them.", path=path)
    return paths


@contextmanager
def replacing(out: Path, is_private: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `out` atomically if the block raises nothing.

    Missing folders are made, and an existing file's permissions are kept. From its first byte, the file is no more
    readable than the inputs that the command has opened, and one that `is_private` is for its owner alone. An `OSError`
    becomes an `InputError`.
    """
    target = out.resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_drafts(target)
        is_new = not target.exists()
        mode = (0o666 if is_new else stat.S_IMODE(target.stat().st_mode)) & widest_mode(target.parent)
        mode &= 0o700 if is_private else 0o777
        held = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with suppress(OSError):  # not every file system has locks
                fcntl.flock(held, fcntl.LOCK_EX)
            if not is_new:
                os.fchmod(held, mode)  # whatever the umask is
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
            os.close(held)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error).splitlines()[0]
        raise InputError(f"cannot write it ({cause}).", "Choose another place.", path=out) from None


def _clear_drafts(target: Path) -> None:
    """Remove the drafts of `target` that a killed run left. A living run keeps its own locked."""
    for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.{'[0-9a-f]' * 8}.part"):
        with suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other commands from writing into a folder, which is made if need be, and removed if it then stays empty."""
    is_new = not folder.exists()
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(widest_mode(folder.parent), exist_ok=True)
    with locked(folder, "another run is writing here. Wait, or choose another `out`."):
        try:
            yield
        finally:
            if is_new and not any(folder.iterdir()):
                folder.rmdir()


@contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """Hold an exclusive lock on a folder, or at once raise an `InputError` with `refusal` if it is taken.

    The system lifts the lock when the process ends, however it does.
    """
    with ExitStack() as stack:
        stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(refusal, path=folder) from None
        yield


def for_spreadsheets(texts: pl.Expr) -> pl.Expr:
    """Guard texts against CSV injection: one that a spreadsheet would run as a formula gets an apostrophe first.

    So does one that would seem to have got one already, which keeps the change reversible. Negative numbers stay as
    they are, and empty texts become null.
    """
    is_formula = texts.str.contains(r"^['\s]*[=+\-@]") & ~texts.str.contains(r"^-[0-9]+([.,][0-9]+)?$")
    return pl.when(is_formula).then(texts.str.replace("^", "'")).otherwise(texts.replace("", None))


def without_guards(texts: pl.Expr) -> pl.Expr:
    """Undo `for_spreadsheets`."""
    return texts.str.replace(r"^'(['\s]*[=+\-@])", "${1}")


def write_tables(
    tables: Iterable[pa.Table | pl.DataFrame | CsvText],
    out: Path,
    footer: Callable[[], dict[str, str]] = dict,
    drafts: ExitStack | None = None,
) -> None:
    """Write a stream of at least one table atomically as one CSV, TSV, Parquet or xlsx file, by the ending of `out`.

    Only xlsx, which is small, holds them all. `footer` is called after the last, and gives a Parquet file's metadata.
    With `drafts`, the file takes its place only when that stack closes, so that several can appear together.
    """
    with ExitStack() as stack, (drafts or stack).enter_context(replacing(out)).open("wb") as file:
        if separator := separator_of(out):
            for number, table in enumerate(tables):
                if isinstance(table, CsvText):
                    file.writelines(table.lines if number else [table.header, *table.lines])
                else:
                    pl.DataFrame(table).write_csv(file, separator=separator, include_header=not number)
            return
        rest = (table if isinstance(table, pa.Table) else cast("pl.DataFrame", table).to_arrow() for table in tables)
        first = next(rest)
        if is_workbook(out):
            from erbench.tables.xlsx.workbook_writer import write_workbook

            write_workbook(chain([first], rest), file, out)
            return
        with pq.ParquetWriter(file, first.schema, use_dictionary=False, write_statistics=False) as writer:
            for table in chain([first], rest):
                writer.write_table(table)
            writer.add_key_value_metadata(footer())


def write_frame(frame: pl.DataFrame, out: Path, drafts: ExitStack | None = None) -> None:
    """Write a frame as `write_tables` does. In CSV an empty text is an empty cell, and not `""`."""
    if separator_of(out):
        tables = [frame.with_columns(pl.col(pl.String).exclude("id", "entity").replace("", None))]
        return write_tables(tables, out, drafts=drafts)
    slices = spans(len(frame), BATCH_ROWS) or [slice(0, 0)]
    return write_tables(on_all_cores(lambda rows: frame[rows].to_arrow(), slices), out, drafts=drafts)


def read_frame(out: str) -> pl.DataFrame:
    """Read back a table that erbench wrote. Every column of a CSV, TSV or xlsx file is text."""
    if not Path(out).is_file():
        raise InputError("the rows are not in a file on this machine.", "Read them where they are.", path=out)
    if is_workbook(out):
        from erbench.tables.xlsx.workbook_reader import read_written

        return pl.DataFrame(read_written(Path(out)))
    with Path(out).open("rb") as file:  # Polars takes no name that is not UTF-8
        separator = separator_of(out)
        return pl.read_csv(file, separator=separator, infer_schema=False) if separator else pl.read_parquet(file)


def separator_of(out: str | Path) -> str | None:
    """Return the separator that an output's ending calls for: a comma, a tab, or None for Parquet and xlsx."""
    return _SEPARATORS.get(Path(out).suffix.lower())


def is_workbook(out: str | Path) -> bool:
    """Whether an output's ending calls for an xlsx file."""
    return Path(out).suffix.lower() == ".xlsx"
