"""The code of one revision: where a run starts, where it imports from, and the proof that it did."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from erbench.core.provenance import package_of
from erbench.errors import InputError
from erbench.experiments.runner.imported_code import Imports, Inventory, import_path, locate, python_path

_BUILD_LINES = 10
"""Of the output of a build that failed, to show."""


class Checkout:
    """A git revision of the repository here, a folder that is laid out like it, or `.` for the working tree.

    A commit is unpacked below `scratch`. The shell command `build` is then run where its runs will start. `packages`
    are those of the competitors, which are taken from the revision even if a release of them is installed.
    """

    def __init__(
        self, revision: str, scratch: Path, packages: Collection[str], inventory: Inventory, build: str | None = None
    ) -> None:
        self.revision = revision
        self._supplies = cache(self._is_its_file)  # every run imports the same thousand files
        top = _git("rev-parse", "--show-toplevel")
        self._top = Path(os.fsdecode(top.stdout.strip()) if top.returncode == 0 else ".").resolve()
        listed = _git("-C", str(self._top), "ls-files", "-z").stdout.split(b"\0")
        self._tracked = {self._top / os.fsdecode(name) for name in listed if name}
        self.commit: str | None = None
        if revision == ".":
            self.folder = self._top
        elif "/" in revision and Path(revision).is_dir():
            self.folder = Path(revision).resolve()
        else:
            commit = ask_git(revision, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
            self.commit = commit.decode().strip()
            self.folder = self._unpacked(self.commit, scratch)
        self.version = self.commit[:12] if self.commit else "uncommitted"
        self.start = self.counterpart(Path()) or self.folder
        """Its counterpart of the current folder."""
        self.start.mkdir(parents=True, exist_ok=True)
        self._build = subprocess.run(
            build or ":",
            shell=True,
            cwd=self.start,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        files = self._tracked if self.folder == self._top else self.folder.rglob("*.py")
        mirrored = [self.counterpart(Path(entry)) for entry in import_path()]
        roots = [*mirrored, self.folder, self.folder / "src", *self._homes(files, packages, inventory)]
        programs = [path for entry in map(Path, os.get_exec_path()) for path in (self.counterpart(entry), entry)]
        self.variables = {
            "PYTHONPATH": python_path(_folders(roots)),
            "PATH": os.pathsep.join(map(str, _folders(programs))),
            "PYTHONDONTWRITEBYTECODE": "",  # or a checkout would compile in each run what the working tree has cached
        }
        """The environment in which its modules and programs are found before any other."""

    def check_build(self) -> None:
        """Raise `InputError` if the build failed."""
        if self._build.returncode:
            lines = self._build.stdout.decode(errors="replace").splitlines()[-_BUILD_LINES:]
            ending = f"{self.revision}: --build ended with exit code {self._build.returncode}."
            raise InputError("\n".join([ending, *lines]))

    def relocated(self, option: Any) -> Any:
        """An option, or a list or mapping of them, in which the absolute path of a tracked file is this revision's."""
        if isinstance(option, dict):
            return {name: self.relocated(value) for name, value in option.items()}
        if isinstance(option, list):
            return [self.relocated(value) for value in option]
        if isinstance(option, str) and option.startswith("/") and Path(os.path.realpath(option)) in self._tracked:
            return str(self.counterpart(Path(option)))
        return option

    def counterpart(self, path: Path) -> Path | None:
        """Where this revision would have a path of the working tree, or None if the path lies outside that."""
        path = path.resolve()
        return self.folder / path.relative_to(self._top) if path.is_relative_to(self._top) else None

    def supplied(self, imports: Imports) -> list[str]:
        """The packages that a process took from this revision.

        If it took any file that git tracks from the working tree instead, this raises `InputError`.
        """
        return sorted({package_of(module) for module, file in imports.items() if self._supplies(file)})

    def _is_its_file(self, file: Path) -> bool:
        file = file.resolve()
        if file.is_relative_to(self.folder):
            libraries = Path(sys.prefix).resolve()  # a virtual environment may lie in the working tree
            return not (libraries.is_relative_to(self.folder) and file.is_relative_to(libraries))
        if file in self._tracked:
            counterpart = self.counterpart(file)
            remedy = (
                "An import hook or a change of sys.path gets in first. Drop it, and use PYTHONPATH."
                if counterpart and counterpart.exists()
                else "The revision has no such file. Choose one that has."
            )
            raise InputError(
                f"{self.revision}: its run imported {file.relative_to(self._top)} from the working tree, so it "
                f"would not have been that revision's. {remedy}"
            )
        return False

    def _homes(self, files: Iterable[Path], packages: Collection[str], inventory: Inventory) -> list[Path]:
        """The folders that hold this revision's namesakes of packages that are installed, editably or as copies."""
        tops = set()
        for file in files:
            if file.suffix == ".py":
                while file.parent != self.folder and (file.parent / "__init__.py").exists():
                    file = file.parent
                tops.add((file.stem, file.parent))
        ranked = []
        for name, home in tops:
            if name.isidentifier() and (path := locate(name)) and (name in packages or inventory.is_loose(name, path)):
                installed_from = path.parents[path.stem == "__init__"]
                ranked.append((home != self.counterpart(installed_from), len(home.parts), home))
        return [home for *_, home in sorted(ranked)]

    def _unpacked(self, commit: str, scratch: Path) -> Path:
        """Through an index of its own, since `git archive` leaves out the files that are marked `export-ignore`."""
        folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
        for words in (["read-tree", commit], ["checkout-index", "--all", f"--prefix={folder}/"]):
            ask_git(self.revision, "-C", str(self._top), *words, GIT_INDEX_FILE=f"{folder}.index")
        return folder


def ask_git(revision: str, *arguments: str, **variables: str) -> bytes:
    """What a git command prints of a revision. If it fails, that raises `InputError`."""
    if (done := _git(*arguments, **variables)).returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"{revision!r} is not a git revision here ({cause}). Name one, or a folder as in ./code.")
    return done.stdout


def _folders(paths: Iterable[Path | None]) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if path and path.is_dir()]


def _git(*arguments: str, **variables: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(["git", *arguments], capture_output=True, env=os.environ | variables)
