"""The code of one revision: where a run imports it from, and the proof that it did."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from erbench.core.provenance import package_of
from erbench.errors import InputError
from erbench.experiments.runner.imported_code import Imports, Inventory, import_path, locate


class Checkout:
    """A git revision of the repository here, a folder that is laid out like it, or `.` for the working tree.

    A commit is unpacked into the folder `kept`, and stays there with the kernels that it has compiled. `packages` are
    those of the competitors, which are taken from the revision even if a release of them is installed.
    """

    def __init__(self, revision: str, kept: Path, packages: Collection[str], inventory: Inventory) -> None:
        self.revision = revision
        top = _git("rev-parse", "--show-toplevel")
        self._top = Path(os.fsdecode(top.stdout.strip()) if top.returncode == 0 else ".").resolve()
        listed = _git("-C", str(self._top), "ls-files", "-z").stdout.split(b"\0")
        self._tracked = {self._top / os.fsdecode(name) for name in listed if name}
        if revision == ".":
            self.folder, self.version = self._top, "uncommitted"
        elif "/" in revision and Path(revision).is_dir():
            self.folder, self.version = Path(revision).resolve(), "uncommitted"
        else:
            self.folder, self.version = self._unpacked(kept)
        files = self._tracked if self.folder == self._top else self.folder.rglob("*.py")
        mirrored = [self.counterpart(Path(entry)) for entry in import_path()]
        roots = [*mirrored, self.folder, self.folder / "src", *self._homes(files, packages, inventory)]
        self.roots = [root for root in dict.fromkeys(roots) if root and root.is_dir()]
        """The folders to import from before any other."""

    def counterpart(self, path: Path) -> Path | None:
        """Where this revision would have a path of the working tree, or None if the path lies outside that."""
        path = path.resolve()
        return self.folder / path.relative_to(self._top) if path.is_relative_to(self._top) else None

    def supplied(self, imports: Imports) -> list[str]:
        """The packages that a process took from this revision.

        If it took any file that git tracks from the working tree instead, this raises `InputError`.
        """
        packages, libraries = set(), Path(sys.prefix).resolve()
        for module, file in imports.items():
            file = file.resolve()
            if file.is_relative_to(self.folder):
                # A virtual environment may lie in the working tree.
                if not (libraries.is_relative_to(self.folder) and file.is_relative_to(libraries)):
                    packages.add(package_of(module))
            elif file in self._tracked:
                own = self.counterpart(file)
                remedy = (
                    "An import hook or a change of sys.path gets in first. Drop it, and use PYTHONPATH."
                    if own and own.exists()
                    else "The revision has no such file. Choose one that has."
                )
                raise InputError(
                    f"{self.revision}: its run imported {file.relative_to(self._top)} from the working tree, so it "
                    f"would not have been that revision's. {remedy}"
                )
        return sorted(packages)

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
            if name.isidentifier() and (own := locate(name)) and (name in packages or inventory.is_loose(name, own)):
                installed_from = own.parents[own.stem == "__init__"]
                ranked.append((home != self.counterpart(installed_from), len(home.parts), home))
        return [home for *_, home in sorted(ranked)]

    def _unpacked(self, kept: Path) -> tuple[Path, str]:
        commit = self._ask_git("rev-parse", "--verify", "--end-of-options", f"{self.revision}^{{commit}}")
        folder = (kept / commit.decode().strip()).resolve()
        if not folder.exists():
            kept.mkdir(exist_ok=True)
            packed = io.BytesIO(self._ask_git("-C", str(self._top), "archive", folder.name))
            with tempfile.TemporaryDirectory(dir=kept) as draft, tarfile.open(fileobj=packed) as archive:
                archive.extractall(Path(draft, "code"), filter="data")
                Path(draft, "code").rename(folder)
        return folder, folder.name[:12]

    def _ask_git(self, *arguments: str) -> bytes:
        if (done := _git(*arguments)).returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise InputError(
                f"{self.revision!r} is not a git revision here ({cause}). Name one, or a folder as in ./code."
            )
        return done.stdout


def _git(*arguments: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(["git", *arguments], capture_output=True)
