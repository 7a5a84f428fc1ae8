"""What the compiled kernels are made of: the decorators, Arrow's buffers, and instructions that Numba lacks."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast
from zipimport import zipimporter

import numba
import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from erbench.core.kernel_caches import DiskCache, ShippedCache

Function = TypeVar("Function", bound=Callable[..., Any])

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Offsets = NDArray[np.int64]
Counts = NDArray[np.int64]
Characters = NDArray[np.uint32]
Scores = NDArray[np.float64]
Similarities = NDArray[np.float32]
Indices = NDArray[np.int32]
"""Numbers of records, rows or values. Half the size of NumPy's own, which limits an input to 2^31 - 1 records."""

KERNELS: list[Any] = []
"""All kernels of the modules that have been imported."""


def kernel(function: Function) -> Function:
    """A decorator that compiles a function with Numba on first use, caches it on disk, and runs it without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    if isinstance(loader := function.__globals__.get("__loader__"), zipimporter):
        compiled._cache = ShippedCache(function, loader)
    else:
        with suppress(RuntimeError):  # there may be no folder that it can write to
            compiled._cache = DiskCache(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A decorator for a piece of a kernel, which is inlined into its callers and cannot be called from Python.

    Numba's cache only watches the caller's file: after editing a step, delete the `__pycache__` folders.
    """
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, error_model="numpy")(function))


def allocate(shape: int | tuple[int, int], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array from Arrow's pool, which reuses freed pages without asking the system for new ones."""
    count = shape if isinstance(shape, int) else shape[0] * shape[1]
    return np.frombuffer(pa.allocate_buffer(count * np.dtype(dtype).itemsize), dtype).reshape(shape)


def text_buffers(texts: pa.LargeStringArray) -> tuple[Offsets, Bytes]:
    """The offsets and UTF-8 bytes behind an array, without a copy."""
    _, offsets, data = texts.buffers()
    bounds = read_only(offsets or bytes(8), np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return bounds, read_only(data, np.uint8)


def as_texts(offsets: Offsets, data: Bytes) -> pa.LargeStringArray:
    """An Arrow string array over these offsets and UTF-8 bytes, without a copy or a check of the bytes."""
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def read_only(buffer: pa.Buffer | bytes | None, dtype: DTypeLike) -> NDArray[Any]:
    """A read-only NumPy view of a buffer, which is empty for None.

    Arrow's buffers may or may not be writable, and Numba would compile a kernel once for each kind.
    """
    array = np.frombuffer(buffer or b"", dtype)
    array.flags.writeable = False
    return array


def list_buffers(lists: pa.LargeListArray, dtype: DTypeLike = np.uint32) -> tuple[Offsets, NDArray[Any]]:
    """The offsets and items behind an array of lists, without a copy."""
    items = lists.values
    offsets = read_only(lists.buffers()[1] or bytes(8), np.int64)[lists.offset : lists.offset + len(lists) + 1]
    return offsets, read_only(items.buffers()[1], dtype)[items.offset :]


def as_lists(offsets: Offsets, items: NDArray[Any]) -> pa.LargeListArray:
    """An array of lists made of these offsets and items: the inverse of `list_buffers`."""
    return pa.LargeListArray.from_arrays(offsets, items)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of `array[index]`, which are an instruction's first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _load_word(_: Any, data: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, index), emit


def _store_word(_: Any, data: Any, index: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.void(data, index, types.uint64), emit


def _copy_into(_: Any, array: Any, index: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        target = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        cgutils.raw_memcpy(builder, target, builder.inttoptr(arguments[2], pointer), arguments[3], 1)

    return types.void(array, index, types.int64, types.int64), emit


def _fold(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(builder.zext(arguments[0], wide), builder.zext(arguments[1], wide))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return types.uint64(types.uint64, types.uint64), emit


def _count_bits(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


def _compare_and_swap(_: Any, array: Any, index: Any, expected: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, arguments[2], arguments[3], "monotonic"), 1)

    return types.boolean(array, index, array.dtype, array.dtype), emit


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        address = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        for_reading, keep_in_all_caches, is_data = flag(0), flag(3), flag(1)
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(instruction, [address, for_reading, keep_in_all_caches, is_data])

    return types.void(array, index), emit


load_word: Callable[[Bytes, int], np.uint64] = intrinsic(_load_word)
"""Eight bytes from any position, little-endian. The caller sees to it that all eight exist."""
store_word: Callable[[Bytes, int, np.uint64], None] = intrinsic(_store_word)
"""Write eight bytes at any position, little-endian. The caller sees to it that all eight exist."""
copy_into: Callable[[NDArray[Any], int, int, int], None] = intrinsic(_copy_into)
"""Copy to the array's flat position from an address, a number of bytes. The caller keeps that memory alive."""
fold: Callable[[np.uint64, np.uint64], np.uint64] = intrinsic(_fold)
"""The two halves of the 128-bit product, combined by exclusive or."""
count_bits: Callable[[np.uint64], int] = intrinsic(_count_bits)
"""The population count: how many bits of the word are set."""
compare_and_swap: Callable[[Indices, int, int, int], bool] = intrinsic(_compare_and_swap)
"""Atomic compare-and-swap: set `array[index]` to the last argument if it still holds the one before."""
prefetch: Callable[[NDArray[Any], int], None] = intrinsic(_prefetch)
"""Ask the processor to load `array[index]` into its caches, ahead of its use."""
