"""What a command writes is no more readable than the data that it read.

A command runs inside `inheriting_permissions`. Opening an input notes it there, and writing an output asks there. So
nothing between the two has to pass permissions along, and a new output cannot forget them.
"""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_Guard = tuple[int, int, Path | None]
"""The mode and the group of an input. Or of a folder above one, with its path, where to enter counts as to read."""
_inputs: ContextVar[set[_Guard] | None] = ContextVar("inputs", default=None)


@contextmanager
def inheriting_permissions() -> Iterator[None]:
    """Limit the outputs of a block, or of a function that it decorates, by its inputs.

    A block inside another shares that one's inputs. Other threads are outside it.
    """
    outer = _inputs.get()
    token = _inputs.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _inputs.reset(token)


def note_inputs(paths: Iterable[Path]) -> None:
    """Note files and folders of the user's data that are being read. Outside a command, this does nothing."""
    if (inputs := _inputs.get()) is not None:
        paths = [path.resolve() for path in paths]
        inputs.update((status.st_mode, status.st_gid, None) for status in map(Path.stat, paths))
        above = {
            folder: folder.stat() for parent in {path.parent for path in paths} for folder in (parent, *parent.parents)
        }
        inputs.update(((status.st_mode & 0o111) << 2, status.st_gid, folder) for folder, status in above.items())


def note_private_input() -> None:
    """Note an input that is closed to somebody, on a file system whose groups are not this machine's."""
    if (inputs := _inputs.get()) is not None:
        inputs.add((0, -1, None))


def widest_mode(folder: Path | None = None, group: int | None = None) -> int:
    """Return the permission bits that a new file or folder in `folder`, or an old one of this `group`, may have.

    The group, or everyone else, gets none unless it may read every input. A group that is not the input's, or that is
    not known because there is no `folder`, counts as everyone else. A closed folder above an input
    counts unless the output is in it too.
    """
    mode, group = 0o777, _group_of_new_files(folder) if folder and group is None else group
    shared = (folder.resolve(), *folder.resolve().parents) if folder else ()
    for input_mode, input_group, above in _inputs.get() or ():
        if above in shared:
            continue
        if not input_mode & stat.S_IROTH:
            mode &= 0o770 if input_mode & stat.S_IRGRP and input_group == group else 0o700
        elif not input_mode & stat.S_IRGRP:
            mode &= 0o700
    return mode


def _group_of_new_files(folder: Path) -> int:
    status = folder.stat()
    return status.st_gid if status.st_mode & stat.S_ISGID or sys.platform != "linux" else os.getegid()
