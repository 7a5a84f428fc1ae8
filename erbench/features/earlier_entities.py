"""Entities to start from (Molnár §5), as one more decisive feature: so every algorithm and stage knows them."""

from copy import copy
from typing import Self

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, constant, digest_texts
from erbench.core.kernels import Indices
from erbench.entities.lookup import Lookup
from erbench.errors import InputError
from erbench.features.batch import Batch
from erbench.features.equality import EqualityFeature, digests_as_values
from erbench.features.feature import Values
from erbench.features.totals import Totals


class EarlierEntities(EqualityFeature):
    """A feature under which two records match if an earlier result had them in one entity.

    `records` and `entities` are that result's ids and entities, and messages call it by `label`. A record's one tuple
    is the entity that it was in, and a new record has none.
    """

    def __init__(self, label: str, id_column: str, records: pa.Array, entities: pa.Array, has_sources: bool) -> None:
        self.name, self.columns, self.conditions = "earlier entities", (), ()
        self._label, self._id_column, self._has_sources = label, id_column, has_sources
        self._records, self._entities = Lookup(digest_texts(records)), entities
        self._found = 0

    @property
    def needs_totals(self) -> bool:
        return True

    def count(self, batch: Batch) -> Digests:
        return constant("found", int(np.count_nonzero(self._positions(batch) >= 0)))

    def given(self, totals: Totals) -> Self:
        ready = copy(self)
        ready._found = int(totals.counts.sum())
        if totals.records and len(self._entities) and not ready._found:
            raise InputError(f"{self._label}: none of its ids is in the input. Check the files, and their names.")
        return ready

    def notes(self) -> list[str]:
        gone = len(self._entities) - self._found
        return [f"{self._label}: {gone:,} of its ids are not in the input, and were passed over."] if gone else []

    def values(self, batch: Batch) -> Values:
        positions = self._positions(batch)
        digests = np.zeros((len(batch), 2), np.uint64)
        digests[positions >= 0] = digest_texts(self._entities.take(positions[positions >= 0]))
        return digests_as_values([digests])

    def describe(self, record: Batch, digest: Digests) -> str:
        return str(self._entities[int(self._positions(record)[0])].as_py())

    def _positions(self, batch: Batch) -> Indices:
        return self._records.positions(digest_texts(batch.ids(self._id_column, self._has_sources)))
