"""Putting an output behind a URI, so that an interrupted write neither passes for a result nor blocks a rerun.

An object store such as S3 renames a folder by copying one file after another. So a folder's parts are moved in singly,
on every file system, and until the last has come the folder holds marks on which its readers fail.
"""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from erbench.core.permissions import widest_mode
from erbench.errors import InputError
from erbench.runtimes.pieces import path_of
from erbench.tables.folders import UNFINISHED

if TYPE_CHECKING:
    from erbench.runtimes.hadoop.filesystem import HadoopFiles
    from erbench.runtimes.spark.filesystem import SparkFiles

_MARK = b'\x80"This output of erbench is unfinished. Run the command again.\n'
"""Neither Parquet, nor gzip, nor UTF-8, nor CSV."""
_SUCCESS = "_SUCCESS"
_MOVES_AT_ONCE = 8


def leftovers(files: "HadoopFiles | SparkFiles", out: str) -> list[str] | None:
    """The files that an interrupted write left in the folder `out`, or None if there is nothing of that name.

    Anything else at `out` raises `InputError`, since nothing of the user's may be replaced.
    """
    if not files.exists(out):
        return None
    names = {address: path_of(address).name for address, _ in files.listing(out)}
    are_parts = all(
        path_of(address).parent == path_of(out) and name.startswith(("part-", _SUCCESS))
        for address, name in names.items()
    )
    if names and not (are_parts and any(name.startswith(UNFINISHED) for name in names.values())):
        raise InputError(f"{out}: this exists, and nothing behind a URI is replaced. Choose another name.")
    return list(names)


def upload(files: "HadoopFiles", path: Path, out: str) -> None:
    """Copy a local file to `out`, in place of what an interrupted write may have left there."""
    if leftovers(files, out) is not None:
        files.remove(out)
    files.create(out, path, is_private=widest_mode() != 0o777)


@contextmanager
def publishing(files: "SparkFiles", out: str) -> Iterator[str]:
    """Yield the URI of a hidden folder for parts. If the block ends well, they are moved to the folder `out`."""
    out, token = out.rstrip("/"), secrets.token_hex(6)
    parent = out.rpartition("/")[0]
    draft = f"{parent}/_erbench-{token}"
    try:
        files.make_folder(f"{parent}/")
        files.make_private_folder(draft)
        yield f"{draft}/parts"
        _move_in(files, [address for address, _ in files.listing(f"{draft}/parts")], out, token)
    finally:
        files.remove(draft)


def _move_in(files: "SparkFiles", written: list[str], out: str, token: str) -> None:
    moves = {address: f"{out}/{path_of(address).name}" for address in written if path_of(address).name != _SUCCESS}
    # The first matches any glob that the parts do. Spark's CSV reader takes any text, and fails only on the second.
    mark = f"{out}/{UNFINISHED}{token}{PurePosixPath(min(moves)).suffix}"
    marks, old = [mark, f"{mark}.gz"], leftovers(files, out) or []
    (files.make_folder if widest_mode() == 0o777 else files.make_private_folder)(out)
    try:
        _each(lambda uri: files.write(uri, _MARK), marks)
        _each(files.remove, old)
        _each(lambda address: files.rename(address, moves[address]), list(moves))
        found = {path_of(address) for address, _ in files.listing(out)}
        if found != set(map(path_of, [*moves.values(), *marks])):
            raise InputError(f"{out}: something else wrote here at the same time. Choose another name.")
    except BaseException:
        _each(files.remove, [*moves.values(), *old])
        _each(files.remove, marks)
        raise
    _each(lambda uri: files.write(uri, b""), [f"{out}/{_SUCCESS}"])
    _each(files.remove, marks)


def _each(act: Callable[[str], None], uris: list[str]) -> None:
    """Even if interrupted, this waits for the calls under way: the JVM would finish a copy after the cleaning up."""
    with ThreadPoolExecutor(_MOVES_AT_ONCE) as pool:
        list(pool.map(act, uris))
