"""The names that several inputs have as sources."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

from erbench.errors import InputError
from erbench.tables import TableLike
from erbench.tables.inputs import name_of

Data = TableLike | Sequence[TableLike] | Mapping[str, TableLike]
"""One input, several, or several by the names that they are to have as sources."""


def named_inputs(data: Data) -> list[tuple[str | None, TableLike]]:
    """Each input, with its name where that does not come from a path."""
    named: list[tuple[str | None, TableLike]]
    if isinstance(data, Mapping):
        named = list(data.items())
    elif isinstance(data, list | tuple):
        named = [(None if isinstance(x, str | os.PathLike) else f"table{n}", x) for n, x in enumerate(data, 1)]
    else:
        named = [(None, data)]  # type: ignore[list-item]
    if not named:
        raise InputError("There is no input. Name at least one file.")
    return named


def source_names(data: Data) -> list[str]:
    """What the inputs will be called, before they are opened."""
    return [name or name_of(one) for name, one in named_inputs(data)]


def refuse_namesakes(sources: Sequence[str]) -> None:
    """`source:id` must be readable in only one way."""
    for name, count in Counter(sources).items():
        if count > 1:
            raise InputError(f"{count} inputs are called {name!r}, so their ids cannot be told apart. Rename one.")
        if longer := next((other for other in sources if other.startswith(f"{name}:")), None):
            raise InputError(f"The ids of the inputs {name!r} and {longer!r} cannot be told apart. Rename one.")
