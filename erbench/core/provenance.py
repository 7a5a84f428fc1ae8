"""What made a run: code, libraries and machine. A change in any of them makes it another run."""

import hashlib
import json
import platform
import re
import shutil
import subprocess
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from erbench.core.machine import usable_cores

OWN_PACKAGES = ("erbench", "erbench.algorithms", "erbench.experiments", "erbench.generators")


def digest_of(*settings: Any) -> str:
    """A 16-digit hex digest of the arguments as JSON, whatever the order of keys. Other objects count as text."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The first 16 hex digits of the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def code_digest(*modules: str) -> str:
    """A digest of the source of these modules or packages, which does not depend on where they lie."""
    places: list[str] = []
    for spec in filter(None, map(find_spec, modules)):
        places += spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    return source_digest(*map(Path, places))


def source_digest(*places: Path) -> str:
    """A digest of these files, and of the code in these folders, which does not depend on where they lie."""
    return digest_of(sorted(map(file_digest, {file.resolve() for place in places for file in source_files(place)})))


def source_files(place: Path) -> list[Path]:
    """The Python files and compiled extensions in a folder, or else the file or the zip that this path leads to."""
    if place.is_dir():
        return [file for pattern in ("*.py", "*.so") for file in place.rglob(pattern)]
    return [file for file in (place, *place.parents) if file.is_file()]


def package_of(name: str) -> str:
    """The top-level package in a name of the form `package.module:function`."""
    return name.partition(":")[0].partition(".")[0]


def versions() -> dict[str, str]:
    """The versions of Python and, if it is installed, of erbench. A run adds those of the libraries that it imports."""
    installed = next(iter(metadata.distributions(name="erbench")), None)
    return {"python": platform.python_version()} | ({"erbench": installed.version} if installed else {})


def git_commit() -> str | None:
    """The commit of the repository that holds the current folder, with `-dirty` if a tracked file differs from it."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def machine(name: str | None = None) -> dict[str, Any]:
    """This machine's system, architecture, processor, cores and memory, with `name` if one is given.

    The host's name is left out, since results get published.
    """
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "processor": _processor(),
        "cores": usable_cores(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    } | ({"name": name} if name else {})


def _processor() -> str:
    """On Linux, `platform.processor` is empty or only repeats the architecture."""
    description = Path("/proc/cpuinfo")
    model = re.search(r"(?m)^model name\s*: (.+)", description.read_text()) if description.exists() else None
    return model[1].strip() if model else platform.processor()
