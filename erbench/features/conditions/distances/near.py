"""`near`: places at most so many kilometres apart, along the great circle."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.deferred_imports import pl
from erbench.core.digests import Digests
from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.entities.candidates import Side
from erbench.errors import InputError
from erbench.features.batch import Batch
from erbench.features.condition import TOLERANCE
from erbench.features.conditions.cell_kinds import column_label, unread_note
from erbench.features.conditions.distances.distance import Distance, Points, digest_rows, unpacked, with_zeros
from erbench.features.feature import Keys, Plan
from erbench.features.fields import Field
from erbench.values.numbers import bare_numbers

EARTH_KM = 6371.0088
"""The Earth's mean radius, by WGS 84."""
_LIMITS = 90, 180
_NO_PLACE, _NULL_ISLAND, _PLACE = range(3)
_LEAST_REACH = 1e-10
"""Of the index, in radii, which is under a millimetre. A finer grid would be lost in the rounding of floats."""


@dataclass(frozen=True)
class Near(Distance):
    """The condition that two places are at most `km` apart on a sphere. A field is a latitude and a longitude.

    A value is the place's unit vector, to which neither the date line nor a pole is special. 0, 0 is no place.
    """

    km: float
    kinds = _PLACE + 1

    @property
    def demand(self) -> str:
        return f"{self.subject} at most {self.km:g} km apart"

    def count(self, batch: Batch) -> Digests:
        kinds = {field: _read(*_cells(batch, field)[1:])[1] for field in self.pool}
        return np.concatenate([self.counted(counts, field, batch.source) for field, counts in kinds.items()])

    @property
    def reads_numbers(self) -> bool:
        return True

    def notes(self) -> list[str]:
        notes = []
        for field in self.pool:
            unread, zeros, _ = self.seen(field, None)
            notes += unread_note(field, "place", unread)
            if zeros:
                notes.append(f"{field.label}: 0, 0 is taken for an unknown place, in {zeros:,} of its cells.")
        return notes

    def texts(self, batch: Batch, field: Field) -> tuple[Indices, pa.LargeStringArray]:
        rows, *cells = _cells(batch, field)
        return rows, _joined(*cells)

    def points(self, batch: Batch, field: Field) -> Points:
        rows, *cells = _cells(batch, field)
        texts, (degrees, kinds) = _joined(*cells), _read(*cells)
        if len(texts) and not self.seen(field, batch.source)[_NULL_ISLAND:].any():
            raise InputError(
                f"{column_label(field, batch.source)}: no cell is a place, such as {texts[0].as_py()!r}. Name the "
                "latitude, from -90 to 90, and then the longitude, from -180 to 180, both in decimal degrees."
            )
        kept = np.flatnonzero(kinds == _PLACE)
        north, east = np.radians(degrees[kept]).T
        vectors = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        return Points(rows[kept], texts.take(kept), digest_rows(degrees[kept]), vectors)

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        """Half the angle between two unit vectors has the tangent |a - b| / |a + b|, which is precise at any size."""
        vectors = unpacked(values, np.float64)
        one, other = vectors.take(ones, axis=0), vectors.take(others, axis=0)
        apart, together = (np.sqrt(np.einsum("ij,ij->i", axis, axis)) for axis in (one - other, one + other))
        return np.asarray(np.arctan2(apart, together) <= self._half_angle)

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """A place is indexed under its cube of a grid in space, whose edge is a little over twice the longest chord.

        So its partners lie in the eight cubes around its nearest corner. It probes those that come later in the grid's
        order, and a partner in an earlier one finds it in the same way.
        """
        edge = 2.001 * max(2 * math.sin(min(self._half_angle, math.pi / 2)), _LEAST_REACH)
        spots = unpacked(values, np.float64) / edge
        cubes = np.floor(spots).astype(np.int64)
        towards = np.where(spots - cubes < 0.5, -1, 1)
        parts = [Keys.one_each(digest_rows(cubes))]
        for axes in filter(any, product((0, 1), repeat=3)):
            owners = np.flatnonzero(towards[:, axes.index(1)] > 0).astype(np.int32)
            beside = digest_rows(cubes[owners] + towards[owners] * axes)
            parts.append(Keys(owners, beside, np.full(len(owners), Side.PROBE, np.uint8)))
        return Keys.joining(parts)

    @property
    def _half_angle(self) -> float:
        return (self.km + TOLERANCE) / EARTH_KM / 2


def _cells(batch: Batch, field: Field) -> tuple[Indices, pa.LargeStringArray, pa.LargeStringArray]:
    """The row, latitude and longitude of each place that has both.

    Two lists are paired item by item, since other pairs would be places that nobody gave. Cells of unequal lengths
    stay whole, and so cannot be read.
    """
    batch = with_zeros(batch)
    columns = [batch.column(part.column) for part in field.parts]
    items = [column.items() for column in columns]
    are_even = np.equal(*(np.bincount(listed.rows, minlength=len(batch)) for listed in items))
    rows = np.append(items[0].rows[are_even[items[0].rows]], np.flatnonzero(~are_even)).astype(np.int32)
    north, east = (
        pa.concat_arrays([listed.column.texts().filter(are_even[listed.rows]), column.texts().filter(~are_even)])
        for listed, column in zip(items, columns, strict=True)
    )
    has_both = pc.and_(north.is_valid(), east.is_valid()).to_numpy(False)
    return rows[has_both], north.filter(has_both), east.filter(has_both)


def _joined(*cells: pa.LargeStringArray) -> pa.LargeStringArray:
    return pc.binary_join_element_wise(*cells, pa.scalar(" ", pa.large_string()))


def _read(*cells: pa.LargeStringArray) -> tuple[Scores, Counts]:
    """Each place's latitude and longitude, and its kind.

    A number that is grouped in thousands is out of range, so the range tells the decimal mark of 47,498.
    """
    columns = []
    for texts, limit in zip(cells, _LIMITS, strict=True):
        bare = bare_numbers(pl.Series(texts).str.strip_suffix("°"))
        point, comma = (part.cast(pl.Float64).fill_null(np.inf).to_numpy() for part in bare)
        columns.append(np.where(abs(point) <= limit, point, comma))
    degrees = np.column_stack(columns) + 0.0  # which makes -0 a plain 0
    kinds = np.where(degrees.any(axis=1), _PLACE, _NULL_ISLAND)
    return degrees, np.where((abs(degrees) <= _LIMITS).all(axis=1), kinds, _NO_PLACE)
