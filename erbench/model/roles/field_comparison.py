"""Comparing one field of two records in the way that its kind calls for, beside what chance would give."""

from itertools import product
from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Indices, Similarities, kernel
from erbench.model.levels import EQUAL, LEVELS, levels_of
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
        seen = np.bincount(levels_of(self.features(*at_random)[0]), minlength=EQUAL + 2)[: EQUAL + 1]
        prior = np.minimum([1, 0.02, 30 * self.chance, 10 * self.chance, 3 * self.chance, self.chance], [1, *[0.2] * 5])
        chances = (seen + _PRIOR_PAIRS * prior + 0.2) / (seen.sum() + _PRIOR_PAIRS)
        return self._replace(chances=np.minimum(chances, 1).astype(np.float32))

    def features(self, ones: Indices, others: Indices) -> Similarities:
        """For pairs of records, their similarity, and the chance that two unrelated records are that alike.

        Where only one has a value, the similarity is NaN and the chance is 1. Where neither has, both are NaN.
        """
        features = np.full((2, len(ones)), np.nan, np.float32)
        lefts, rights = self.field.codes.take(ones, axis=1), self.field.codes.take(others, axis=1)
        if self.field.counterparts is not None:
            ours, theirs = self.field.counterparts.take(ones), self.field.counterparts.take(others)
            is_swapped = ((lefts[0] == theirs) & (theirs >= 0)) | ((ours == rights[0]) & (ours >= 0))
            np.copyto(features[1], 1, where=is_swapped)  # one has a value, even if the swap takes it away
            np.copyto(rights[0], theirs, where=is_swapped & (lefts[0] != rights[0]) & (ours != theirs))
        for left, right in product(lefts, rights):
            differ = np.flatnonzero((left != right) & (np.minimum(left, right) >= 0))
            alike = np.zeros(len(differ), np.float32)
            if self.measure and len(differ):
                alike[:] = self.measure(left[differ], right[differ], Pairs(ones, others).take(differ))
            _keep_nearest(left, right, alike, self.frequencies, self.records, self.chance, self.chances, features)
        return features


@kernel
def _keep_nearest(
    lefts: Indices,
    rights: Indices,
    of_different: Similarities,
    frequencies: Counts,
    records: int,
    least_chance: float,
    chances: Similarities,
    features: Similarities,
) -> None:
    """Write the features of each pair whose values are nearer than any before. `of_different` has the unequal ones."""
    taken = 0
    for pair in range(len(lefts)):
        left, right = lefts[pair], rights[pair]
        if min(left, right) < 0:
            if max(left, right) >= 0 and np.isnan(features[1, pair]):
                features[1, pair] = 1
            continue
        alike = np.float32(1) if left == right else of_different[taken]
        taken += left != right
        if not alike <= features[0, pair]:
            level = 0
            for border in LEVELS:
                level += int(alike >= np.float32(border))
            # The pair itself is no evidence of how common its value is.
            others = max(max(frequencies[left], frequencies[right]) - 1 - (level == EQUAL), 0)
            of_equal = least_chance + others / records
            # No near miss is better evidence than the commoner of its two values would be.
            chance = of_equal if level == EQUAL else max(chances[level], of_equal / 10)
            features[0, pair], features[1, pair] = alike, 1 if np.isnan(alike) else min(chance, 1)
