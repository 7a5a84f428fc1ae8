"""Kernels, and where their machine code is kept: on disk, or in the zip of code that a cluster's workers import.

Importing Numba takes longer than most runs do. So only a kernel that is found in neither place imports it.
"""

import os
import pickle
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import resources
from typing import Any
from zipimport import zipimporter

from erbench.core.compiling.kernel_parts import KernelStep, repr_digest
from erbench.core.compiling.machine_code import ArgumentType, MachineCode, argument_type, host
from erbench.core.process import cache_folder

KERNELS: list["Kernel"] = []
"""All kernels of the modules that have been imported."""

_loading = threading.Lock()


class Kernel(KernelStep):
    """A step that Python can call. It has machine code for each combination of argument types that it has met."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.compilations = 0
        """How often this process had to compile it."""
        self._loaded: dict[ArgumentType, Callable[[tuple[Any, ...]], Any]] = {}
        KERNELS.append(self)

    def __call__(self, *arguments: Any) -> Any:
        types = argument_type(arguments)
        if types not in self._loaded:
            with _loading:
                if types not in self._loaded:
                    self._loaded[types] = self._machine_code(types).load(types)
        return self._loaded[types](arguments)

    @cached_property
    def folder(self) -> str:
        """Where its machine code is, below the cache's folder or the zip's root."""
        return f"kernels/{self.function.__name__.strip('_')}-{repr_digest(self.digest, _toolchain())}"

    def _machine_code(self, types: ArgumentType) -> MachineCode:
        name = f"{self.folder}/{repr_digest(types, host())}"
        loader = self.function.__globals__.get("__loader__")
        for read in (loader.get_data, _read_from_disk) if isinstance(loader, zipimporter) else (_read_from_disk,):
            with suppress(OSError, zlib.error):  # its checksum finds a file that a crash has cut short
                return MachineCode(*pickle.loads(zlib.decompress(read(name))))

        from erbench.core.compiling.kernel_compiler import compile_kernel

        code, self.compilations = compile_kernel(self, types), self.compilations + 1
        with suppress(OSError):  # there may be no folder that it can write to
            path = cache_folder() / name
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(zlib.compress(pickle.dumps(tuple(code))))
            draft.replace(path)
        return code


def cached_machine_code() -> dict[str, bytes]:
    """The files to put in the zip: all that the disk has of the kernels whose modules have been imported.

    A worker with another processor, Numba or Python finds none that fits, and compiles its own.
    """
    paths = (path for kernel in KERNELS for path in sorted((cache_folder() / kernel.folder).glob("*")))
    return {path.relative_to(cache_folder()).as_posix(): path.read_bytes() for path in paths if not path.suffix}


def _read_from_disk(name: str) -> bytes:
    return (cache_folder() / name).read_bytes()


@cache
def _toolchain() -> str:
    """A digest of what turns a kernel into machine code and calls it. `host` has Numba's version."""
    files = (
        resources.files(__package__) / f"{name}.py" for name in ("instructions", "kernel_compiler", "machine_code")
    )
    return repr_digest(sys.implementation.cache_tag, [file.read_bytes() for file in files])
