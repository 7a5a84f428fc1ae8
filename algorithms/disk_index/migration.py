"""A store whose index was made under other meanings of a cell.

Format 1 differs from format 2 only in what its digests mean. Its records, names and merges stay as they are, and its
index is made again from the stored cells, in the transaction of its next add.
"""

from itertools import product

import numpy as np

from erbench.algorithms.disk_index.store import FORMAT, Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.errors import InputError
from erbench.features import Batch
from erbench.features.condition import Condition
from erbench.features.conditions.cell_kinds import CountingKinds, column_label
from erbench.features.conjunction import conditions_of
from erbench.rules import Rules


def drop_outdated_index(store: Store, rules: Rules) -> bool:
    """If the store has an earlier format, drop its index, derive its columns again, and return True."""
    if store.facts["format"] == FORMAT:
        return False
    for number in range(len(rules.all_features)):
        for table in ("values", "tuples", "keys", "totals"):
            store.drop(f"{table} {number}", repeats=table == "keys")
        store.facts.pop(f"keys {number}", None)
    steps = rules.origins(rules.used)[1]
    # A column that took the place of its origin was stored without it, and stays as it is.
    again = [one for at, one in enumerate(steps) if all(later.name != one.origin for later in steps[at:])]

    def derived_again(batch: Batch) -> Batch:
        for column in again:
            batch = column.added_to(batch)
        return batch

    if again:
        StoredRecords(store, rules).rewrite(derived_again)
    store.facts["format"] = FORMAT
    return True


def refuse_other_readings(store: Store, before: Rules, after: Rules) -> None:
    """Raise an error if the totals of new cells would change the days or numbers that stored cells were read as."""
    conditions = ([c for f in rules.all_features for c in conditions_of(f) or ()] for rules in (before, after))
    for (old, new), source in product(zip(*conditions, strict=True), store.facts.get("sources", ())):
        if not (isinstance(old, CountingKinds) and isinstance(new, CountingKinds)):
            continue
        if changed := [field for field in old.pool if old.reading(field, source) != new.reading(field, source)]:
            stored = (batch for _, batch in StoredRecords(store, before) if batch.source == source)
            if not all(_are_read_alike(old, new, batch) for batch in stored):
                raise InputError(
                    f"{column_label(changed[0], source)}: the new dates or numbers would change how those in the store "
                    "are read. Nothing was added. Write them as those are, or if only their order of day and month or "
                    "their decimal mark differs, give the file a source of its own with --source."
                )


def _are_read_alike(old: Condition, new: Condition, batch: Batch) -> bool:
    was = old.values(batch)
    try:
        now = new.values(batch)
    except InputError:  # what was settled is now open
        return False
    return np.array_equal(was.rows, now.rows) and np.array_equal(was.digests, now.digests)
