"""The records of the two Swooshes (Benjelloun et al.), and their merge function.

A merged record holds the union of its records' tuples. So it matches whatever one of them matched, and match and
merge meet the ICAR conditions (Molnár §3.2), which both algorithms need.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from erbench.core.digests import to_arrow
from erbench.core.kernels import Indices
from erbench.features import Feature, Values
from erbench.source import Source


@dataclass(eq=False, slots=True)
class Record:
    """A record that may be merged from several: the numbers of its input records, and all their tuples."""

    members: list[int]
    values: list[set[int]]
    """For each feature, the numbers that its `DistinctTuples` gave to the tuples."""


def merge(one: Record, other: Record) -> Record:
    """Merge two records in place, and return the union. The larger takes in the smaller, so it is never copied."""
    larger, smaller = (one, other) if len(one.members) >= len(other.members) else (other, one)
    larger.members += smaller.members
    for kept, added in zip(larger.values, smaller.values, strict=True):
        kept |= added
    return larger


class DistinctTuples:
    """A feature's distinct tuples, by number, and its match function on those numbers."""

    def __init__(self, feature: Feature, batches: Sequence[Values]) -> None:
        self.feature = feature
        self.comparisons = 0
        digests = pa.chunked_array([to_arrow(values.digests) for values in batches], pa.binary(16))
        self.numbers: Indices = digests.combine_chunks().dictionary_encode().indices.to_numpy()
        """The number of each tuple of each batch, in order."""
        _, firsts = np.unique(self.numbers, return_index=True)
        tuples = [values.tuples for values in batches]
        self._tuples = pa.concat_arrays(tuples).take(firsts) if tuples else pa.nulls(0)

    def __len__(self) -> int:
        return len(self._tuples)

    def matching(self, value: int, others: Iterable[int]) -> list[int]:
        """The numbers among `others` whose tuples match tuple number `value`. Each counts as a comparison."""
        candidates = np.fromiter(others, np.int32)
        self.comparisons += len(candidates)
        fits = self.feature.match_at(self._tuples, np.full(len(candidates), value, np.int32), candidates)
        return list(candidates[fits].tolist())


def load_records(source: Source) -> tuple[list[Record], list[DistinctTuples]]:
    """Read the whole source. Returns a `Record` for each input record, and each feature's distinct tuples."""
    features = source.features()
    scanned = list(source.scan(lambda batch: [feature.values(batch) for feature in features]))
    records = [Record([number], [set() for _ in features]) for number in range(len(source))]
    distinct_tuples = []
    for position, feature in enumerate(features):
        distinct = DistinctTuples(feature, [outcome[position] for _, outcome in scanned])
        owners = (start + row for start, outcome in scanned for row in outcome[position].rows.tolist())
        for owner, value in zip(owners, distinct.numbers.tolist(), strict=True):
            records[owner].values[position].add(value)
        distinct_tuples.append(distinct)
    return records, distinct_tuples


def components_of(resolved: Iterable[Record], records: int) -> Indices:
    """For each of so many input records, the first member of the resolved record that it is in."""
    components = [0] * records
    for record in resolved:
        for member in record.members:
            components[member] = record.members[0]
    return np.array(components, np.int32)
