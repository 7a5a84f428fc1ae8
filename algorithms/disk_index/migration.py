"""A store whose index was made under other meanings of a cell.

Format 1 differs from format 2 only in what its digests mean. Its records, names and merges stay as they are, and its
index is made again from the stored cells, in the transaction of its next add.
"""

from collections.abc import Iterable

from erbench.algorithms.disk_index.store import FORMAT, Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.errors import InputError
from erbench.features import Batch
from erbench.features.conditions.date import date_fields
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


def refuse_other_days(store: Store, before: Rules, after: Rules, sources: Iterable[str]) -> None:
    """Raise an error if new cells of these sources would change the days that their stored cells were read as."""
    fields = zip(date_fields(before.all_features), date_fields(after.all_features), strict=True)
    for (old, field), (new, _) in fields:
        for source in set(sources) & set(store.facts.get("sources", ())):
            was, now = old.convention(field, source), new.convention(field, source)
            if (was.orders, was.last_year) != (now.orders, now.last_year):
                stored = (batch for _, batch in StoredRecords(store, before) if batch.source == source)
                if any(not old.values(batch).tuples.equals(new.values(batch).tuples) for batch in stored):
                    raise InputError(
                        f"{source}, column {field.label!r}: the new dates would change how those in the store are "
                        "read. Nothing was added. Give the file a source of its own with --source."
                    )
