"""Reading a whole store as rows of `id` and `entity`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.algorithms.disk_index.storage.mapped_arrays import MappedTexts
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import StoredBatch, StoredRecords
from erbench.algorithms.disk_index.union_find import entity_forest, parents_by_number
from erbench.core.kernels import Counts
from erbench.core.threads import Outcome, on_all_cores
from erbench.entities.naming import with_sources
from erbench.features import Batch
from erbench.rules import Rules


class EntityRows(NamedTuple):
    """Some records' rows of the result, with the number of each one's root, and the cells that a `Finisher` reads."""

    rows: pl.DataFrame
    roots: Counts
    batch: Batch


def map_entity_rows(store: Store, rules: Rules, work: Callable[[EntityRows], Outcome]) -> Iterator[Outcome]:
    """Yield the outcome of `work` on each batch of a store's records, in the order of their arrival.

    It runs on all cores. A root may lie anywhere, so all ids and parents are first laid out by number, in mapped files.
    """
    records = StoredRecords(store, rules)
    id_file = MappedTexts(store.scratch)
    for stored in records.at(None, only=()):
        id_file.extend(records.ids(stored.batch), stored.numbers)
    ids = id_file.mapped()
    parents = parents_by_number(entity_forest(store, records).all_parents(), records.end, store.scratch)

    def worked(stored: StoredBatch) -> Outcome:
        roots = parents.take(stored.numbers)
        while not np.array_equal(above := parents.take(roots), roots):
            roots = above
        rows = pl.DataFrame({"id": records.ids(stored.batch), "entity": ids.take(roots)})
        rows = with_sources(rows, [stored.batch.source]) if store.facts["by_source"] else rows
        return work(EntityRows(rows, roots, stored.batch))

    yield from on_all_cores(worked, records.at(None, None if rules.splits else rules.identifiers))
