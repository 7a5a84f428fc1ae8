"""Kernels are compiled once, and then run without Numba."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from erbench.core.kernels import kernel


class Both(NamedTuple):
    cells: np.ndarray
    factor: float


@kernel
def _weighted_sum(both, is_negated, offset):
    copy = np.empty(len(both.cells))
    for row in range(len(copy)):
        copy[row] = both.cells[row, 1] * both.factor
    return is_negated, copy.max() * (-1 if is_negated else 1), offset + np.uint64(1)


def test_a_kernel_takes_any_layout_and_raises_what_python_would():
    cells = np.arange(12, dtype=np.int32).reshape(6, 2)
    assert _weighted_sum(Both(cells, 0.5), True, np.uint64(2**63)) == (True, -5.5, 2**63 + 1)
    assert _weighted_sum(Both(cells[::2], 2.0), False, np.uint64(0)) == (False, 18.0, 1)
    with pytest.raises(ValueError, match="zero-size"):
        _weighted_sum(Both(cells[:0], 0.5), True, np.uint64(0))


STEPS = "from erbench.core.kernels import step\nLIMIT = {}\n@step\ndef capped(n):\n    return {}(n, LIMIT)\n"
SCRIPT = """
import sys
from erbench.core.kernels import kernel
from steps import capped

@kernel
def twice(n):
    return 2 * capped(n)

print(twice(5), "numba" in sys.modules)
"""


@pytest.mark.slow
def test_machine_code_is_kept_until_a_step_or_a_constant_changes(write, tmp_path):
    def run(limit, function, cache=tmp_path):
        write("steps.py", STEPS.format(limit, function))
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        words = [sys.executable, "-B", write("script.py", SCRIPT)]
        return subprocess.check_output(words, env=environment, text=True).split()

    assert run(3, "min") == ["6", "True"]
    assert run(3, "min") == ["6", "False"]
    [kept] = (tmp_path / "erbench/kernels").glob("*/*")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert run(3, "min") == ["6", "True"]
    assert run(4, "min") == ["8", "True"]
    assert run(4, "max") == ["10", "True"]
    assert run(4, "max", cache=write("no folder", "")) == ["10", "True"]
