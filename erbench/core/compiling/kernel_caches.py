"""Kernels, and where their machine code is kept: on disk, or in the zip of code that a cluster's workers import.

Importing Numba takes longer than most runs do. So where the loader is used, only a kernel that is found in neither
place imports it.
"""

import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from pkgutil import get_data
from typing import Any
from zipimport import zipimporter

import numpy as np

from erbench.core.compiling.kernel_parts import KernelStep, repr_digest
from erbench.core.compiling.machine_code import ArgumentType, MachineCode, argument_type, host, uses_loader
from erbench.core.process import cache_folder, command_name

KERNELS: list["Kernel"] = []
"""All kernels of the modules that have been imported."""

SECOND_CACHE = "ERBENCH_SECOND_CACHE"
"""An environment variable that names a further folder for machine code. The harness sees there who compiled any."""

_CHECKSUM_BYTES = 32
_loading = threading.Lock()


class Kernel(KernelStep):
    """A step that Python can call. It has machine code for each combination of argument types that it has met."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.compilations = 0
        """How often this process had to compile it."""
        self._loaded: dict[ArgumentType, Callable[..., Any]] = {}
        KERNELS.append(self)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled_for(argument_type(arguments))(*arguments)

    def compiled_for(self, types: ArgumentType) -> Callable[..., Any]:
        """The function for a tuple of arguments of these types, which is loaded or compiled at the first call."""
        if types not in self._loaded:
            with _loading:
                if types not in self._loaded:
                    self._loaded[types] = self._by_loader(types) if uses_loader() else self._by_stock_numba(types)
        return self._loaded[types]

    @cached_property
    def folder(self) -> str:
        """Where its machine code is, below the cache's folder or the zip's root."""
        return f"kernels/{self.function.__name__.strip('_')}-{repr_digest(self.digest, _toolchain())}"

    def _by_loader(self, types: ArgumentType) -> Callable[..., Any]:
        name = f"{self.folder}/{repr_digest(types, host(), _libraries())}"
        if (code := self._read(name)) is None:
            _announce_compiling()
            from erbench.core.compiling.kernel_compiler import compile_kernel

            self._keep(name, code := tuple(compile_kernel(self, types)))
        return MachineCode(*code).load(types)

    def _by_stock_numba(self, types: ArgumentType) -> Callable[..., Any]:
        import numba

        from erbench.core.compiling.interpreting import interpreted
        from erbench.core.compiling.kernel_compiler import stock_dispatcher

        if numba.config.DISABLE_JIT:
            return interpreted(self)
        name = f"{self.folder}/{repr_digest(types, numba.__version__, numba.config.BOUNDSCHECK, _libraries())}.stock"
        if not (kept := self._read(name) or {}):
            _announce_compiling()
        dispatcher, files = stock_dispatcher(self, types, kept)
        if files != kept:
            self._keep(name, files)
        return dispatcher

    def _read(self, name: str) -> Any:
        """What `_keep` wrote under this name, or None if it is absent or damaged."""
        loader = getattr(self.function.__globals__.get("__spec__"), "loader", None)
        readers = [(folder / name).read_bytes for folder in _caches()]
        if isinstance(loader, zipimporter):
            readers.insert(0, lambda: loader.get_data(name))
        for read in readers:
            with suppress(OSError):
                file = read()
                checksum, content = file[:_CHECKSUM_BYTES], file[_CHECKSUM_BYTES:]
                if checksum == _checksum(name, content):
                    return pickle.loads(content)
        return None

    def _keep(self, name: str, compiled: object) -> None:
        self.compilations += 1
        content = pickle.dumps(compiled)
        for path in (folder / name for folder in _caches()):
            with suppress(OSError):  # there may be no folder that it can write to
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_suffix(f".{os.getpid()}")
                draft.write_bytes(_checksum(name, content) + content)
                draft.replace(path)


def cached_machine_code() -> dict[str, bytes]:
    """The files to put in the zip: all that the disk has for the loader, of the kernels that have been imported.

    A worker with another processor, Numba or Python finds none that fits, and compiles its own.
    """
    paths = (path for kernel in KERNELS for path in sorted((cache_folder() / kernel.folder).glob("*")))
    return {path.relative_to(cache_folder()).as_posix(): path.read_bytes() for path in paths if not path.suffix}


@cache
def _announce_compiling() -> None:
    if command := command_name():
        from erbench.core.compiling.first_use import compile_ahead

        compile_ahead(command)


def _caches() -> list[Path]:
    second = os.environ.get(SECOND_CACHE)
    return [cache_folder(), Path(second)] if second else [cache_folder()]


def _checksum(name: str, content: bytes) -> bytes:
    """It takes in the name, so that the whole code of another kernel does not pass either."""
    return hashlib.sha256(name.encode() + content).digest()


@cache
def _toolchain() -> str:
    """A digest of the source that turns a kernel into machine code and calls it."""
    names = "instructions", "kernel_compiler", "kernel_parts", "machine_code"
    sources = [get_data(__name__, f"{name}.py") or b"" for name in names]
    return repr_digest(sys.implementation.cache_tag, hashlib.sha256(b"".join(sources)).digest())


@cache
def _libraries() -> tuple[object, ...]:
    """NumPy's version and Numba's settings, by which Numba chooses what code to make."""
    return np.__version__, sorted(setting for setting in os.environ.items() if setting[0].startswith("NUMBA_"))
