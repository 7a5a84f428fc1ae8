"""The libraries and the users' modules that a run imported, and whether they are still the same."""

import ast
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from erbench.core.provenance import digest_of, package_of, source_digest, source_files
from erbench.experiments.runner.runs_file import Run

Imports = Mapping[str, Path]
"""The file of each module that a process imported."""


def import_path() -> list[str]:
    """The folders that this process imports from, less this Python's own libraries.

    Those are left out since Spark on YARN hands PYTHONPATH to workers that may have another Python.
    """
    standard = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return [entry for entry in sys.path if not any(map(Path(entry).is_relative_to, standard))]


def python_path(first: Iterable[Path] = ()) -> str:
    """The PYTHONPATH for a process that imports what this one does, but from the folders `first` before any other."""
    return os.pathsep.join([*map(str, first), *import_path()])


def locate(module: str) -> Path | None:
    """The file from which a run's process would import a module, or None. A top-level module is not run for this."""
    try:
        spec = None if "." in module else PathFinder.find_spec(module, import_path())
        spec = spec if spec and spec.has_location else find_spec(module)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


class Inventory:
    """What is installed and what lies on Python's path, each looked at once.

    A library that came from a package index is known by its version. Any other code may change without one, and is
    known by a digest of its whole package: loose files, and whatever was installed from a folder or a repository.
    erbench itself is left out, since every run has its digest as `versions.code`.
    """

    def __init__(self) -> None:
        self._locate = cache(locate)
        self._digest = cache(lambda file: source_digest(_package_or_file(file)))
        self._version = cache(lambda library: self._released[library].version)

    def stamp(self, run: Run, imports: Imports) -> None:
        """Add to a planned run the `versions` and `modules` that its process imported, and make its key cover them."""
        outermost = {name: file for name, file in imports.items() if name.rpartition(".")[0] not in imports}
        libraries = self._versions_of({name for file in outermost.values() for name in self._libraries_of(file)})
        run.modules = {
            name: self._digest(file) for name, file in sorted(outermost.items()) if self.is_loose(name, file)
        }
        run.key = digest_of(run.key, libraries, run.modules)
        run.versions = run.versions | libraries

    def done_before(self, planned: Run, known: Mapping[str, Run]) -> Run | None:
        """The known run that is this planned one, and whose imports are all unchanged. One that failed is not."""
        alike = (run for run in known.values() if (run.algorithm, run.records) == (planned.algorithm, planned.records))
        for libraries, modules in dict.fromkeys((tuple(run.versions), tuple(run.modules)) for run in alike):
            versions = self._versions_of(set(libraries) - planned.versions.keys())
            digests = {name: self._digest(file) for name in modules if (file := self._locate(name))}
            if (run := known.get(digest_of(planned.key, versions, digests))) and run.status != "failed":
                return run
        return None

    def digest_with_imports(self, name: str) -> str:
        """A digest of the package of `module:name`, and of all that its import statements reach.

        It is for code that runs in the harness's own process, where nothing tells whose import was whose.
        """
        digests: dict[str, object] = {}
        waiting = [package_of(name)]
        while waiting:
            if (module := waiting.pop()) in digests or not (file := self._locate(module)):
                continue
            if self.is_loose(module, file):
                digests[module] = self._digest(file)
                waiting += [other for path in source_files(_package_or_file(file)) for other in _named_imports(path)]
            else:
                digests[module] = self._versions_of(self._libraries_of(file))
        return digest_of(digests)

    def is_loose(self, module: str, file: Path) -> bool:
        """Whether a module is none of erbench's, Python's own, or a library's from a package index."""
        is_standard = file.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in file.parts
        return package_of(module) != "erbench" and not is_standard and not self._libraries_of(file)

    def _libraries_of(self, file: Path) -> list[str]:
        owners = next((self._owners[path] for path in (file, *file.parents) if path in self._owners), [])
        return [name for name in owners if name != "erbench"]

    @cached_property
    def _released(self) -> dict[str, metadata.Distribution]:
        """The libraries that came from a package index. PEP 610 marks the others."""
        released = (package for package in metadata.distributions() if package.read_text("direct_url.json") is None)
        return {package.name.lower(): package for package in reversed(list(released)) if package.read_text("RECORD")}

    @cached_property
    def _owners(self) -> dict[Path, list[str]]:
        """The libraries that installed each top-level file or folder."""
        owners = defaultdict(list)
        for name, library in self._released.items():
            paths = (line.partition(",")[0] for line in (library.read_text("RECORD") or "").splitlines())
            for top in {path.partition("/")[0] for path in paths if path}:
                owners[Path(str(library.locate_file(top)))].append(name)
        return dict(owners)

    def _versions_of(self, libraries: Iterable[str]) -> dict[str, str]:
        return {name: self._version(name) for name in sorted(self._released.keys() & set(libraries))}


def _package_or_file(file: Path) -> Path:
    return file.parent if file.stem == "__init__" else file


def _named_imports(file: Path) -> list[str]:
    """The top-level modules in a file's import statements."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # a compiled extension, or a file that nothing can have imported
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return [package_of(name) for name in names]
