"""What `within` and `near` share: a value is a point, which a cell is read as, and travels as a few 64-bit words."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Counts, Indices, as_texts
from erbench.features.batch import Batch
from erbench.features.conditions.cell_kinds import CountingKinds
from erbench.features.feature import Values
from erbench.features.fields import Field
from erbench.values.lists import first_in_each_row
from erbench.values.placeholders import Placeholder


class Points(NamedTuple):
    """The points that could be read in a field, each with the row of its record and the text that it was."""

    rows: Indices
    texts: pa.LargeStringArray
    digests: Digests
    words: NDArray[Any]


@dataclass(frozen=True)
class Distance(CountingKinds):
    """A condition that reads its cells as points, and holds for two that are at most some distance apart.

    Its keys are the cells of a grid about as fine as that distance. A fixed share of the points in one cell match each
    other, so the candidate pairs stay within a constant factor of the matches and the points, however dense they lie.
    """

    pair_cost = 0.5

    @abstractmethod
    def points(self, batch: Batch, field: Field) -> Points:
        """Return the points of one field. The totals must be known."""

    @abstractmethod
    def texts(self, batch: Batch, field: Field) -> tuple[Indices, pa.LargeStringArray]:
        """Return the row and the text of each of a field's values that is not missing, readable or not."""

    def values(self, batch: Batch) -> Values:
        points = self._distinct(batch)
        return Values(points.rows, points.digests, packed(points.words))

    def describe(self, record: Batch) -> list[str]:
        return [*dict.fromkeys(text for field in self.pool for text in self.texts(record, field)[1].to_pylist())]

    def describe_value(self, record: Batch, position: int) -> str:
        return str(self._distinct(record).texts[position].as_py())

    def counted(self, kinds: Counts, field: Field, source: str) -> Digests:
        """Return the items that count a field's cells of these kinds, both in their source and in all."""
        return np.concatenate([self.items(field, source)[kinds], self.items(field, None)[kinds]])

    def _distinct(self, batch: Batch) -> Points:
        rows, texts, digests, words = zip(*(self.points(batch, field) for field in self.pool), strict=True)
        every = Points(np.concatenate(rows), pa.concat_arrays(texts), np.concatenate(digests), np.concatenate(words))
        kept = first_in_each_row(every.rows, every.digests)
        return Points(every.rows[kept], every.texts.take(kept), every.digests[kept], every.words[kept])


def with_zeros(batch: Batch) -> Batch:
    """Return the batch as a column of numbers needs it, in which 0000 is no placeholder."""
    return Batch(batch.cells, batch.source, batch.markers.without(Placeholder.ZEROS))


def packed(words: NDArray[Any]) -> pa.FixedSizeBinaryArray:
    """Return each row of a table of 64-bit words as one binary value, which every engine can move unchanged."""
    buffers = [None, pa.py_buffer(words.ravel())]
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(8 * words.shape[1]), len(words), buffers)


def unpacked(values: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """Return an array of values of one width as a table of 64-bit words, with a row for each value."""
    width = values.type.byte_width
    words = np.frombuffer(values.buffers()[1] or b"", dtype, len(values) * width // 8, values.offset * width)
    return np.require(words.reshape(-1, width // 8), requirements=["ALIGNED"])


def digest_rows(words: NDArray[Any]) -> Digests:
    """Return the digest of the bytes of each row of a table of 64-bit words. Not even a row of zeros is missing."""
    return digest_texts(as_texts(np.arange(len(words) + 1) * 8 * words.shape[1], words.ravel().view(np.uint8)))
