"""The entity-resolution algorithms. A feature is written once; an algorithm only moves data."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_args

from erbench import configs, named_code
from erbench.errors import InputError, suggest

# Every MapReduce task imports this package, and some need none of its libraries.
if TYPE_CHECKING:
    from erbench.digests import Digests
    from erbench.entities.components import Marks
    from erbench.features import Feature
    from erbench.kernels import Indices

Function = TypeVar("Function", bound=Callable[..., Any])


class SharedValue(NamedTuple):
    """A tuple that several records hold."""

    records: int
    first_holder: int
    digest: "Digests"


class Links(NamedTuple):
    """What one feature linked."""

    feature: "Feature"
    records: int
    """Those that it matches with another record."""
    merges: int | None
    """By how many it lowered the number of entities, after the features before it, if they link in turn."""
    commonest: list[SharedValue]
    first_holders: "Marks | None" = None
    """Of each value, if the feature is an id-like column and nothing is split. They spare the summary a scan."""


@dataclass(frozen=True)
class Closure:
    """An algorithm's answer."""

    components: "Indices"
    """For each record, the number of some record of its entity: the same for all its members."""
    comparisons: int
    """Pairs given to a match function, and key look-ups."""
    counters: dict[str, int] = field(default_factory=dict)
    links: list[Links] | None = None
    """For the summary, from an algorithm that learns this on its way."""


def takes_pairs(function: Function) -> Function:
    """Marks an algorithm that can run a black-box match and merge."""
    function.takes_pairs = True  # type: ignore[attr-defined]
    return function


def find_algorithm(name: str) -> partial[Any]:
    """By the name of its config, or as `module:function`."""
    import yaml

    known = configs.group("algorithm")
    if ":" in name:
        return partial(named_code.find(name))
    if name not in known:
        raise InputError(f"There is no algorithm {name!r}. {suggest(name, known)}")
    config = yaml.safe_load(known[name].read_text(encoding="utf-8"))
    if config.get("peer"):
        raise InputError(f"{name!r} is a peer, which only runs in experiments: try `erbench run experiment=peers`.")
    return partial(named_code.find(config["function"]), **config.get("options", {}))


def options_of(function: Callable[..., Any]) -> set[str]:
    """The names of its parameters, and of those behind `**options: Unpack[...]`."""
    parameters = inspect.signature(function).parameters.values()
    unpacked = [kind for p in parameters if p.kind is p.VAR_KEYWORD for kind in get_args(p.annotation)]
    return {p.name for p in parameters} | {name for kind in unpacked for name in getattr(kind, "__annotations__", ())}
