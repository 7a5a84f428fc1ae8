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
    """Of anything that JSON can spell."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def code_digest(*modules: str) -> str:
    """Of the source of these modules or packages."""
    files: set[Path] = set()
    for spec in filter(None, map(find_spec, modules)):
        if spec.submodule_search_locations:
            files.update(file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py"))
        elif spec.origin and spec.has_location:
            files.add(Path(spec.origin))
    return digest_of(sorted(map(file_digest, {file.resolve() for file in files})))


def package_of(name: str) -> str:
    """Of `package.module:function`."""
    return name.partition(":")[0].partition(".")[0]


def versions() -> dict[str, str]:
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {"python": platform.python_version()} | {name: found.version for name, found in installed.items() if found}


def machine(name: str | None = None) -> dict[str, Any]:
    """Without the host's name, since results get published."""
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": core_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    } | ({"name": name} if name else {})
