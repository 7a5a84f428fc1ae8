"""A store of an earlier format, which has its cells in LMDB's own file, and an index that cannot be taken apart.

Its records, names and merges move to today's tables, in the transaction that is under way. A commit writes LMDB's file
anew, since the old one has cells in pages that are no longer used.
"""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.change_list import log_changes
from erbench.algorithms.disk_index.spill import spilling
from erbench.algorithms.disk_index.store import FORMAT, Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.union_find import StoredUnionFind, keys_of, nodes_of
from erbench.features import Batch
from erbench.rules import Rules
from erbench.tables.cells import from_polars


def migrate(store: Store, rules: Rules) -> None:
    """Bring a store to today's format, unless it has that. It is left without an index, which `StoreUpdate` makes."""
    if store.facts["format"] == FORMAT:
        return
    _move_records(store, rules)
    for rows in _old_chunks(store, "merges"):
        log_changes(store, pl.DataFrame(rows).rename({"add": "step"}).with_columns(change=pl.lit("merged")))
    for table in ("records", "parents", "merges"):
        store.cursor(table, emptied=True)
    for number in range(len(rules.all_features)):
        for table in ("values", "tuples", "keys", "totals"):
            store.cursor(f"{table} {number}", repeats=table == "keys", emptied=True)
        store.facts.pop(f"keys {number}", None)
    store.facts["format"], store.compacts = FORMAT, True


def _move_records(store: Store, rules: Rules) -> None:
    """Columns are derived again, since format 1 had other normal forms."""
    steps = rules.origins(rules.used)[1]
    # A column that took the place of its origin was stored without it, and stays as it is.
    again = [one for at, one in enumerate(steps) if all(later.name != one.origin for later in steps[at:])]
    records, forest, parents = StoredRecords(store, rules), StoredUnionFind(store, 0), store.texts("parents")
    with spilling(store.folder) as sets:
        for cells in _old_chunks(store, "records"):
            batch = Batch(cells, cells.schema.metadata[b"source"].decode(), rules.markers)
            nodes = nodes_of(records.ids(batch), int(cells.schema.metadata[b"add"]))
            for column in again:
                batch = column.added_to(batch)
            numbers = records.append(nodes, batch)
            sets.add(pa.table({"node": from_polars(nodes), "number": numbers}), keys_of(nodes)[:, 0])
        for rows in sets:
            forest.make_sets(pl.Series(rows["node"]), pl.Series(rows["number"]))
        for rows in sets:
            nodes = pl.Series(rows["node"])
            above = pl.Series(parents.get(keys_of(nodes)))
            forest.join(nodes.filter(above != ""), above.filter(above != ""))


def _old_chunks(store: Store, name: str) -> Iterator[pa.RecordBatch]:
    return (pa.ipc.open_stream(stream).read_next_batch() for _, stream in store.cursor(name))
