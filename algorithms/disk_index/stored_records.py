"""The records in a store. Their cells are kept, so that a split or a later format can work from them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.algorithms.disk_index.storage.chunks import NumberedRows
from erbench.algorithms.disk_index.store import Store
from erbench.core.kernels import Counts, Indices
from erbench.features import Batch
from erbench.rules import Rules

_CHUNK = 1024
"""Records that are compressed together, and so read and written again when one of them is removed."""


class StoredBatch(NamedTuple):
    """Records with their rising numbers in a store, and the steps with which they came."""

    numbers: Counts
    steps: Indices
    batch: Batch


class RankedIds(NamedTuple):
    """Records' ids, each with its rank: its step, and then its length.

    The oldest of some records is the one of the lowest rank, and among those the one whose id is first by bytes.
    """

    ranks: Counts
    ids: pa.LargeStringArray


def steps_of(ranks: Counts) -> Indices:
    """The steps with which the records of these ranks came."""
    return (ranks >> 32).astype(np.int32)


class StoredRecords:
    """The cells of a store's records, by their numbers, which rise in the order of their arrival."""

    def __init__(self, store: Store, rules: Rules) -> None:
        self._rows = NumberedRows(store.chunks("cells", "lz4"), _CHUNK)
        self._rules, self._by_source = rules, store.facts["by_source"]

    @property
    def end(self) -> int:
        """The number that the next record will get. All so far are smaller."""
        return self._rows.end

    def ids(self, batch: Batch) -> pa.LargeStringArray:
        """The ids by which the store knows a batch's records."""
        return batch.ids(self._rules.id, self._by_source)

    def ranked(self, stored: StoredBatch) -> RankedIds:
        """The same ids, with their ranks."""
        ids = self.ids(stored.batch)
        return RankedIds(stored.steps.astype(np.int64) << 32 | pc.utf8_length(ids).to_numpy(), ids)

    def ranked_at(self, numbers: Counts) -> RankedIds:
        """The ids and ranks of the records with these numbers, in the order given. Their other cells are not read."""
        wanted, places = np.unique(numbers, return_inverse=True)
        parts = [self.ranked(stored) for stored in self.at(wanted, only=())]
        ranks = np.concatenate([np.empty(0, np.int64), *(part.ranks for part in parts)])
        ids = pa.chunked_array([part.ids for part in parts], pa.large_string()).combine_chunks()
        return RankedIds(ranks[places], ids.take(places))

    def numbered(self, new: Iterable[tuple[Indices, Batch]]) -> Iterator[StoredBatch]:
        """Give new batches, each after its steps, the numbers that they will have if they are stored in this order."""
        start = self.end
        for steps, batch in new:
            yield StoredBatch(np.arange(start, start + len(batch)), steps, batch)
            start += -(-len(batch) // self._rows.size) * self._rows.size

    def encoded(self, new: StoredBatch) -> list[bytes]:
        """A numbered batch in compressed chunks, for `extend`. Any thread may call it."""
        rows = new.batch.cells.append_column("step", pa.array(new.steps))
        return self._rows.encoded(rows.replace_schema_metadata({"source": new.batch.source}), new.numbers)

    def extend(self, chunks: Iterable[bytes]) -> None:
        """Store the chunks of the next numbered batch."""
        self._rows.extend(chunks)

    def at(self, numbers: Counts | None, only: Sequence[str] | None = None) -> Iterator[StoredBatch]:
        """Yield those of the records with these sorted numbers that have not been erased, or all for None.

        With `only`, just the ids and those columns are decompressed.
        """
        read: Sequence[str | int] = () if only is None else (*dict.fromkeys([self._rules.id, *only]), -2, -1)
        for records, rows in self._rows.between(0, self.end, read) if numbers is None else self._rows.at(numbers, read):
            cells, source = rows.remove_column(rows.num_columns - 1), rows.schema.metadata[b"source"].decode()
            yield StoredBatch(records, rows.columns[-1].to_numpy(), Batch(cells, source, self._rules.markers))

    def batches(self, numbers: Counts | None, only: Sequence[str] | None = None) -> Iterator[Batch]:
        """As `at`, without the records' numbers and steps."""
        return (stored.batch for stored in self.at(numbers, only))

    def held(self, numbers: Counts | None) -> Counts:
        """Those of some sorted numbers, or of all, that have a record."""
        return np.concatenate([np.empty(0, np.int64), *(stored.numbers for stored in self.at(numbers, only=()))])

    def source_sizes(self, numbers: Counts | None) -> Counter[str]:
        """How many of the records with these sorted numbers, or of all, each source has."""
        sizes = Counter[str]()
        for batch in self.batches(numbers, only=()):
            sizes[batch.source] += len(batch)
        return sizes

    def erase(self, numbers: Counts) -> None:
        """Drop the records with these sorted numbers. The commit erases their cells."""
        self._rows.erase(numbers)
