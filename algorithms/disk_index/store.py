"""The files of a store. All that happens to them is one transaction.

The manifest has the store's facts and the root of each table, whose blobs lie in a `BlobFile`. It has a checksum, and
each root has those of all that lies under it. To commit is to put a new manifest in the place of the old one.

A writer locks the folder against other writers. A reader holds a shared lock on the manifest that it reads by, and a
commit waits for the readers of the old manifest before it erases that one's blobs. So no reader waits for a step.
"""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from erbench.algorithms.disk_index.old_store import OLD_FILES, OldStore
from erbench.algorithms.disk_index.storage.blob_file import FILE_NAME, NO_BLOBS, BlobFile, damaged
from erbench.algorithms.disk_index.storage.chunks import Chunks
from erbench.algorithms.disk_index.storage.directory import Directory
from erbench.algorithms.disk_index.storage.sorted_table import SortedTable
from erbench.algorithms.disk_index.storage.tiered_table import TieredTable
from erbench.errors import InputError, without_passwords
from erbench.tables.outputs import locked

FORMAT = 5
_MANIFEST, _DRAFT = "manifest", "manifest.part"


class Store:
    """An open store: named tables and a dictionary of `facts`, in one transaction. Temporary files go to `scratch`."""

    def __init__(
        self, folder: Path, scratch: Path, blobs: BlobFile, manifest: dict[str, Any], old: OldStore | None = None
    ) -> None:
        self.folder, self.scratch, self._blobs = folder, scratch, blobs
        self.old = old
        """The store of an earlier format that this one is to replace. Its tables are empty until `migrate`."""
        self.facts: dict[str, Any] = old.facts if old else manifest.get("facts", {})
        """All that is not a table. It is written with the commit."""
        self.is_new = not self.facts
        self.is_read_only = False
        self._roots: dict[str, str] = manifest.get("tables", {})
        self._directories: dict[str, Directory] = {}

    def table(self, name: str, width: int) -> TieredTable:
        """The table of this name with rows of `width` words, which is created if it is not there."""
        tiers = (SortedTable(self._directory(tier), self._blobs, width) for tier in (name, f"{name} recent"))
        return TieredTable(*tiers)

    def chunks(self, name: str, compression: str | None = None) -> Chunks:
        """The list of Arrow batches of this name, which is created if it is not there.

        `compression` is an Arrow IPC codec, such as `zstd`.
        """
        return Chunks(self._directory(name), self._blobs, compression)

    def clear(self) -> None:
        """Make this a new store, but for its overrides, its changes, its count of steps and the form of its ids."""
        for name in sorted({*self._roots, *self._directories} - {"overrides", "changes"}):
            self._directory(name).clear()
        self.facts, self.is_new = {name: self.facts[name] for name in ("adds", "by_source")}, True

    def commit(self) -> None:
        """Write the facts, commit every change, and erase the blobs that it replaces. That ends the store's use."""
        roots = self._roots | {name: directory.save().hex() for name, directory in self._directories.items()}
        manifest = {"format": FORMAT, "facts": self.facts, "tables": roots, "blobs": self._blobs.before_commit()}
        text = json.dumps(manifest).encode()
        with open(self.folder / _DRAFT, "wb", opener=_private) as draft:
            draft.write(_checksum(text) + b"\n" + text)
            draft.flush()
            os.fsync(draft.fileno())
        with ExitStack() as stack:
            replaced = stack.enter_context((self.folder / _MANIFEST).open("rb")) if has_manifest(self.folder) else None
            (self.folder / _DRAFT).replace(self.folder / _MANIFEST)
            try:
                _sync_folder(self.folder)
                if self.old:
                    _delete_old_files(self.folder)
                if replaced:
                    fcntl.flock(replaced, fcntl.LOCK_EX)  # waits for its readers, whom no new one can join
                    fcntl.flock(replaced, fcntl.LOCK_UN)
                self._blobs.after_commit()
            except OSError as error:
                cause = f"the change was made, but old cells may not have been erased yet ({error})."
                raise InputError(cause, "The next add, removal or export erases them.", path=self.folder) from None

    def _directory(self, name: str) -> Directory:
        if name not in self._directories:
            self._directories[name] = Directory(self._blobs, bytes.fromhex(self._roots.get(name, "")))
        return self._directories[name]


@contextmanager
def opened(folder: Path, creates: bool = False, scratch: Path | None = None) -> Iterator[Store]:
    """Open and lock the store in `folder`. Without a commit, nothing in it changes.

    If it `creates` one, a folder that is not there is made, and kept only after a commit. With a `scratch` folder, the
    store is only to be read, and may be on a disk that is full or read-only. A store that is in use or damaged, or a
    folder of other files, raises `InputError`.
    """
    if without_passwords(str(folder)) != str(folder):  # or a folder would be named after it
        raise InputError("a store is a folder on this machine.", "Give a path.", path=folder)
    if is_ours := creates and not folder.exists():
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds people's records
    if not folder.is_dir():
        raise _no_store(folder)
    refusal = "another command is using this store. Wait until it has ended."
    with _explaining_os_errors(folder), locked(folder, refusal), ExitStack() as stack:
        manifest = _recover(folder)
        stack.callback(_tidy, folder, is_ours)
        old = None
        if not manifest and (folder / OLD_FILES[0]).exists():
            old = OldStore(folder, stack)
        elif not manifest and (any(folder.iterdir()) or not creates):
            raise _no_store(folder)
        if old and scratch:
            blobs = _nameless_blobs(scratch, stack)
        else:
            handle = _private(folder / FILE_NAME, os.O_RDONLY if scratch else os.O_RDWR | os.O_CREAT)
            stack.callback(os.close, handle)
            blobs = BlobFile(handle, manifest.get("blobs", NO_BLOBS), folder)
        yield Store(folder, scratch or folder, blobs, manifest, old)


@contextmanager
def snapshot(folder: Path) -> Iterator[Store]:
    """The store in `folder` as its last commit left it, only to be read. It stays so while a writer goes on."""
    with _explaining_os_errors(folder), ExitStack() as stack:
        while True:
            file = stack.enter_context((folder / _MANIFEST).open("rb"))
            fcntl.flock(file, fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(file.fileno()), (folder / _MANIFEST).stat()):
                break
            file.close()  # a commit came between, and has not waited for us
        manifest = _parsed(file.read(), folder)
        if not (folder / FILE_NAME).exists():
            raise damaged(folder, f"{FILE_NAME} is missing")
        blobs = BlobFile(stack.enter_context((folder / FILE_NAME).open("rb")).fileno(), manifest["blobs"], folder)
        blobs.check()
        store = Store(folder, Path(tempfile.gettempdir()), blobs, manifest)
        store.is_read_only = True
        yield store


@contextmanager
def old_snapshot(folder: Path, keeping: ExitStack) -> Iterator[Store]:
    """An empty store to `migrate` a store of an earlier format into. It lasts, in a nameless file, as `keeping` does.

    That needs no lock, since a writer leaves the old files as they are until it deletes them.
    """
    with _explaining_os_errors(folder), ExitStack() as stack:
        if not (folder / OLD_FILES[0]).exists():
            raise _no_store(folder)
        scratch = Path(tempfile.gettempdir())
        yield Store(folder, scratch, _nameless_blobs(scratch, keeping), {}, OldStore(folder, stack))


def has_manifest(folder: Path) -> bool:
    """Whether something has been committed in this folder, in today's format."""
    return (folder / _MANIFEST).exists()


def is_store(path: Path) -> bool:
    """Whether this is the folder of a store, of any format."""
    return any((path / name).is_file() for name in (FILE_NAME, OLD_FILES[0]))


@contextmanager
def temporary_store(scratch: Path) -> Iterator[Store]:
    """A new store that is never committed. Its files in `scratch` have no name, so not even a kill leaves them."""
    with _explaining_os_errors(scratch), ExitStack() as stack:
        yield Store(scratch, scratch, _nameless_blobs(scratch, stack), {})


def _nameless_blobs(scratch: Path, stack: ExitStack) -> BlobFile:
    file = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    return BlobFile(file.fileno(), NO_BLOBS, scratch, lasting=False)


def _recover(folder: Path) -> dict[str, Any]:
    """Check that a store's files belong together, and erase what an interrupted transaction left, if that is allowed.

    Returns the manifest, which is empty if nothing has been committed in today's format.
    """
    manifest = _parsed((folder / _MANIFEST).read_bytes(), folder) if has_manifest(folder) else {}
    path = folder / FILE_NAME
    if not path.exists():
        if manifest:
            raise damaged(folder, f"{FILE_NAME} is missing")
        return manifest
    may_write = os.access(path, os.W_OK) and os.access(folder, os.W_OK)
    with path.open("r+b" if may_write else "rb") as file:
        blobs = BlobFile(file.fileno(), manifest.get("blobs", NO_BLOBS), folder)
        if manifest or path.stat().st_size:
            blobs.check()
        if (old_files := [name for name in OLD_FILES if (folder / name).exists()]) and manifest:
            if not blobs.is_in_first_transaction:
                raise damaged(folder, f"it has files of two formats, {old_files[0]} and {FILE_NAME}")
            if may_write:
                _delete_old_files(folder)
        if may_write and (blobs.is_unswept or not manifest):
            (folder / _DRAFT).unlink(missing_ok=True)
            if manifest:
                blobs.sweep()
            else:
                path.unlink()
    return manifest


def _tidy(folder: Path, is_ours: bool) -> None:
    """Erase at once the cells of a transaction that was not committed. If that fails, the next command does it."""
    with suppress(InputError, OSError):
        if not _recover(folder) and is_ours:
            shutil.rmtree(folder)


def _parsed(content: bytes, folder: Path) -> dict[str, Any]:
    checksum, _, text = content.partition(b"\n")
    if not text or checksum != _checksum(text):
        raise damaged(folder, "its manifest has changed")
    manifest: dict[str, Any] = json.loads(text)
    if manifest["format"] > FORMAT:
        raise InputError(f"a later erbench wrote this store, in format {manifest['format']}.", "Upgrade.", path=folder)
    return manifest


def _checksum(text: bytes) -> bytes:
    return b"%08x" % crc32(text)


def _private(path: Path | str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _delete_old_files(folder: Path) -> None:
    for name in OLD_FILES:
        (folder / name).unlink(missing_ok=True)
    _sync_folder(folder)


def _sync_folder(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _no_store(folder: Path) -> InputError:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        return InputError("this is not a store, or it has lost a file.", "Name a store, or a new folder.", path=folder)
    return InputError("there is no store here.", "Make one with `erbench add STORE FILE --rules RULES`.", path=folder)


@contextmanager
def _explaining_os_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "its disk is full. Free some space." if is_full else f"the store cannot be used ({error})."
        raise InputError(cause, "Nothing in it was changed.", path=folder) from None
