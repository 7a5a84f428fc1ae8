"""Finding what a user names as `module:name`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from erbench.errors import InputError


def find(name: str, *folders: Path) -> Any:
    """Import and return the object called `module:name`. Any failure raises `InputError`.

    The module is looked for on Python's path, and then in `folders` and the current one, which join the end of that
    path.
    """
    if not name.startswith("erbench."):
        sys.path += [str(folder) for folder in dict.fromkeys([*folders, Path.cwd()]) if str(folder) not in sys.path]
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module
        raise InputError(f"Cannot load {name!r} ({type(error).__name__}: {error}).") from None
