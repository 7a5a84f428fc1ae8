"""What made a run: code, libraries and machine. A change in any of them makes it another run."""

import hashlib
import json
import platform
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from erbench.core.threads import core_count

_LIBRARIES = (
    "erbench",
    "numba",
    "numpy",
    "pyarrow",
    "polars",
    "networkx",
    "faker",
    "splink",
    "duckdb",
    "lmdb",
    "recordlinkage",
    "pyspark",
    "mrjob",
)
OWN_PACKAGES = ("erbench", "erbench.algorithms", "erbench.experiments", "erbench.generators")


def digest_of(*settings: Any) -> str:
    """A 16-digit hex digest of the arguments as JSON, whatever the order of keys. Other objects count as text."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The first 16 hex digits of the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def code_digest(*modules: str) -> str:
    """A digest of the Python source of these modules or packages, which does not depend on where they lie."""
    files: set[Path] = set()
    for spec in filter(None, map(find_spec, modules)):
        if spec.submodule_search_locations:
            files.update(file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py"))
        elif spec.origin and spec.has_location:
            files.add(Path(spec.origin))
    return digest_of(sorted(map(file_digest, {file.resolve() for file in files})))


def package_of(name: str) -> str:
    """The top-level package in a name of the form `package.module:function`."""
    return name.partition(":")[0].partition(".")[0]


def versions() -> dict[str, str]:
    """The versions of Python and of the installed libraries that bear on a run's result or speed."""
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {"python": platform.python_version()} | {name: found.version for name, found in installed.items() if found}


def machine(name: str | None = None) -> dict[str, Any]:
    """This machine's system, architecture, cores and memory, with `name` if one is given.

    The host's name is left out, since results get published.
    """
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": core_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    } | ({"name": name} if name else {})
