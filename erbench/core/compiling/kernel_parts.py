"""What a kernel calls, and a digest that changes whenever any of that does."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from types import CodeType
from typing import Any, NamedTuple

import numpy as np


class Instruction(NamedTuple):
    """Stands in a kernel's source for the function of this name in `instructions`."""

    name: str


class KernelStep:
    """A Python function that is compiled as a part of the kernels that call it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @cached_property
    def used_globals(self) -> dict[str, Any]:
        """The steps, instructions, constants and modules that the function names."""
        names = (name for code in _with_nested(self.function.__code__) for name in code.co_names)
        return {name: self.function.__globals__[name] for name in names if name in self.function.__globals__}

    @cached_property
    def digest(self) -> str:
        """Changes with the function's code, and with that of any step or constant that it uses."""
        codes = [
            (code.co_code, code.co_names, [one for one in code.co_consts if not isinstance(one, CodeType)])
            for code in _with_nested(self.function.__code__)
        ]
        return repr_digest(codes, [_compiled_in(value) for value in self.used_globals.values()])


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _compiled_in(value: Any) -> Any:
    """What a global adds to the machine code, in a form whose `repr` is whole and the same in every process."""
    if isinstance(value, KernelStep):
        return value.digest
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return list(map(_compiled_in, value))
    return value if isinstance(value, int | float | str | bytes | np.generic) else getattr(value, "__name__", None)


def repr_digest(*parts: object) -> str:
    """A short name for these values, which must have a `repr` that shows them whole."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
