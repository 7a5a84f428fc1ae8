"""The entries under a config's `algorithms`, each with the declaration of its function."""

from collections.abc import Collection
from typing import Any, NamedTuple

from erbench.algorithms import find_algorithm
from erbench.algorithms.declaration import RuntimeName
from erbench.core import named_code
from erbench.errors import InputError
from erbench.experiments.runner.config import AlgorithmConfig
from erbench.experiments.runner.tool import Tool
from erbench.runtimes.shipping import require

_NEEDS = {"spark": ("pyspark", "spark", ["java"]), "hadoop": ("mrjob", "hadoop", [])}


class Competitor(NamedTuple):
    """An algorithm or a tool in an experiment: its config, and what it declares. `Tool` explains the latter."""

    function: str
    options: dict[str, Any]
    is_tool: bool
    takes: str
    runtime: RuntimeName | None
    sees_gold: bool = False
    gives_answer: bool = True


def load_competitor(name: str, config: AlgorithmConfig, gives: Collection[str]) -> Competitor:
    """Import an entry's function, and refuse it unless its runtime is installed and it takes what the study gives."""
    found, given = named_code.find(config.function), (config.function, config.options)
    if isinstance(found, Tool):
        competitor = Competitor(*given, True, found.takes, found.runtime, found.sees_gold, found.gives_answer)
    else:
        algorithm = find_algorithm(config.function)
        competitor = Competitor(*given, False, algorithm.takes, algorithm.runtime)
    if competitor.takes not in gives:
        raise InputError(
            f"algorithms.{name}: {config.function} takes {competitor.takes!r}, and this experiment's study gives "
            f"{' or '.join(map(repr, gives))}. Choose another algorithm or experiment, or declare the function "
            "with @tool."
        )
    if competitor.runtime:
        require(*_NEEDS[competitor.runtime])
    return competitor
