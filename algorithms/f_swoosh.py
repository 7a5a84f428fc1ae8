"""F-Swoosh (Benjelloun et al.): R-Swoosh with tables of feature values, so that no two values are compared twice."""

from erbench.algorithms import Closure
from erbench.algorithms.swoosh_records import DistinctTuples, Record, components_of, load_records, merge
from erbench.core.progress import track
from erbench.rules import Rules
from erbench.source import Source


class ValueTable:
    """What is known of one feature's values: the paper's P_f and N_f.

    `record_of` (P_f) leads from every value met so far to the record that now has it. A value enters once it has
    been compared with all the others, so its keys are also N_f: the values that need no more comparing.
    """

    def __init__(self, distinct: DistinctTuples) -> None:
        self.distinct = distinct
        self.record_of: dict[int, Record] = {}
        self.look_ups = 0

    def values_like(self, value: int) -> list[int]:
        """The values met so far whose records must merge with a record that has this value."""
        self.look_ups += 1
        if value in self.record_of:
            return [value]  # whatever it matches was merged with its record
        if self.distinct.feature.decisive:
            return []  # only an equal value could match
        return self.distinct.matching(value, self.record_of)


def f_swoosh(rules: Rules, source: Source) -> Closure:
    """Resolve by F-Swoosh: take records in turn, and merge each with the records that its values lead to.

    A hash table for each feature leads from a value to the merged record that has it, and a new value is compared once
    with those met before. So the cost is near linear for decisive features, and quadratic in the distinct values of the
    others. All records are held in memory, as Python objects.
    """
    records, distinct_tuples = load_records(source)
    tables = [ValueTable(distinct) for distinct in distinct_tuples]
    resolved: set[Record] = set()  # the paper's I'

    for current in track(records, "Matching and merging", len(records)):
        # Only the newcomer's own values can lead to a buddy: those that merges bring along are all in N_f.
        newcomers = [
            (table, value) for table, values in zip(tables, current.values, strict=True) for value in sorted(values)
        ]
        for table, value in newcomers:
            for other in table.values_like(value):
                if (buddy := table.record_of[other]) is not current:
                    resolved.remove(buddy)
                    current = _merge_and_repoint(current, buddy, tables)
            table.record_of[value] = current
        resolved.add(current)

    comparisons = sum(table.look_ups + table.distinct.comparisons for table in tables)
    return Closure(components_of(resolved, len(records)), comparisons, {"merges": len(records) - len(resolved)})


def _merge_and_repoint(current: Record, buddy: Record, tables: list[ValueTable]) -> Record:
    """Merge, and keep P_f leading to records that still exist."""
    merged = merge(current, buddy)
    absorbed = buddy if merged is current else current
    for table, values in zip(tables, absorbed.values, strict=True):
        for value in values:
            if table.record_of.get(value) is absorbed:
                table.record_of[value] = merged
    return merged
