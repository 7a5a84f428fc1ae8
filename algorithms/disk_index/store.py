"""The LMDB file of a store, and the three kinds of table in it. All that happens to it is one transaction."""

import errno
import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import Digests
from erbench.entities.lookup import Lookup
from erbench.errors import InputError
from erbench.tables.outputs import locked

FORMAT = 2
Words = NDArray[np.uint64]

_LARGEST = 1 << 42
"""Address space, of which only the pages in use take memory or disk."""
_LEAST_FREE = 1 << 20
_FILES = {"data.mdb", "lock.mdb"}


class Store:
    """An open store: named LMDB tables and a dictionary of `facts`, in one write transaction. `opened` makes one."""

    def __init__(self, folder: Path, environment: lmdb.Environment, transaction: lmdb.Transaction) -> None:
        self.folder, self._environment, self._transaction = folder, environment, transaction
        stored = transaction.get(b"erbench")
        self.is_new = stored is None
        self.facts: dict[str, Any] = json.loads(bytes(stored)) if stored else {"format": FORMAT}
        """All that is not a table. It is written with the commit."""
        if self.is_new and transaction.cursor().first():
            raise InputError(f"{folder}: this is another program's LMDB database. Name a store, or a new folder.")
        if self.facts["format"] > FORMAT:
            raise InputError(f"{folder}: a later erbench wrote this store, in format {self.facts['format']}. Upgrade.")

    def commit(self) -> None:
        """Write the facts and commit every change. No table can be used afterwards."""
        self._transaction.put(b"erbench", json.dumps(self.facts).encode())
        self._transaction.commit()

    def texts(self, name: str) -> "Texts":
        """The table of this name from digests to texts, which is created if it is not there."""
        return Texts(self._cursor(name))

    def chunks(self, name: str) -> "Chunks":
        """The list of Arrow batches of this name, which is created if it is not there."""
        return Chunks(self._cursor(name))

    def postings(self, name: str, emptied: bool = False) -> "Postings":
        """The inverted index of this name, which is created if it is not there. `emptied` drops its entries first."""
        return Postings(self._cursor(name, repeats=True, emptied=emptied))

    def drop(self, name: str, repeats: bool = False) -> None:
        """Empty a table, which with `repeats` is an inverted index."""
        self._cursor(name, repeats, emptied=True)

    def _cursor(self, name: str, repeats: bool = False, emptied: bool = False) -> lmdb.Cursor:
        table = self._environment.open_db(name.encode(), self._transaction, dupsort=repeats, dupfixed=repeats)
        if emptied:
            self._transaction.drop(table, delete=False)
        return self._transaction.cursor(table)


@contextmanager
def opened(folder: Path, lasting: bool = True) -> Iterator[Store]:
    """Open and lock the store in `folder`. Without a commit, nothing in it changes.

    A folder that is not there is made, and kept only after a commit. Unless the store is `lasting`, writes are not
    synced to disk. A store that is in use or damaged, or a folder of other files, raises `InputError`.
    """
    if folder.is_file() or (any(folder.glob("*")) and not any((folder / name).exists() for name in _FILES)):
        raise InputError(f"{folder}: this is not a store. Name one, or a new folder.")
    is_ours = not folder.exists()
    folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds people's records
    with locked(folder, "another command is using this store. Wait until it has ended."), ExitStack() as stack:
        removal = stack.enter_context(ExitStack())
        if is_ours:
            removal.callback(shutil.rmtree, folder, ignore_errors=True)
        try:
            settings: dict[str, Any] = {"max_dbs": 4096, "mode": 0o700, "sync": lasting, "readahead": False}
            environment = stack.enter_context(lmdb.open(str(folder), _LARGEST, **settings))
            _refuse_if_cut_short(folder, environment)
            transaction = environment.begin(write=True)
            try:
                yield Store(folder, environment, transaction)
            finally:
                transaction.abort()
                if environment.info()["last_txnid"]:
                    removal.pop_all()
        except (lmdb.Error, OSError) as error:
            # LMDB reports a write that the disk took only in part as an error of input and output.
            has_no_space = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            if has_no_space or isinstance(error, lmdb.DiskError) or shutil.disk_usage(folder).free < _LEAST_FREE:
                raise InputError(f"{folder}: its disk is full. Free some space. Nothing in it was changed.") from None
            raise InputError(f"{folder}: the store cannot be used ({error}). Nothing in it was changed.") from None


def _refuse_if_cut_short(folder: Path, environment: lmdb.Environment) -> None:
    """Refuse a truncated file, as from an unfinished copy. Reading past a mapped file's end would kill the process."""
    pages = environment.info()["last_pgno"] + 1
    if (folder / "data.mdb").stat().st_size < pages * environment.stat()["psize"]:
        raise InputError(f"{folder}: data.mdb has lost its end. Restore it from a copy.")


class Texts:
    """A table from digests to texts. Keys are visited in sorted order, so that neighbours share B-tree pages."""

    def __init__(self, cursor: lmdb.Cursor) -> None:
        self._cursor = cursor

    def get(self, digests: Digests) -> pa.LargeStringArray:
        """The text of each digest, in the order given, and null for a digest that is not there."""
        found = self._cursor.getmulti(_as_bytes(digests[_order(digests[:, 0])]))
        keys, texts = zip(*found, strict=True) if found else ((), ())
        positions = Lookup(np.frombuffer(b"".join(keys), np.uint64).reshape(-1, 2).copy()).positions(digests)
        return pa.array(texts, pa.large_binary()).cast(pa.large_string()).take(pa.array(positions, mask=positions < 0))

    def put(self, digests: Digests, texts: pa.LargeStringArray) -> None:
        """Store a text under each digest, in place of any that is there."""
        order = _order(digests[:, 0])
        values = texts.take(order).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        self._cursor.putmulti(zip(_as_bytes(digests[order]), values, strict=True))


class Postings:
    """An inverted index: a table from a 64-bit key to a set of 64-bit entries."""

    def __init__(self, cursor: lmdb.Cursor) -> None:
        self._cursor = cursor

    def get(self, keys: Words) -> tuple[Words, Words]:
        """All postings of these keys, as an array of keys and one of entries. A repeated key counts once."""
        keys = np.unique(keys.byteswap()).byteswap()
        found = self._cursor.getmulti(_as_bytes(keys), dupdata=True, dupfixed_bytes=8, keyfixed=True)
        both = np.frombuffer(found or b"", np.uint64).reshape(-1, 2)
        return both[:, 0], both[:, 1]

    def put(self, keys: Words, entries: Words) -> None:
        """Add each entry to the set of the key at the same position."""
        order = _order(keys)
        self._cursor.putmulti(zip(_as_bytes(keys[order]), _as_bytes(entries[order]), strict=True))


class Chunks:
    """A numbered list of Arrow batches, each an IPC stream."""

    def __init__(self, cursor: lmdb.Cursor) -> None:
        self._cursor = cursor

    def __len__(self) -> int:
        return int.from_bytes(self._cursor.key()) + 1 if self._cursor.last() else 0

    def __getitem__(self, number: int) -> pa.RecordBatch:
        return pa.ipc.open_stream(self._cursor.get(number.to_bytes(8))).read_next_batch()

    def since(self, first: int = 0) -> Iterator[pa.RecordBatch]:
        """Iterate over the batches, from number `first` to the end."""
        return map(self.__getitem__, range(first, len(self)))

    def append(self, rows: pa.RecordBatch, compression: str | None = None) -> None:
        """Store a batch under the next number. `compression` is an Arrow IPC codec, such as `zstd`."""
        self.put(len(self), rows, compression)

    def put(self, number: int, rows: pa.RecordBatch, compression: str | None = None) -> None:
        """Store a batch in the place of an earlier one, or under the next number."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, rows.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write_batch(rows)
        self._cursor.put(number.to_bytes(8), stream.getvalue().to_pybytes(), append=number == len(self))


def _order(words: Words) -> NDArray[np.intp]:
    return np.argsort(words.byteswap())


def _as_bytes(words: Words) -> list[bytes]:
    """One for each row."""
    width = 8 if words.ndim == 1 else 16
    return list(np.ascontiguousarray(words).view(f"V{width}").ravel().tolist())
