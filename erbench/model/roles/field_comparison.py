"""Comparing one field of two records in the way that its kind calls for, beside what chance would give."""

from itertools import product
from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Indices, Similarities
from erbench.model.levels import EQUAL, levels_of
from erbench.model.pairs import Pairs
from erbench.model.roles.field_table import CodedField
from erbench.model.roles.role_measures import OnValues

_PRIOR_PAIRS = 200
"""The weight of the prior beside the random pairs, which are few in a tiny file."""


class FieldComparison(NamedTuple):
    """One field of some records, with its measure and its frequencies."""

    field: CodedField
    frequencies: Counts
    """For each value, how many of `records` records have it."""
    records: int
    chance: float
    """The least chance of equal values."""
    measure: OnValues | None
    """None will do for comparing each record with itself."""
    chances: Similarities = np.ones(EQUAL + 1, np.float32)
    """How often random pairs have each level of agreement."""

    def with_chances(self, at_random: Pairs) -> "FieldComparison":
        """The same, with the `chances` that these pairs show."""
        seen = np.bincount(levels_of(self._best(*at_random)[0]), minlength=EQUAL + 2)[: EQUAL + 1]
        prior = np.minimum([1, 0.02, 30 * self.chance, 10 * self.chance, 3 * self.chance, self.chance], [1, *[0.2] * 5])
        chances = (seen + _PRIOR_PAIRS * prior + 0.2) / (seen.sum() + _PRIOR_PAIRS)
        return self._replace(chances=np.minimum(chances, 1).astype(np.float32))

    def features(self, ones: Indices, others: Indices) -> Similarities:
        """For pairs of records, their similarity, and the chance that two unrelated records are that alike.

        Where only one has a value, the similarity is NaN and the chance is 1. Where neither has, both are NaN.
        """
        features = np.empty((2, len(ones)), np.float32)
        features[0], frequencies, either_has = self._best(ones, others)
        levels = levels_of(features[0])
        # The pair itself is no evidence of how common its value is.
        of_equal = self.chance + np.maximum(frequencies - 1 - (levels == EQUAL), 0) / self.records
        # No near miss is better evidence than the commoner of its two values would be.
        of_near = np.maximum(self.chances[np.minimum(levels, EQUAL)], of_equal / 10)
        features[1] = np.minimum(np.where(levels == EQUAL, of_equal, of_near), 1)
        features[1, levels > EQUAL] = 1
        features[1, ~either_has] = np.nan
        return features

    def _best(self, ones: Indices, others: Indices) -> tuple[Similarities, Counts, np.ndarray]:
        """The similarity of each pair's nearest two values, the frequency of the commoner, and whether it has any."""
        best, frequencies = np.full(len(ones), np.nan, np.float32), np.zeros(len(ones), np.int64)
        lefts, rights = self.field.codes.take(ones, axis=1), self.field.codes.take(others, axis=1)
        either_has = np.maximum(lefts, rights).max(axis=0) >= 0
        if self.field.counterparts is not None:
            ours, theirs = self.field.counterparts[ones], self.field.counterparts[others]
            is_swapped = ((lefts[0] == theirs) & (theirs >= 0)) | ((ours == rights[0]) & (ours >= 0))
            rights[0] = np.where(is_swapped & (lefts[0] != rights[0]) & (ours != theirs), theirs, rights[0])
        for left, right in product(lefts, rights):
            rows = np.flatnonzero(np.minimum(left, right) >= 0)
            left, right, alike = left[rows], right[rows], np.ones(len(rows), np.float32)
            if self.measure and len(differ := np.flatnonzero(left != right)):
                alike[differ] = self.measure(left[differ], right[differ], Pairs(ones, others).take(rows[differ]))
            elif not self.measure:
                alike[left != right] = 0
            commoner = np.maximum(self.frequencies[left], self.frequencies[right])
            if len(lefts) > 1:
                is_better = ~(alike <= best[rows])
                rows, alike, commoner = rows[is_better], alike[is_better], commoner[is_better]
            best[rows], frequencies[rows] = alike, commoner
        return best, frequencies, either_has
