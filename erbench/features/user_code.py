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
    """A reference to the user's Python code, as `module:Name`. Workers get only that, and load it for themselves."""

    name: str
    folder: Path
    """The rule file's folder, which is searched after Python's own path."""

    def load(self, functions: Sequence[str] = ()) -> Any:
        """Import and return the named object, or a new instance if it is a class.

        Raises `InputError` if that fails, or if it lacks one of `functions`.
        """
        code = named_code.find(self.name, self.folder)
        try:
            code = code() if isinstance(code, type) else code
        except Exception as error:
            raise InputError(f"{self.name}() raised {type(error).__name__}: {error}") from error
        if lacking := [name for name in functions if not callable(getattr(code, name, None))]:
            raise InputError(f"{self.name} has no function {lacking[0]!r}. It needs {', '.join(functions)}.")
        return code

    def columns(self, required: bool = True) -> tuple[str, ...]:
        """Return the names in the code's `columns` attribute.

        If they are `required`, having none is an `InputError`.
        """
        columns = getattr(self.load(), "columns", ())
        columns = (columns,) if isinstance(columns, str) else tuple(columns)
        if (required and not columns) or not all(isinstance(column, str) for column in columns):
            raise InputError(f"{self.name} must name the columns that it reads, as in columns = ['name'].")
        return columns

    @contextmanager
    def calling(self, function: str | None = None) -> Iterator[Any]:
        """Yield the loaded object, or its `function`. What the block raises becomes an `InputError` that names it."""
        code = self.load()
        try:
            yield getattr(code, function) if function else code
        except InputError:
            raise
        except Exception as error:
            where = ".".join(filter(None, [self.name, function]))
            raise InputError(f"{where} raised {type(error).__name__}: {error}") from error

    @property
    def file(self) -> Path | None:
        """The source file of the code's module, or None if it has none."""
        self.load()
        name = getattr(sys.modules.get(self.name.partition(":")[0]), "__file__", None)
        return Path(name) if name and Path(name).is_file() else None

    def digest(self) -> str:
        """Return a short hash of the module's source file, by which a change to the code can be noticed."""
        return hashlib.sha256(self.file.read_bytes() if self.file else b"").hexdigest()[:16]
