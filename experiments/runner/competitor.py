"""The entries under a config's `algorithms`, each with the declaration of its function."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from erbench.algorithms.declaration import Algorithm, declaration_of
from erbench.api.resolve import resolve
from erbench.errors import InputError
from erbench.experiments.runner.command import LAUNCHER, declare_command, placeholders
from erbench.experiments.runner.config import AlgorithmConfig
from erbench.experiments.runner.redacting import without_secrets
from erbench.runtimes.shipping import require

_NEEDS = {"spark": ("pyspark", "spark", ["java"]), "hadoop": ("mrjob", "hadoop", [])}


class Competitor(NamedTuple):
    """An algorithm or a tool in an experiment: what its function declares, and how its config sets it up."""

    declared: Algorithm
    function: str
    """As `module:function`."""
    options: dict[str, Any]
    is_reference: bool = False
    is_approximate: bool = False
    entry: str = ""
    """Its name under `algorithms`, which all the points of a grid share."""
    grid_point: Mapping[str, Any] = {}
    """Those of its options that the grid sets."""
    keywords: tuple[str, ...] = ()
    """Those of the study's keywords that it asks for."""
    depends_on: Sequence[str] = ()

    @property
    def is_command(self) -> bool:
        """Whether it is a command. Its options then hold the entry's `command` and `format`."""
        return self.function == LAUNCHER

    @property
    def grid_label(self) -> str:
        """Its point of the grid in words, as in `bands=8, rows=2`."""
        return ", ".join(f"{option}={without_secrets(value, option)}" for option, value in self.grid_point.items())


def load_competitors(
    name: str, config: AlgorithmConfig, gives: Collection[str], keywords: Collection[str] = ()
) -> dict[str, Competitor]:
    """An entry's competitors by name: itself, or one such as `mine (window=5)` for each point of its grid.

    The entry is refused unless its function fits the study and its options, and has its runtime.
    """
    setting = f"algorithms.{name}"
    if config.approximate and config.reference:
        raise InputError("an approximate algorithm cannot be the reference.", "Drop one of the two.", setting=setting)
    for option, values in config.grid.items():
        if not values:
            raise InputError("list at least one value, as in [2,5].", setting=f"{setting}.grid.{option}")
        if option in config.options:
            raise InputError(f"{option} is under both `options` and `grid`.", "Set it in one of them.", setting=setting)
    if absent := [path for path in config.depends_on if not Path(path).exists()]:
        raise InputError(f"there is no file or folder {absent[0]}.", setting=f"{setting}.depends_on")
    if config.command:
        declared, function = declare_command(config, gives, setting), LAUNCHER
        shared = config.options | {"command": config.command, "format": config.format.name}
    else:
        declared, function = _declare_function(config, gives, keywords, setting), config.function
        shared = config.options
    parameters = placeholders(config.command) if config.command else declared.signature.parameters
    asked = tuple(keyword for keyword in keywords if keyword in parameters and keyword not in {*shared, *config.grid})
    base = Competitor(declared, function, {}, config.reference, config.approximate, name, {}, asked, config.depends_on)
    competitors = {}
    for combination in product(*config.grid.values()):
        point = dict(zip(config.grid, combination, strict=True))
        competitor = base._replace(options=shared | point, grid_point=point)
        competitors[f"{name} ({competitor.grid_label})" if point else name] = competitor
    return competitors


def _declare_function(
    config: AlgorithmConfig, gives: Collection[str], keywords: Collection[str], setting: str
) -> Algorithm:
    declared = declaration_of(config.function)
    if declared.takes not in gives:
        raise InputError(
            f"{config.function} takes {declared.takes!r}, and this experiment's study gives "
            f"{' or '.join(map(repr, gives))}.",
            "Choose another algorithm or experiment, or declare the function with @tool.",
            setting=setting,
        )
    _check_call(declared, config, keywords, setting)
    if declared.runtime:
        require(*_NEEDS[declared.runtime])
    if declared.set_up:
        declared.set_up()
    return declared


def _check_call(declared: Algorithm, config: AlgorithmConfig, offered: Collection[str], setting: str) -> None:
    """Refuse a function whose parameters do not fit the call that its process would make."""
    keywords = dict.fromkeys([*declared.options, *config.options, *config.grid])
    keywords |= {name: None for name in offered if name in declared.signature.parameters}
    if declared.sees_gold:
        keywords["gold"] = None
    if not declared.is_tool:
        keywords = {name: None for name in keywords if name not in inspect.signature(resolve).parameters}
    signature = declared.signature
    bind = signature.bind_partial if declared.runtime else signature.bind  # a cluster gives further options
    try:
        bind(*declared.arguments, **keywords)
    except TypeError as error:
        call = ", ".join([*declared.arguments, *(f"{keyword}=..." for keyword in keywords)])
        kind = "a tool" if declared.is_tool else "an algorithm, since it has no @tool"
        raise InputError(
            f"{config.function} is taken for {kind}, and cannot be called with ({call}): {error}.",
            "Mend its options or its declaration; docs/extending.md shows both kinds.",
            setting=setting,
        ) from None
