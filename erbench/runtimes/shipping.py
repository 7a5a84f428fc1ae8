"""Getting the code to the workers, and checking what they have."""

import hashlib
import marshal
import os
import platform
import shutil
import socket
import sys
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from importlib import import_module, resources
from importlib.resources.abc import Traversable
from importlib.util import MAGIC_NUMBER, find_spec
from pathlib import Path
from typing import Any

from erbench.errors import InputError

ENVIRONMENT = "environment"
"""The name under which a packed environment is unpacked beside each task."""
_PACKAGES = ("erbench", "erbench.algorithms", "erbench.configs")


def require(module: str, extra: str, programs: Sequence[str] = ()) -> None:
    """Raise an `InputError` that says what to install, if the extra's `module` or a Java program is missing."""
    if not find_spec(module):
        raise InputError(f"This needs the extra `{extra}`: in erbench's folder, run pip install '.[{extra}]'.")
    for program in programs:
        if not java_program(program):
            raise InputError(
                f"This needs `{program}` from Java 17 or later, on PATH or under JAVA_HOME. "
                "Install a JDK or JRE, for instance with apt-get install default-jre-headless."
            )


def java_program(name: str) -> str | None:
    """The path of a program such as `java`, under JAVA_HOME if that is set and else on PATH, or None."""
    home = os.environ.get("JAVA_HOME")
    return shutil.which(name, path=str(Path(home, "bin")) if home else None)


def spark_home() -> Path:
    """The folder with the installed PySpark's `jars` and `bin`. PySpark is not imported."""
    spec = find_spec("pyspark")
    assert spec
    assert spec.origin
    package = Path(spec.origin).parent
    # pip puts them in the package, or below it for another Hadoop. In a release of Spark, it is `python/pyspark`.
    homes = package / "spark-distribution", package, package.parents[1]
    return next((home for home in homes if (home / "jars").is_dir()), package)


def pack_code(folder: Path, modules: Sequence[str]) -> Path:
    """Write a zip of erbench and of the user's modules or packages into `folder`, named by a digest of their source.

    It also holds the bytecode and the compiled kernels of erbench's modules that this process has imported, since a
    task that imports from a zip can keep neither for the next.
    """
    from erbench.core.compiling.kernel_caches import cached_machine_code

    sources = dict(_sources())
    for module in map(Path, modules):
        if not module.exists():
            raise InputError(f"{module}: there is no such module to ship.")
        files = sorted(module.rglob("*.py")) if module.is_dir() else [module]
        sources.update((file.relative_to(module.parent).as_posix(), file.read_bytes()) for file in files)
    archive = folder / f"erbench-{_digest(sources)}.zip"
    draft = archive.with_suffix(".part")  # a session may be serving an earlier zip of this name
    with zipfile.ZipFile(draft, "w") as packed:
        for name, content in (sources | dict(_bytecode(sources)) | cached_machine_code()).items():
            packed.writestr(zipfile.ZipInfo(name), content)
    draft.replace(archive)
    return archive


def preflight(expected: dict[str, str], paths: Sequence[str] = (), marks: Sequence[str] = ()) -> None:
    """Raise `InputError` unless this worker has the libraries and the `expected` essentials, and sees the `paths`.

    `marks` are files that the driver has just made in the folders to which workers will write. It needs only the
    standard library, and fails early and clearly where a worker would fail late, or answer differently.
    """
    host = socket.gethostname()
    for library in ("numba", "numpy", "pyarrow", "polars", "pydantic", "yaml", "chardet"):
        if not find_spec(library):
            raise InputError(f"Worker {host} lacks {library}. Install erbench there, or ship a packed --environment.")
    for what, actual in essentials().items():
        if actual != expected[what]:
            raise InputError(
                f"Worker {host} has {what} {actual}, and the driver has {expected[what]}. "
                "Install the same there, or ship a packed --environment."
            )
    for path in paths:
        if not Path(path).exists():
            raise InputError(f"{path}: worker {host} cannot see this. Use a shared disk, or a Hadoop URI.")
    for mark in map(Path, marks):
        if not mark.exists():
            raise InputError(
                f"{mark.parent}: worker {host} cannot see what the driver writes here. "
                "Put --scratch and --out on a shared disk, or give Hadoop URIs."
            )


def worker_fault(expected: dict[str, str], paths: Sequence[str], marks: Sequence[str], _: object) -> InputError | None:
    """What `preflight` finds wrong with this worker, or None."""
    try:
        preflight(expected, paths, marks)
    except InputError as error:
        return error
    return None


def essentials() -> dict[str, str]:
    """What must be the same everywhere for equal values to get equal digests."""
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "Unicode": unicodedata.unidata_version,
        "byte order": sys.byteorder,
        "erbench's code": _digest(dict(_sources())),
    }


def _sources() -> Iterator[tuple[str, bytes]]:
    def walk(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
        for entry in folder.iterdir():
            if entry.is_dir() and entry.name not in ("experiments", "generators", "__pycache__"):
                yield from walk(entry, f"{prefix}/{entry.name}")
            elif entry.name.endswith(".py"):
                yield f"{prefix}/{entry.name}", entry.read_bytes()

    for package in _PACKAGES:
        yield from walk(resources.files(import_module(package)), package.replace(".", "/"))


def _bytecode(sources: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """As unchecked files of PEP 552. Another version of Python passes over them, and reads the source."""
    for name in sources:
        dotted = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        if dotted.split(".")[0] == "erbench" and dotted in sys.modules:
            loader: Any = sys.modules[dotted].__loader__
            yield f"{name}c", MAGIC_NUMBER + (1).to_bytes(12, "little") + marshal.dumps(loader.get_code(dotted))


def _digest(sources: dict[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]
