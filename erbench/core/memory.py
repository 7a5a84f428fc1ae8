"""A budget of memory. What does not fit in it goes to files that have no name, so not even a kill leaves them."""

import mmap
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from erbench.core.kernels import allocate
from erbench.core.machine import THREAD_BYTES, default_budget, threads_within
from erbench.core.threads import core_count, on_cores
from erbench.errors import InputError

_LIBRARY_BYTES = 300_000_000
_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


def bytes_of(amount: str) -> int:
    """The number of bytes in an amount of memory as users write it. Anything else raises `InputError`.

    >>> bytes_of("1.5GB"), bytes_of("2 KiB")
    (1500000000, 2048)
    """
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", amount.lower())
    if not match:
        raise InputError(f"{amount!r} is not an amount of memory.", "Write it as in 4GB.", setting="--memory")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]])


def keeping_to(memory: object) -> AbstractContextManager[None]:
    """Work on no more cores, inside the block, than an amount of memory such as `4GB` has room for.

    What is no such amount sets no limit. It is an algorithm's option, and for the algorithm to refuse.
    """
    with suppress(InputError):
        return on_cores(threads_within(bytes_of(str(memory))))
    return nullcontext()


class MemoryBudget:
    """An account of a run's large arrays, with scratch files for those that do not fit. Threads may share it."""

    def __init__(self, memory: str | None = None, scratch: str | None = None) -> None:
        """`memory` is an amount such as `4GB`, by default half of what there is. `scratch` is the files' folder."""
        self._budget = (bytes_of(memory) if memory else default_budget()) - _LIBRARY_BYTES - THREAD_BYTES * core_count()
        self.scratch, self._lock, self._used, self._written = scratch, threading.RLock(), 0, 0
        self.spilled = 0
        """Bytes that went to disk."""
        if scratch and not Path(scratch).is_dir():
            raise InputError(f"there is no folder {scratch}.", setting="--scratch")

    def has(self, size: int) -> bool:
        """Whether so many more bytes would fit. Nothing is reserved."""
        return self._used + size <= self._budget

    def try_reserve(self, owner: object, size: int, share: float = 1) -> bool:
        """Reserve `size` bytes for as long as `owner` lives, and return whether that was done.

        It is not done if more than a `share` of the budget would then be in use.
        """
        with self._lock:
            if self._used + size > share * max(self._budget, 1):
                return False
            self._used += size
        weakref.finalize(owner, self._release, size)
        return True

    def array(self, shape: int | tuple[int, int], dtype: DTypeLike) -> NDArray[Any]:
        """An uninitialised array. Past the budget it is a mapped file, whose pages the system can take back."""
        size = prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        if not size or self.has(size):
            self.try_reserve(array := allocate(shape, dtype), size, np.inf)
            return array
        with self.writing(size), tempfile.TemporaryFile(dir=self.scratch) as file:
            for start in range(0, size, 1 << 24):  # for a full disk, a mapped page would get a signal and no error
                file.write(bytes(min(size - start, 1 << 24)))
            file.flush()
            return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)

    def put(self, array: NDArray[Any]) -> int:
        """Append an array's bytes to the scratch file, and return their offset for `fill`."""
        with self._lock, self.writing(array.nbytes):
            place, self._written, file = self._written, self._written + array.nbytes, self._file
            file.write(np.ascontiguousarray(array).data)
            file.flush()
        return place

    def fill(self, array: NDArray[Any], place: int) -> None:
        """Read into a contiguous array the bytes that `put` wrote, from offset `place` on."""
        if array.size:
            os.preadv(self._file.fileno(), [array.reshape(-1).view(np.uint8).data], place)

    @contextmanager
    def writing(self, size: int) -> Iterator[None]:
        """Count so many bytes as spilled by a block that writes them to `scratch`, and explain its errors."""
        try:
            yield
        except OSError as error:
            cause, folder = f"cannot write scratch files ({error.strerror}).", self.scratch or tempfile.gettempdir()
            raise InputError(cause, "Choose another --scratch.", path=folder) from None
        with self._lock:
            self.spilled += size

    @cached_property
    def _file(self) -> IO[bytes]:
        return nameless_file(self, self.scratch)

    def _release(self, size: int) -> None:
        with self._lock:
            self._used -= size


def nameless_file(owner: object, folder: Path | str | None) -> IO[bytes]:
    """A temporary file in `folder` that lasts as long as its `owner`."""
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    weakref.finalize(owner, _close, file)
    return file


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()
