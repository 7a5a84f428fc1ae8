"""Entity resolution on one definition of a match."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from erbench.errors import InputError

if TYPE_CHECKING:
    from erbench.addition import add, export
    from erbench.checking import check
    from erbench.cleaning import clean
    from erbench.cleaning.drafting import suggest_rules
    from erbench.deduplication import dedupe
    from erbench.deduplication.labelling import label
    from erbench.deduplication.opening import workbench
    from erbench.evaluation import evaluate
    from erbench.experiments.comparing import compare
    from erbench.experiments.running import run
    from erbench.explanation import explain
    from erbench.generators import generate, sample
    from erbench.resolution import resolve
    from erbench.rules import load_rules

__all__ = [
    "InputError",
    "add",
    "check",
    "clean",
    "compare",
    "dedupe",
    "evaluate",
    "explain",
    "export",
    "generate",
    "label",
    "load_rules",
    "resolve",
    "run",
    "sample",
    "suggest_rules",
    "workbench",
]

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "add": "addition",
    "check": "checking",
    "clean": "cleaning",
    "compare": "experiments.comparing",
    "dedupe": "deduplication",
    "evaluate": "evaluation",
    "explain": "explanation",
    "export": "addition",
    "generate": "generators",
    "label": "deduplication.labelling",
    "load_rules": "rules",
    "resolve": "resolution",
    "run": "experiments.running",
    "sample": "generators",
    "suggest_rules": "cleaning.drafting",
    "workbench": "deduplication.opening",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'erbench' has no attribute {name!r}")
    return getattr(import_module(f"erbench.{_HOMES[name]}"), name)
