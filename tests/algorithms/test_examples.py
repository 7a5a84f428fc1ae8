"""The examples in the docstrings of the algorithms and of what they are built from."""

import doctest
import importlib

import pytest

MODULES = [
    "algorithms",
    "algorithms.declaration",
    "core.memory",
    "core.threads",
    "entities.blocks",
    "entities.components",
    "entities.naming",
    "errors",
    "generators.rng",
    "splitting.match_graph",
]


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_print_what_they_show(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"erbench.{module}"))
    assert attempted > failed == 0
