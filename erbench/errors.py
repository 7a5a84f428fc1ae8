"""The errors that users are meant to read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any


def without_passwords(address: str) -> str:
    """An address as it may be shown or saved. It loses a password after the user, and all from `password=` on.

    >>> without_passwords("postgresql://eva:p@ss@db.example/crm"), without_passwords("postgresql:///crm?password=x")
    ('postgresql://eva@db.example/crm', 'postgresql:///crm')
    """
    address = re.sub(r"(?is)(^|[?&; ])\w*(password|secret) *=.*", "", address)
    return re.sub(r"(?is)\b([a-z][\w+]+:/+[^:/]*):.*@", r"\1@", address)


class InputError(ValueError):
    """Bad input or usage. The message names the place, the `cause`, and in its `advice` what to do.

    The place is any of a file's `path`, a `line` of it (or a `row`, where it has no lines), a `column`, and a `setting`
    such as an option or a key of a rule file. A caller that knows the place by another name, or has other advice,
    changes these fields. Only the advice names options of the command line.

    >>> print(InputError("this is no date.", "Retype it.", path="in.csv", line=4, column="born"))
    in.csv, line 4, column 'born': this is no date. Retype it.
    """

    def __init__(
        self,
        cause: str,
        advice: str = "",
        *,
        path: PurePath | str | None = None,
        line: int | None = None,
        row: int | None = None,
        column: str | None = None,
        setting: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause, self.advice = cause, advice
        if path is not None and without_passwords(str(path)) != str(path):
            path = without_passwords(str(path))
        self.path, self.line, self.row, self.column, self.setting = path, line, row, column, setting

    def __str__(self) -> str:
        line, row = self.line and f"line {self.line}", self.row and f"row {self.row}"
        place = ", ".join(
            str(part) for part in (self.path, line, row, self.column and f"column {self.column!r}") if part
        )
        return ": ".join(
            filter(None, [place, self.setting, f"{self.cause} {self.advice}" if self.advice else self.cause])
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors come back from other processes. By default `__init__` would be called with the cause alone.
        return ValueError.__new__, (type(self), self.cause), vars(self)


class NotATableError(InputError):
    """A file is in no format that is read, as a picture or an archive is."""


class DamagedFileError(InputError):
    """A workbook or a Parquet file cannot be opened."""


class EmptyFileError(InputError):
    """A file or a sheet holds nothing, not even a header."""


class TooLargeError(InputError):
    """An input or an output is past a limit."""


class EncodingError(InputError):
    """An encoding is unsure or does not fit. `samples` has the likely ones, each with cells as it reads them."""

    def __init__(self, cause: str, advice: str, samples: Mapping[str, Sequence[str]], **place: Any) -> None:
        super().__init__(cause, advice, **place)
        self.samples = samples


class SheetError(InputError):
    """The user must choose one of a workbook's `sheets`."""

    def __init__(self, cause: str, advice: str, sheets: Sequence[str], **place: Any) -> None:
        super().__init__(cause, advice, **place)
        self.sheets = sheets


class AmbiguousValuesError(InputError):
    """A column has `cells`, such as 1,234 or 01/03/2024, that can be read in several ways."""

    def __init__(self, cause: str, advice: str, cells: Sequence[str], **place: Any) -> None:
        super().__init__(cause, advice, **place)
        self.cells = cells


class MissingColumnsError(InputError):
    """A table with this `header` lacks the columns `missing`. `purpose` says what wants them, as in "the rules use"."""

    def __init__(self, missing: Sequence[str], header: Sequence[str], purpose: str = "", **place: Any) -> None:
        *others, last = map(repr, missing)
        cause = f"there are no columns {', '.join(others)} and {last}" if others else f"there is no column {last}"
        advice = " ".join(dict.fromkeys(suggest(name, header) for name in missing))
        super().__init__(f"{cause}, which {purpose}." if purpose else f"{cause}.", advice, **place)
        self.missing, self.header = missing, header


class JobError(RuntimeError):
    """A job on Spark or Hadoop failed. The message holds the end of its log."""


class RepeatedIdError(InputError):
    """Two records have one id. It is found far from the file, so the message cannot name their lines."""


def repeated_id(record: str) -> RepeatedIdError:
    """The error to raise for an id that more than one record has."""
    return RepeatedIdError(f"The id {record!r} stands more than once.", "Give every record its own id.")


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no `name`": the nearest known name, or else some of them.

    >>> suggest("indxed", ["naive", "indexed"])
    "Did you mean 'indexed'?"
    """
    spellings = {other.strip().casefold(): other.strip() for other in known if other.strip()}
    if near := get_close_matches(name.casefold(), spellings, n=1):
        return f"Did you mean {spellings[near[0]]!r}?"
    listed = ", ".join(repr(other[:40]) for other in list(spellings.values())[:30])
    return f"There are: {listed}." if listed else "There are none."
