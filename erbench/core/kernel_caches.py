"""Where compiled kernels are kept: on disk, or in the zip of code that a cluster's workers import."""

import pickle
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipimport import zipimporter

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys


class DiskCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache of one kernel, which loads it without first importing the whole compiler.

    That import takes longer than many tasks do. Machine code needs only Numba's runtime, unless it hashes strings.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled kernel for these types of arguments, or None."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def cached_machine_code(kernels: Iterable[Any]) -> dict[str, bytes]:
    """The files to put in the zip: for each kernel, what Numba's cache on disk has that fits its present source."""
    files = {}
    for kernel in kernels:
        if isinstance(kernel._cache, DiskCache):
            folder, index = Path(kernel._cache.cache_path), kernel._cache._cache_file._load_index()
            versions = {
                key[:2]: (folder / name).read_bytes() for key, name in index.items() if (folder / name).exists()
            }
            files[_file_of(kernel.py_func)] = pickle.dumps(versions)
    return files


class ShippedCache(NullCache):  # type: ignore[misc]
    """A read-only Numba cache of one kernel, in the zip that its module was imported from.

    Machine code is found by the arguments' types, the processor with its features, and the versions of Numba and
    Python. So a worker that differs from the driver in any of them finds none, and compiles its own.
    """

    def __init__(self, function: Any, archive: zipimporter) -> None:
        self._file, self._archive = _file_of(function), archive

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled kernel for these types of arguments, or None."""
        try:
            versions = pickle.loads(self._archive.get_data(self._file))
        except OSError:
            return None
        rtsys.initialize(target_context)
        code = versions.get((sig, target_context.codegen().magic_tuple()))
        return code and CompileResult._rebuild(target_context, *pickle.loads(code))


def _file_of(function: Any) -> str:
    return f"kernels/{sys.implementation.cache_tag}-{numba.__version__}/{function.__module__}.{function.__qualname__}"
