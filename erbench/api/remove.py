"""`remove`: a store forgets records."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from erbench.algorithms.disk_index.migration import migrate
from erbench.algorithms.disk_index.store import opened
from erbench.algorithms.disk_index.store_update import StoreUpdate
from erbench.algorithms.disk_index.stored_rules import rules_of
from erbench.api.add import PathLike
from erbench.errors import InputError, suggest
from erbench.rules import Rules
from erbench.tables import ReadOptions, TableLike, open_input
from erbench.tables.cells import format_value, is_blank
from erbench.tables.header import find_column


@dataclass(frozen=True)
class Removal:
    """What one `remove` did to a store."""

    removed: int
    """The number of records that were removed."""
    records: int
    """The number of records in the whole store afterwards."""
    entities: int
    """The number of entities in the whole store afterwards."""
    changes: pl.DataFrame
    """The removed records and what became of their entities, as `change`, `entity`, `into` and `record`."""
    comparisons: int


def remove(
    store: PathLike,
    ids: Iterable[str | int] | int | TableLike,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Removal:
    """Remove records from a store and erase their cells. It then holds the entities that resolving the rest would give.

    The call is atomic: if the store lacks one of the ids, nothing is removed. The ids stay in its list of changes.

    - `store`: the folder that `add` made.
    - `ids`: one id or several, as `source:id` if the store is by source. Or a table with a column of them: a `Path`, or
      a Polars, pandas or Arrow table, which may have the sources in a column `source`. A text is always an id.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.

    >>> import erbench
    >>> people = pl.DataFrame({"id": [1, 2, 3], "mail": ["a", "a", "b"], "phone": ["7", "8", "8"]})
    >>> erbench.add("members", people, rules={"features": {"mail": ["mail"], "phone": ["phone"]}}).entities
    1
    >>> remove("members", [2]).changes.rows()
    [('removed', '1', None, '2'), ('split', '1', '3', None)]
    """
    with opened(Path(store)) as index:
        rules = rules_of(index, None)
        texts = _as_texts(ids, rules, index.facts["by_source"], ReadOptions(encoding, sheet))
        migrate(index, rules)
        update = StoreUpdate(index, rules)
        changes = update.remove(texts)
        index.commit()
    for saved in rules.models:
        logging.getLogger(__name__).warning(
            f"{saved.name} still holds each value that three or more of its training records had. "
            "To erase those of a removed record, train the model without it, and rebuild the store."
        )
    return Removal(update.erased, index.facts["records"], index.facts["entities"], changes, update.comparisons)


def _as_texts(ids: Any, rules: Rules, by_source: bool, options: ReadOptions) -> pl.Series:
    if isinstance(ids, os.PathLike) or hasattr(ids, "columns"):
        return pl.concat([pl.Series([], dtype=pl.String), *_columns_of_ids(ids, rules, by_source, options)])
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return pl.Series([format_value(id) or "" for id in (ids if several else [ids])], dtype=pl.String)


def _columns_of_ids(data: TableLike, rules: Rules, by_source: bool, options: ReadOptions) -> Iterator[pl.Series]:
    """The ids are under the rules' name for them, or else under `id`, as in an export. Empty cells are passed over."""
    names = list(dict.fromkeys([rules.id, "id"]))
    for table in open_input(data, lambda _: names, options).tables:
        matches = [at for name in names if (at := find_column(table.header, name, table.label)) is not None]
        if not matches:
            cause = f"there is no column {rules.id!r} with the ids."
            raise InputError(cause, suggest(rules.id, table.header), path=table.label)
        source = find_column(table.header, "source", table.label) if by_source else None
        positions = sorted({matches[0], matches[0] if source is None else source})
        for arrays in (arrays for part in range(table.parts) for arrays in table.read(part, positions)):
            cells = dict(zip(positions, arrays, strict=True))
            ids = pl.Series(cells[matches[0]])
            ids = ids if source is None else pl.Series(cells[source]).fill_null("") + ":" + ids
            yield ids.filter(~is_blank(cells[matches[0]]))
