"""The loader: linking and calling what Numba has compiled, without importing Numba.

LLVM links the object file into the process, and ctypes calls it by Numba's own convention (`numba.core.callconv`):
a pointer for the result, one for an exception, and then the arguments with their tuples and arrays taken apart.
"""

import ctypes
import os
import pickle
import platform
import re
import struct
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

ArgumentType = Any
"""An `ArrayType`, a `TupleType`, or the class of a number."""

TESTED = {("linux", "x86_64", "0.68", "0.50")}
"""Each system, processor, Numba and llvmlite on which the tests have passed with the loader."""

_numbers = count()


class ArrayType(NamedTuple):
    """What machine code assumes of an array. Its `layout` is C or F, in NumPy's sense, or A for any strides."""

    dtype: np.dtype[Any]
    ndim: int
    layout: str
    writeable: bool


class TupleType(NamedTuple):
    """The class of a tuple, its fields if it is a named one, and the types of its items."""

    kind: type
    fields: tuple[str, ...]
    items: tuple[ArgumentType, ...]


def argument_type(value: Any) -> ArgumentType:
    """The type of a value, as far as machine code depends on it.

    >>> argument_type(np.zeros(9, np.int32)[::2])
    ArrayType(dtype=dtype('int32'), ndim=1, layout='A', writeable=True)
    """
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return ArrayType(value.dtype, value.ndim, layout, flags.writeable)
    if isinstance(value, tuple):
        return TupleType(type(value), getattr(value, "_fields", ()), tuple(map(argument_type, value)))
    return type(value)


class MachineCode(NamedTuple):
    """One kernel, compiled for one combination of argument types on one kind of processor."""

    object_file: bytes
    symbol: str
    result_format: str
    """The numbers that it returns, as `struct` names them."""

    def load(self, types: ArgumentType) -> Callable[..., Any]:
        """Link the code into this process, and return a function that calls it with arguments of these types."""
        # Each gets a library of its own, since Numba's names are unique only within the process that made them.
        library = _llvm().JITLibraryBuilder().add_object_img(self.object_file).export_symbol(self.symbol)
        linked = library.add_jit_library("numba").add_current_process().link(_linker(), f"kernel {next(_numbers)}")
        linked.detach()  # the code is never freed, since a thread may still be in it at exit
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *_c_types(types))
        function, results = prototype(linked[self.symbol]), struct.Struct(self.result_format)
        result_type = ctypes.c_int64 * (len(self.result_format) + 1)

        def call(*arguments: Any) -> Any:
            result, raised = result_type(), ctypes.POINTER(_Raised)()
            if function(result, ctypes.byref(raised), *_flattened(arguments, [])) > 0:
                kind, details, _ = pickle.loads(ctypes.string_at(raised.contents.pickled, raised.contents.size))
                raise kind(*details)
            numbers = results.unpack_from(result)
            return numbers if len(numbers) > 1 else numbers[0] if numbers else None

        return call


class _Raised(ctypes.Structure):
    _fields_ = (("pickled", ctypes.c_void_p), ("size", ctypes.c_int32))


@cache
def uses_loader() -> bool:
    """Whether kernels run by this loader. Stock Numba runs them wherever it has not been tested, and on request."""
    if os.environ.keys() & {"NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT"} or Path(".numba_config.yaml").exists():
        return False
    series = (".".join(version.split(".")[:2]) for version in _versions())
    return (sys.platform, platform.machine(), *series) in TESTED and sys.maxsize > 2**32


@cache
def host() -> tuple[object, ...]:
    """The system and processor that machine code is made for, and the versions of Numba and llvmlite."""
    llvm = _llvm()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), _versions()


@cache
def _versions() -> tuple[str, str]:
    """Of Numba and llvmlite. One that cannot be told is empty. `importlib.metadata` would slow a small task."""
    import llvmlite

    file = _numba_folder() / "_version.py"
    version = re.search(r'"version": "(.*)"', file.read_text() if file.exists() else "")
    return version[1] if version else "", llvmlite.__version__


def _c_types(kind: Any) -> Iterator[type]:
    if isinstance(kind, ArrayType):
        yield from [ctypes.c_ssize_t] * (5 + 2 * kind.ndim)
    elif isinstance(kind, TupleType):
        yield from (c_type for item in kind.items for c_type in _c_types(item))
    else:
        yield np.ctypeslib.as_ctypes_type(np.dtype(kind))


def _flattened(values: tuple[Any, ...], words: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, np.ndarray):
            # The first two would be the array's owners. Python keeps it alive, so the kernel counts no references.
            words += 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        elif isinstance(value, tuple):
            _flattened(value, words)
        else:
            words.append(value)
    return words


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@cache
def _linker() -> Any:
    """LLVM's JIT linker, with a library of the C functions that Numba's code calls, such as to allocate an array."""
    linker, library = _llvm().create_lljit_compiler(), _llvm().JITLibraryBuilder()
    runtime = _numba_extension("core.runtime._nrt_python")
    runtime.memsys_use_cpython_allocator()  # as Numba does when it is imported, which may be in mid-run
    for name, address in runtime.c_helpers.items():
        library.import_symbol(name if name.startswith("_") else f"NRT_{name}", address)
    for name, address in _numba_extension("_helperlib").c_helpers.items():
        library.import_symbol(f"numba_{name}", address)
    library.link(linker, "numba").detach()
    return linker


def _numba_extension(name: str) -> ModuleType:
    """One of Numba's modules in C, loaded without the packages above it."""
    spec = PathFinder.find_spec(f"numba.{name}", [str(_numba_folder().joinpath(*name.split(".")[:-1]))])
    assert spec
    return sys.modules.get(spec.name) or module_from_spec(spec)


def _numba_folder() -> Path:
    spec = find_spec("numba")
    if not (spec and spec.origin):
        raise ModuleNotFoundError("No module named 'numba'", name="numba")
    return Path(spec.origin).parent
