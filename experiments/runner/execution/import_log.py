"""Runs a module as `python -m` does, and logs the file of each import: `python import_log.py LOG MODULE ARGUMENT...`.

It is run by its path and needs only the standard library, so it can witness any revision of erbench. A line is written
as each import begins, so the log of a process that is killed is whole too.
"""

import os
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class ImportLogger:
    """A finder that asks those after it, and writes a line of the module's name, a space and its file."""

    def __init__(self, log: str) -> None:
        self._log = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """The spec that the import would have found anyway."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.has_location:
                    os.write(self._log, os.fsencode(f"{name} {spec.origin}\n"))
                return spec
        return None


if __name__ == "__main__":
    _, log, *sys.argv = sys.argv
    sys.meta_path.insert(0, ImportLogger(log))
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
