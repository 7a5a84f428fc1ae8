"""Comparing one field of two records in the way that its kind calls for, beside what chance would give."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Indices, Similarities
from erbench.model.levels import EQUAL, levels_of
from erbench.model.pairs import OnPairs, Pairs
from erbench.model.roles import role_measures
from erbench.model.roles.field_kinds import WHOLE_RECORD
from erbench.model.roles.field_table import CodedField
from erbench.model.tfidf import TokenSets

FieldMeasure = Callable[[Indices, Indices, Indices, Indices], Similarities]
"""Takes two arrays of values that differ, and then those of their records."""
WORDED = frozenset({"street", "container", "text", "organisation", "title", "code in title"})
"""The kinds of field that are compared by their weighted tokens."""
LONGEST_SPELT_TITLE = 300
_PRIOR_PAIRS = 200
"""The weight of the prior beside the random pairs, which are few in a tiny file."""
_MEASURES: dict[str, Callable[[pl.Series], OnPairs]] = {
    **dict.fromkeys(["given name", "middle name", "family name"], role_measures.name),
    **dict.fromkeys(["name suffix", "gender", "document number", "variant"], role_measures.equal),
    **dict.fromkeys(["birth date", "event date", "date"], role_measures.date),
    **dict.fromkeys(["birth year", "age", "year"], role_measures.years),
    **dict.fromkeys(["house", "unit", "numbers in title", "colour or size in title"], role_measures.word_set),
    "coordinates": role_measures.distance,
    "mail": role_measures.mail,
    "amount": role_measures.ratio,
}


class FieldComparison(NamedTuple):
    """All that a worker needs to compare one field."""

    field: CodedField
    frequencies: Counts
    """For each value, how many of `records` records have it."""
    records: int
    chance: float
    """The least chance of equal values."""
    measure: FieldMeasure | None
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
                alike[differ] = self.measure(left[differ], right[differ], ones[rows[differ]], others[rows[differ]])
            elif not self.measure:
                alike[left != right] = 0
            commoner = np.maximum(self.frequencies[left], self.frequencies[right])
            if len(lefts) > 1:
                is_better = ~(alike <= best[rows])
                rows, alike, commoner = rows[is_better], alike[is_better], commoner[is_better]
            best[rows], frequencies[rows] = alike, commoner
        return best, frequencies, either_has


def field_measure(kind: str, values: pl.Series, tokens: TokenSets | None, records: TokenSets | None) -> FieldMeasure:
    """The measure for a kind of field, ready for its distinct `values`.

    `tokens` are those of the values if the kind is `WORDED`, and `records` those of the whole records of free text.
    """
    if kind == WHOLE_RECORD:
        return partial(_cosine, records)
    if tokens is None:
        return partial(_of_values, _MEASURES.get(kind, role_measures.spelling)(values))
    if kind == "organisation":
        return partial(_wording, tokens.flattened(), None, role_measures.spelling(values, characters_for_an_edit=10))
    if kind in ("title", "code in title"):  # its words may have strayed to any column
        by_edits = role_measures.spelling(values.str.head(LONGEST_SPELT_TITLE)) if kind == "title" else None
        return partial(_wording, tokens, records, by_edits)
    return partial(_coverage, tokens)


def _of_values(measure: OnPairs, left: Indices, right: Indices, ones: Indices, others: Indices) -> Similarities:
    return measure(left, right)


def _cosine(records: TokenSets | None, left: Indices, right: Indices, ones: Indices, others: Indices) -> Similarities:
    assert records
    return np.minimum(records.similarities(ones, others), 0.99)


def _shares(
    values: TokenSets, records: TokenSets | None, left: Indices, right: Indices, ones: Indices, others: Indices
) -> tuple[Similarities, Similarities]:
    """How much of each value the other has, or the other's record: the larger of the two shares, and the smaller."""
    context, ours, theirs = (values, left, right) if records is None else (records, ones, others)
    shares = values.coverage(left, context, theirs), values.coverage(right, context, ours)
    return np.maximum(*shares), np.minimum(*shares)


def _coverage(values: TokenSets, left: Indices, right: Indices, ones: Indices, others: Indices) -> Similarities:
    """For a street or a list of authors, of which one record often has only a part."""
    larger, smaller = _shares(values, None, left, right, ones, others)
    return np.minimum(0.85 * larger + 0.15 * smaller, 0.99)


def _wording(values: TokenSets, records: TokenSets | None, by_edits: OnPairs | None, *pairs: Indices) -> Similarities:
    """For a title or a name, where a word that is added says less against a match than one that is replaced."""
    (larger, smaller), (left, right) = _shares(values, records, *pairs), pairs[:2]
    is_slip = smaller >= 0.9
    if by_edits:
        rows = np.flatnonzero(~is_slip & (larger >= 0.25))
        is_slip[rows] = by_edits(left[rows], right[rows]) >= role_measures.SLIP
    levels = np.array([role_measures.SLIP, role_measures.SHORT_FORM, role_measures.PARTLY, 0.3], np.float32)
    return np.select([is_slip, larger >= 0.93, larger >= 0.72, larger >= 0.45], levels)
