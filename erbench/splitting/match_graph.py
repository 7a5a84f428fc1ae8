"""All the matches among some records. An algorithm keeps only enough of them to connect each entity."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.core.threads import on_all_cores
from erbench.entities.blocks import first_equal
from erbench.entities.candidates import BlockPairs
from erbench.features import Batch, Feature, Values
from erbench.features.key_index import KeyIndex
from erbench.source import Source

_RECORDS_AT_ONCE = 200_000


class Step(NamedTuple):
    """An edge in one layer, from a record's tuple, `ours`, to an equal or matching one, `theirs`, by their numbers."""

    layer: "Layer"
    ours: int
    theirs: int
    weight: float


class Groups:
    """Items grouped by a number below `count`, in compressed sparse rows. `groups[n]` lists those of number `n`.

    >>> groups = Groups(np.array([1, 0, 1]), np.array([10, 20, 30]), count=3)
    >>> groups[0], groups[1], groups[2]
    ([20], [10, 30], [])
    """

    def __init__(self, numbers: Indices | Counts, items: np.ndarray, count: int) -> None:
        order = np.sort(numbers.astype(np.int64) << 32 | np.arange(len(numbers))) & 0xFFFFFFFF  # a quick stable sort
        self.items, self.sizes = items[order], np.bincount(numbers, minlength=count)
        self.starts: Counts = np.cumsum(self.sizes) - self.sizes

    def __getitem__(self, number: int) -> list[int]:
        return list(self.items[self.starts[number] : self.starts[number] + self.sizes[number]].tolist())

    def expanded(self, numbers: Indices) -> tuple[Counts, np.ndarray]:
        """All the items of some numbers, each after the position of its number among those."""
        sizes = self.sizes[numbers]
        places = np.repeat(np.arange(len(numbers)), sizes)
        return places, self.items[np.arange(len(places)) + (self.starts[numbers] - np.cumsum(sizes) + sizes)[places]]


class Layer:
    """One feature's matches, kept between its distinct tuples, so that a tuple's records are never listed as pairs.

    `postings` gives the records of each tuple.
    """

    def __init__(self, feature: Feature, weight: float, values: Values, records: int) -> None:
        self.feature, self._records = feature, records
        firsts = first_equal(values.digests)
        distinct = np.flatnonzero(is_first := firsts == np.arange(len(firsts)))
        self.digests, self._tuples = values.digests.take(distinct, axis=0), values.tuples.take(distinct)
        self.occurrences = values.rows, (np.cumsum(is_first, dtype=np.int32) - 1).take(firsts)
        """Records, and the tuples that they hold."""
        self.postings = Groups(self.occurrences[1], values.rows, len(distinct))
        itself = np.arange(len(distinct), dtype=np.int32)
        self.pairs = np.concatenate([np.stack([itself, itself]), self._matching_pairs()], axis=1)
        """Each tuple with itself, and then each two that match."""
        self.weights: Scores = weight * feature.probability(self._tuples, *self.pairs)

    def steps(self, record: int) -> Iterator[Step]:
        """Yield a step from each of a record's tuples to that tuple itself, and to each one that it matches."""
        for held in self._held[record]:
            for pair in self._pairs_of[held]:
                yield Step(self, held, int(self.pairs[:, pair].sum()) - held, float(self.weights[pair]))

    @cached_property
    def _held(self) -> Groups:
        return Groups(*self.occurrences, self._records)

    @cached_property
    def _pairs_of(self) -> Groups:
        count, numbers = len(self.digests), np.arange(self.pairs.shape[1])
        return Groups(np.append(self.pairs[0], self.pairs[1, count:]), np.append(numbers, numbers[count:]), count)

    def _matching_pairs(self) -> Indices:
        def compare(chunk: tuple[BlockPairs, slice]) -> Counts:
            ones, others = chunk[0].listed(chunk[1])
            fits = self.feature.match_at(self._tuples, ones, others) & (ones != others)
            return np.unique(np.minimum(ones, others)[fits].astype(np.int64) << 32 | np.maximum(ones, others)[fits])

        # These are among the pairs that the algorithm has already held to its budget.
        chunks = [] if self.feature.decisive else KeyIndex(self.feature, self.digests, self._tuples).chunks()
        pairs = np.unique(np.concatenate([np.empty(0, np.int64), *on_all_cores(compare, chunks)]))
        return np.stack([pairs >> 32, pairs & 0xFFFFFFFF]).astype(np.int32)


class MatchGraph:
    """The weighted graph of all matches among the `chosen` records, with a layer for each feature.

    A match weighs its probability times its feature's `weight`. By default the `features` are all but those under
    `overlap`. The source is scanned once, and the chosen records stay in memory.
    """

    def __init__(self, source: Source, chosen: Flags, features: Sequence[Feature] | None = None) -> None:
        self.source, rules = source, source.counted_rules()
        self._numbers = np.flatnonzero(chosen).astype(np.int32)
        self.batches = chosen_batches(source, chosen)
        self._starts = np.cumsum([0, *map(len, self.batches)])

        def layer(feature: Feature) -> Layer:
            return Layer(feature, rules.weights.get(feature.name, 1), self._values(feature), len(source))

        self.layers = list(on_all_cores(layer, rules.features if features is None else features))

    def steps(self, record: int) -> Iterator[Step]:
        """Yield a record's steps to equal or matching tuples, in every layer."""
        return (step for layer in self.layers for step in layer.steps(record))

    def matches(self, record: int) -> dict[int, dict[str, float]]:
        """For each record that this one matches, the features that hold and their weights."""
        partners: dict[int, dict[str, float]] = {}
        for layer, _, theirs, weight in self.steps(record):
            for other in layer.postings[theirs]:
                if other != record:
                    weights = partners.setdefault(other, {})
                    weights[layer.feature.name] = max(weight, weights.get(layer.feature.name, 0))
        return partners

    def record(self, number: int) -> Batch:
        """One of the chosen records, by its number in the whole input, as a batch of one."""
        position = int(np.searchsorted(self._numbers, number))
        batch = int(np.searchsorted(self._starts, position, side="right")) - 1
        return self.batches[batch].take([position - int(self._starts[batch])])

    def cells(self, columns: tuple[str, ...]) -> dict[int, dict[str, str | None]]:
        """For each chosen record's number, its cells in these columns, with None for a missing one."""
        records = (record for batch in self.batches for record in batch.records(columns))
        return dict(zip(self._numbers.tolist(), records, strict=True))

    def _values(self, feature: Feature) -> Values:
        values = values_in(feature, [*self.batches, self.source.rules.no_records()])
        return values._replace(rows=self._numbers[values.rows])


def shares_of(components: Indices | Counts) -> list[Flags]:
    """Masks that part the records into whole components, few enough to be held at once. Lone records are in none."""
    _, numbers, sizes = np.unique(components, return_inverse=True, return_counts=True)
    shares = np.where(sizes > 1, np.cumsum(sizes * (sizes > 1)) // _RECORDS_AT_ONCE, -1)
    return [(shares == share)[numbers] for share in np.unique(shares[shares >= 0])]


def chosen_batches(source: Source, chosen: Flags) -> list[Batch]:
    """Scan a source, and keep the flagged records."""

    def take(start: int, batch: Batch) -> Batch:
        return batch.take(np.flatnonzero(chosen[start : start + len(batch)]).astype(np.int32))

    return list(on_all_cores(lambda scanned: take(*scanned), source.scan(lambda batch: batch)))


def values_in(feature: Feature, batches: Sequence[Batch]) -> Values:
    """A feature's values in at least one batch, with the records numbered from 0 through all of them."""
    rows, digests, tuples = zip(*on_all_cores(feature.values, batches), strict=True)
    starts = np.cumsum([0, *map(len, batches)], dtype=np.int32)
    return Values(np.concatenate(list(map(np.add, rows, starts))), np.concatenate(digests), pa.concat_arrays(tuples))
