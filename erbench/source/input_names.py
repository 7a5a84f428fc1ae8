"""The names that several inputs have as sources."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from erbench.errors import InputError
from erbench.tables import Input, TableLike
from erbench.tables.inputs import collected, name_of

Data = TableLike | Sequence[TableLike] | Mapping[str, TableLike]
"""One input, several, or several by the names that they are to have as sources."""


def named_inputs(data: Data) -> list[tuple[str | None, TableLike]]:
    """Return each input after its name: a mapping's key, or `table1`, `table2`... for a frame in a list.

    The name is None where `name_of` decides it, as for a path. No input at all raises `InputError`.
    """
    named: list[tuple[str | None, TableLike]]
    if isinstance(data, Mapping):
        named = list(data.items())
    elif isinstance(data, list | tuple):
        named = [(None if isinstance(x, str | os.PathLike | Input) else f"table{n}", x) for n, x in enumerate(data, 1)]
    else:
        named = [(None, data)]  # type: ignore[list-item]
    if not named:
        raise InputError("There is no input. Name at least one file.")
    return named


def all_collected(data: Data) -> Data:
    """Return the inputs with each LazyFrame's query run. Inputs are opened several times, and must not change."""
    if isinstance(data, Mapping):
        return {name: collected(item) for name, item in data.items()}
    return list(map(collected, data)) if isinstance(data, list | tuple) else collected(data)


def source_names(data: Data) -> list[str]:
    """Return the name that each input will have as a source, without opening any."""
    return [name or name_of(item) for name, item in named_inputs(data)]


def record_number(record: str, ids: pa.Array, sources: Sequence[str]) -> int:
    """Return the position of an id among those of the inputs, which have these names, or raise `InputError`."""
    if (number := int(pc.index(ids, record).as_py())) < 0:
        advice = f"With several files, write {sources[0]}:{record}." if len(sources) > 1 else ""
        raise InputError(f"There is no record with the id {record!r}.", advice)
    return number


def refuse_namesakes(sources: Sequence[str]) -> None:
    """Raise `InputError` if two sources have names that would make an id of the form `source:id` ambiguous."""
    for name, count in Counter(sources).items():
        if count > 1:
            raise InputError(f"{count} inputs are called {name!r}, so their ids cannot be told apart. Rename one.")
        if longer := next((other for other in sources if other.startswith(f"{name}:")), None):
            raise InputError(f"The ids of the inputs {name!r} and {longer!r} cannot be told apart. Rename one.")
