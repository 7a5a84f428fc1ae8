"""What the compiled kernels are made of: the decorators, Arrow's buffers, and instructions that Numba lacks."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike, NDArray

from erbench.core.compiling.kernel_caches import Kernel
from erbench.core.compiling.kernel_parts import Instruction, KernelStep
from erbench.errors import InputError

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

_swapping = threading.Lock()


def kernel(function: Function) -> Function:
    """A decorator that runs a function as machine code, without the GIL. Numba compiles it once for each machine.

    It takes NumPy arrays, numbers and tuples of them, by position. It returns nothing, a number or a tuple of numbers.
    """
    return cast(Function, Kernel(function))


def step(function: Function) -> Function:
    """A decorator for a piece of a kernel, which is inlined into its callers and cannot be called from Python.

    It neither makes nor returns an array.
    """
    return cast(Function, KernelStep(function))


def allocate(shape: int | tuple[int, int], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array from Arrow's pool, which reuses freed pages without asking the system for new ones."""
    count = shape[0] * shape[1] if isinstance(shape, tuple) else shape
    return np.frombuffer(pa.allocate_buffer(count * np.dtype(dtype).itemsize), dtype).reshape(shape)


def as_indices(numbers: ArrayLike, count: int, name: str) -> Indices:
    """Anyone's numbers, as a kernel can index `count` items with them. They are copied only if of another type.

    Anything but a flat array of integers from 0 to `count - 1` raises an `InputError` that calls them `name`.

    >>> as_indices([2, 0], 3, "rows")
    array([2, 0], dtype=int32)
    """
    array = np.asarray(numbers)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a flat array of integers with no nulls, not {array.dtype} {array.shape}.")
    if array.size and not 0 <= (least := array.min()) <= (most := array.max()) < count:
        raise InputError(f"{name} must be numbers from 0 to {count - 1}, and one is {least if least < 0 else most}.")
    return array.astype(np.int32, copy=False)


def as_index_pairs(ones: ArrayLike, others: ArrayLike, count: int, name: str) -> tuple[Indices, Indices]:
    """The two ends of some pairs, each checked by `as_indices`. Unequal lengths raise `InputError` too."""
    ones, others = as_indices(ones, count, name), as_indices(others, count, name)
    if len(ones) != len(others):
        raise InputError(f"{name} must be two arrays of one length, not of {len(ones)} and {len(others)}.")
    return ones, others


def text_buffers(texts: pa.LargeStringArray) -> tuple[Offsets, Bytes]:
    """The offsets and UTF-8 bytes behind an array, without a copy."""
    if not isinstance(texts, pa.LargeStringArray | pa.LargeBinaryArray):
        raise InputError(f"The texts must be an Arrow array of large_string, not a {type(texts).__name__}.")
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


def _instruction(definition: Function) -> Function:
    """A decorator for the plain definition of an instruction, in whose place kernels are compiled with LLVM code."""
    return cast(Function, Instruction(definition))


@_instruction
def load_word(data: Bytes, position: int | np.uint64) -> np.uint64:
    """Eight bytes from any position, little-endian. The caller sees to it that all eight exist."""
    word = np.uint64(0)
    for byte in range(8):
        word |= np.uint64(data[np.int64(position) + byte]) << np.uint64(8 * byte)
    return word


@_instruction
def store_word(data: Bytes, position: int, word: np.uint64) -> None:
    """Write eight bytes at any position, little-endian. The caller sees to it that all eight exist."""
    for byte in range(8):
        data[np.int64(position) + byte] = word >> np.uint64(8 * byte)


@_instruction
def copy_into(array: NDArray[Any], position: int, address: int, size: int) -> None:
    """Copy `size` bytes from an address to a flat position of the array. The caller keeps that memory alive."""
    array.reshape(-1)[position:].view(np.uint8).data[:size] = ctypes.string_at(int(address), int(size))


@_instruction
def fold(left: np.uint64, right: np.uint64) -> np.uint64:
    """The two halves of the 128-bit product, combined by exclusive or."""
    high, low = divmod(int(left) * int(right), 2**64)
    return np.uint64(high ^ low)


@_instruction
def count_bits(word: np.uint64) -> int:
    """The population count: how many bits of the word are set."""
    return int(word).bit_count()


@_instruction
def swap_bytes(word: np.uint64) -> np.uint64:
    """The word with its bytes in the opposite order."""
    return np.uint64(int.from_bytes(int(word).to_bytes(8, "little"), "big"))


@_instruction
def compare_and_swap(array: Indices, index: int, expected: int, new: int) -> bool:
    """Atomically set `array[index]` to `new` if it is still `expected`, and return whether it was."""
    with _swapping:
        if is_expected := bool(array[index] == expected):
            array[index] = new
    return is_expected


@_instruction
def prefetch(array: NDArray[Any], index: int) -> None:
    """Ask the processor to load `array[index]` into its caches, ahead of its use. The index may be out of bounds."""
