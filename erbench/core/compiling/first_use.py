"""A command's first use on a machine, when the other cores compile the kernels that it will probably need.

Numba compiles on one core, and learns of a kernel only when it is called. So `usual_kernels.json` lists each command's
kernels with their arguments' types, in the order of their use. The command works through them from the front, and
helper processes fill the cache from the back. An entry that is out of date only wastes a helper's time.
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from erbench.core.compiling.machine_code import ArgumentType, ArrayType, TupleType
from erbench.core.process import own_the_process
from erbench.core.threads import core_count

USUAL_KERNELS = Path(__file__).with_name("usual_kernels.json")
_MOST_HELPERS = 7
"""Each takes a second to start, by when more would have little left to do."""


def compile_ahead(command: str) -> None:
    """Say that kernels are being compiled, and start the helpers, which end with this process at the latest."""
    if os.environ.get("ERBENCH_COMPILE_AHEAD") == "0":
        return
    print("Compiling for this machine. That takes some seconds, at a command's first use only.", file=sys.stderr)
    usual = json.loads(USUAL_KERNELS.read_bytes()).get(command, [])[::-1]
    helpers = min(core_count() - 1, _MOST_HELPERS, len(usual))
    for number in range(helpers):
        words = [sys.executable, "-P", "-m", __name__, json.dumps(usual[number::helpers])]
        helper = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
        atexit.register(helper.wait)
        atexit.register(helper.kill)


def listed_type(entry: Any) -> ArgumentType:
    """The type that the list writes as a number's class, as an array's traits, or as a tuple's class and items.

    >>> listed_type("builtins:int"), listed_type("uint8 1 C read-only")
    (<class 'int'>, ArrayType(dtype=dtype('uint8'), ndim=1, layout='C', writeable=False))
    """
    if isinstance(entry, list):
        kind = resolve_name(entry[0])
        return TupleType(kind, getattr(kind, "_fields", ()), tuple(map(listed_type, entry[1:])))
    if ":" in entry:
        return resolve_name(entry)
    dtype, dimensions, layout, *is_read_only = entry.split()
    return ArrayType(np.dtype(dtype), int(dimensions), layout, not is_read_only)


if __name__ == "__main__":
    own_the_process()
    for name, *arguments in json.loads(sys.argv[1]):
        with suppress(Exception):  # the kernel may have changed or gone since the list was made
            resolve_name(name).compiled_for(listed_type(["builtins:tuple", *arguments]))
