"""Entity resolution on one definition of a match."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from erbench.errors import InputError

if TYPE_CHECKING:
    from erbench.api.add import add as add
    from erbench.api.add import export as export
    from erbench.api.check import check as check
    from erbench.api.clean import clean as clean
    from erbench.api.dedupe import dedupe as dedupe
    from erbench.api.evaluate import evaluate as evaluate
    from erbench.api.explain import explain as explain
    from erbench.api.generate import generate as generate
    from erbench.api.generate import sample as sample
    from erbench.api.label import label as label
    from erbench.api.remove import remove as remove
    from erbench.api.resolve import resolve as resolve
    from erbench.api.serve.open_store import open_store as open_store
    from erbench.api.shell import workbench as workbench
    from erbench.auditing.audit import audit as audit
    from erbench.cleaning.suggest import suggest_rules as suggest_rules
    from erbench.experiments import run as run
    from erbench.experiments.regression.compare_runs import compare as compare
    from erbench.rules import load_rules as load_rules

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "add": "api.add",
    "audit": "auditing.audit",
    "check": "api.check",
    "clean": "api.clean",
    "compare": "experiments.regression.compare_runs",
    "dedupe": "api.dedupe",
    "evaluate": "api.evaluate",
    "explain": "api.explain",
    "export": "api.add",
    "generate": "api.generate",
    "label": "api.label",
    "load_rules": "rules",
    "open_store": "api.serve.open_store",
    "remove": "api.remove",
    "resolve": "api.resolve",
    "run": "experiments",
    "sample": "api.generate",
    "suggest_rules": "cleaning.suggest",
    "workbench": "api.shell",
}
__all__ = ["InputError", *_HOMES]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'erbench' has no attribute {name!r}")
    return getattr(import_module(f"erbench.{_HOMES[name]}"), name)
