"""Code that a rule file names as `module:Name`."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erbench.core import named_code
from erbench.errors import InputError


@dataclass(frozen=True)
class UserCode:
    """Only its name travels to workers, which load it for themselves."""

    name: str
    folder: Path
    """Is searched after Python's own path: the rule file's folder."""

    def load(self, functions: Sequence[str] = ()) -> Any:
        """A class stands for one instance of it."""
        found = named_code.find(self.name, self.folder)
        try:
            found = found() if isinstance(found, type) else found
        except Exception as error:
            raise InputError(f"{self.name}() raised {type(error).__name__}: {error}") from error
        if lacking := [name for name in functions if not callable(getattr(found, name, None))]:
            raise InputError(f"{self.name} has no function {lacking[0]!r}. It needs {', '.join(functions)}.")
        return found

    def columns(self, required: bool = True) -> tuple[str, ...]:
        columns = getattr(self.load(), "columns", ())
        columns = (columns,) if isinstance(columns, str) else tuple(columns)
        if (required and not columns) or not all(isinstance(column, str) for column in columns):
            raise InputError(f"{self.name} must name the columns that it reads, as in columns = ['name'].")
        return columns

    @contextmanager
    def calling(self, function: str | None = None) -> Iterator[Any]:
        """Lends one of its functions, or itself. What that raises becomes a message that names it."""
        found = self.load()
        try:
            yield getattr(found, function) if function else found
        except InputError:
            raise
        except Exception as error:
            where = ".".join(filter(None, [self.name, function]))
            raise InputError(f"{where} raised {type(error).__name__}: {error}") from error

    @property
    def file(self) -> Path | None:
        """The module's source."""
        self.load()
        name = getattr(sys.modules.get(self.name.partition(":")[0]), "__file__", None)
        return Path(name) if name and Path(name).is_file() else None

    def digest(self) -> str:
        return hashlib.sha256(self.file.read_bytes() if self.file else b"").hexdigest()[:16]
