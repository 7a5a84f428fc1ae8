"""A store's records as the input of a resolution, for whatever works on one: merged records, and explanations."""

from dataclasses import replace

import numpy as np
import polars as pl

from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_overrides import stored_overrides, whole_components
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.stored_totals import StoredTotals
from erbench.algorithms.disk_index.union_find import StoredUnionFind, entity_forest
from erbench.core.kernels import Counts
from erbench.features.overrides import Overrides
from erbench.rules import Rules
from erbench.source import Source
from erbench.tables.cells import from_polars


def stored_source(
    store: Store, rules: Rules, numbers: Counts | None, with_derived: bool
) -> tuple[Source, pl.DataFrame]:
    """The records with these sorted numbers, or all, in memory and under rules that read them as the store does.

    Their derived columns are left out unless `with_derived`. The table has the `source`, `id` and `entity` of each, in
    the order of the scan. An id there is without its source.
    """
    records = StoredRecords(store, rules)
    entities, columns = entity_forest(store, records), (rules.id, *(rules.used if with_derived else rules.columns))
    empty = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    parts = {name: ([empty], [np.empty(0, np.int64)]) for name in store.facts["sources"] or ["table"]}
    for stored in records.at(numbers):
        cells = pl.DataFrame(stored.batch.cells)
        parts[stored.batch.source][0].append(cells[[name for name in empty.columns if name in cells.columns]])
        parts[stored.batch.source][1].append(stored.numbers)
    frames = {name: pl.concat(cells, how="diagonal") for name, (cells, _) in parts.items()}
    table = pl.concat(pl.DataFrame({"source": name, "id": frame[rules.id]}) for name, frame in frames.items())
    roots = entities.roots(np.concatenate([part for _, held in parts.values() for part in held]))

    rules = StoredTotals(store, rules).before or rules
    if len(pairs := stored_overrides(store)):
        rules = replace(rules, features=(*rules.features, Overrides(pairs, rules.id, store.facts["by_source"])))
    # The cells are stored under the rules' names, and with their derived columns.
    names = {name: {column: column for column in empty.columns} for name in frames}
    source = Source(frames, replace(rules, sources=names, derived=() if with_derived else rules.derived))
    source.by_source = store.facts["by_source"]
    return source, table.with_columns(entity=pl.Series(records.ranked_at(roots).ids))


def components_around(store: Store, rules: Rules, ids: list[str]) -> Counts:
    """The sorted numbers of all records that chains of matches join to these. An unknown id raises `InputError`."""
    components = StoredUnionFind(store, records := StoredRecords(store, rules))
    numbers = components.known_numbers(from_polars(pl.Series(ids)))
    return whole_components(stored_overrides(store), components, records, numbers)[0]
