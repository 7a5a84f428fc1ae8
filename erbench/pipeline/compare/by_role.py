"""Comparing records field by field, each in the way that its role calls for, beside what chance would give."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from erbench.core.kernels import Counts, Indices, Similarities
from erbench.pipeline.compare import role_measures
from erbench.pipeline.compare.similarities import OnPairs
from erbench.pipeline.compare.vectors import Comparing
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import Engine
from erbench.pipeline.levels import EQUAL, levels_of
from erbench.pipeline.pairs import Pairs
from erbench.pipeline.roles.field_kinds import WHOLE_RECORD, RoleField, fields_of
from erbench.pipeline.roles.field_values import FieldValues
from erbench.pipeline.roles.priors import PRIORS
from erbench.pipeline.roles.role import Role
from erbench.pipeline.tfidf import TokenSets, token_sets
from erbench.rules.base_model import Name
from erbench.tables.cells import from_polars

_RANDOM_PAIRS = 50_000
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
_ONE_FOR_EACH = {"birth date", "personal number", "phone", "mail", "document number", "model code", "code"}
_FEWEST_HOLDERS = 6


class CompareByRole(Comparing):
    """Compares each column as its role calls for. `roles` maps columns to their roles.

    Each field gives two features: how alike the two values are, and how likely two unrelated records are to be that
    alike. That chance is 1 where only one of them has a value, and missing where neither has.
    """

    kind = "compare_by_role"

    roles: Annotated[dict[Name, Role], Field(min_length=1)]

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) and isinstance(value.get("roles"), dict) else {"roles": value}

    @property
    def fields(self) -> list[RoleField]:
        """The fields that the roles give, in the order of their features."""
        return fields_of(self.roles)

    @property
    def features(self) -> list[tuple[str, str]]:
        """The field's name and "similarity" or "chance", for each dimension of a vector."""
        return [(field.name, feature) for field in self.fields for feature in ("similarity", "chance")]

    def columns_read(self) -> Sequence[str]:
        return [name for name, role in self.roles.items() if role != "bookkeeping"]

    def serialise(self) -> dict[str, Any]:
        return {self.kind: dict(self.roles)}

    def values(self, corpus: Corpus, pairs: Pairs, engine: Engine) -> Similarities:
        reader, values = FieldValues(corpus, self.roles), np.empty((len(self.features), len(pairs.ones)), np.float32)
        ends = np.random.default_rng(0).integers(max(len(corpus), 1), size=(2, _RANDOM_PAIRS), dtype=np.int32)
        at_random = Pairs.distinct((ends[0], ends[1]))
        at_random = at_random.take(corpus.originals[at_random.ones] != corpus.originals[at_random.others])
        for number, field in enumerate(self.fields):
            compared = _prepare(field, reader, corpus).with_chances(at_random)
            for span, found in engine.map(
                f"Comparing {field.name}", _FieldComparison.features, compared, pairs, 1 << 17
            ):
                values[2 * number : 2 * number + 2, span] = found
        return values


class _FieldComparison(NamedTuple):
    """All that a worker needs to compare one field."""

    codes: Indices
    """For each of a record's values and each record, the value's number, or -1."""
    frequencies: Counts
    """For each value, how many records have it. Copies of a record count once."""
    measure: Callable[[Indices, Indices, Indices, Indices], Similarities]
    """Of two arrays of values, and then of their records."""
    chance: float
    records: int
    counterparts: Indices | None = None
    """For a part of a name, each record's other part, with which it may have changed places."""
    chances: Similarities = np.ones(EQUAL + 1, np.float32)
    """How often random pairs have each level of agreement."""

    def with_chances(self, at_random: Pairs) -> "_FieldComparison":
        """The same, with the `chances` that these pairs show."""
        seen = np.bincount(levels_of(self._best(*at_random)[0]), minlength=EQUAL + 2)[: EQUAL + 1]
        prior = np.minimum([1, 0.02, 30 * self.chance, 10 * self.chance, 3 * self.chance, self.chance], [1, *[0.2] * 5])
        chances = (seen + _PRIOR_PAIRS * prior + 0.2) / (seen.sum() + _PRIOR_PAIRS)
        return self._replace(chances=np.minimum(chances, 1).astype(np.float32))

    def features(self, ones: Indices, others: Indices) -> Similarities:
        """The similarity and its chance, for pairs of records."""
        alike, frequencies = self._best(ones, others)
        levels, has = levels_of(alike), self.codes.max(axis=0) >= 0
        # The pair itself is no evidence of how common its value is.
        of_equal = self.chance + np.maximum(frequencies - 1 - (levels == EQUAL), 0) / self.records
        # No near miss is better evidence than the commoner of its two values would be.
        of_near = np.maximum(self.chances[np.minimum(levels, EQUAL)], of_equal / 10)
        chances = np.minimum(np.where(levels == EQUAL, of_equal, of_near), 1)
        return np.stack([alike, np.where(np.isnan(alike), np.where(has[ones] | has[others], 1, np.nan), chances)])

    def _best(self, ones: Indices, others: Indices) -> tuple[Similarities, Counts]:
        """The similarity of each pair's nearest two values, and the frequency of the commoner."""
        best, frequencies = np.full(len(ones), np.nan, np.float32), np.zeros(len(ones), np.int64)
        lefts, rights = self.codes[:, ones], self.codes[:, others]
        if self.counterparts is not None:
            ours, theirs = self.counterparts[ones], self.counterparts[others]
            is_swapped = ((lefts[0] == theirs) & (theirs >= 0)) | ((ours == rights[0]) & (ours >= 0))
            rights[0] = np.where(is_swapped & (lefts[0] != rights[0]) & (ours != theirs), theirs, rights[0])
        for left, right in product(lefts, rights):
            rows = np.flatnonzero((left >= 0) & (right >= 0))
            alike = self.measure(left[rows], right[rows], ones[rows], others[rows])
            rows, alike = rows[is_better := ~(alike <= best[rows])], alike[is_better]
            best[rows], frequencies[rows] = (
                alike,
                np.maximum(self.frequencies[left[rows]], self.frequencies[right[rows]]),
            )
        return best, frequencies


def _prepare(field: RoleField, reader: FieldValues, corpus: Corpus) -> _FieldComparison:
    chance, is_original = PRIORS[field.kind].chance, corpus.originals == np.arange(len(corpus))
    records = max(int(is_original.sum()), 1)
    if field.kind == WHOLE_RECORD:
        codes = np.where(corpus.tokens.offsets[1:] > corpus.tokens.offsets[:-1], corpus.originals, -1)[None]
        return _FieldComparison(codes, np.ones(len(corpus), np.int64), partial(_cosine, corpus.tokens), chance, records)
    columns, other_part = reader.of(field), {"given name": "family name", "family name": "given name"}.get(field.kind)
    columns += reader.of(field._replace(kind=other_part))[:1] if other_part else []
    coded = from_polars(pl.concat([column.alias("") for column in columns])).dictionary_encode()
    codes, values = coded.indices.fill_null(-1).to_numpy().reshape(len(columns), -1).copy(), pl.Series(coded.dictionary)
    frequencies = np.bincount(codes[(codes >= 0) & is_original], minlength=len(values))
    codes, counterparts = (codes[:-1], codes[-1]) if other_part else (codes, None)
    if field.kind in _ONE_FOR_EACH:
        codes[np.isin(codes, _placeholders(codes, frequencies, corpus))] = -1
    measure: Callable[..., Similarities]
    if field.kind in ("street", "container", "text"):
        measure = partial(_coverage, token_sets(values.to_frame(), frequencies))
    elif field.kind == "organisation":
        sets = token_sets(values.to_frame(), frequencies).flattened()
        measure = partial(_wording, sets, None, role_measures.spelling(values, characters_for_an_edit=10))
    elif field.kind in ("title", "code in title"):  # its words may have strayed to any column
        by_edits = role_measures.spelling(values.str.head(300)) if field.kind == "title" else None
        measure = partial(_wording, token_sets(values.to_frame(), frequencies), corpus.tokens, by_edits)
    else:
        measure = partial(_of_values, _MEASURES.get(field.kind, role_measures.spelling)(values))
    return _FieldComparison(codes, frequencies, measure, chance, records, counterparts)


def _placeholders(codes: Indices, frequencies: Counts, corpus: Corpus) -> Indices:
    """The values that far more records have than is usual in their field, and records that are otherwise unlike."""
    usual = np.quantile(frequencies, 0.9) if len(frequencies) else 0
    is_suspect = np.append(frequencies >= max(_FEWEST_HOLDERS, 5 * usual), False)
    slots, records = np.nonzero(is_suspect[codes] & (corpus.originals == np.arange(len(corpus))))
    order = np.argsort(codes[slots, records], kind="stable")
    values, records = codes[slots, records][order], records[order].astype(np.int32)
    is_pair = values[1:] == values[:-1]
    is_unlike = corpus.tokens.similarities(records[1:][is_pair], records[:-1][is_pair]) < 0.25
    votes = np.bincount(values[1:][is_pair], 2 * is_unlike - 1)
    return np.flatnonzero(votes > 0).astype(np.int32)


def _of_values(measure: OnPairs, left: Indices, right: Indices, ones: Indices, others: Indices) -> Similarities:
    return measure(left, right)


def _cosine(records: TokenSets, left: Indices, right: Indices, ones: Indices, others: Indices) -> Similarities:
    return np.where(left == right, np.float32(1), np.minimum(records.similarities(ones, others), 0.99))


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
    return np.where(left == right, np.float32(1), np.minimum(0.85 * larger + 0.15 * smaller, 0.99))


def _wording(values: TokenSets, records: TokenSets | None, by_edits: OnPairs | None, *pairs: Indices) -> Similarities:
    """For a title or a name, where a word that is added says less against a match than one that is replaced."""
    (larger, smaller), (left, right) = _shares(values, records, *pairs), pairs[:2]
    is_slip = smaller >= 0.9
    if by_edits:
        rows = np.flatnonzero(~is_slip & (larger >= 0.25))
        is_slip[rows] = by_edits(left[rows], right[rows]) >= role_measures.SLIP
    levels = np.array([1, role_measures.SLIP, role_measures.SHORT_FORM, role_measures.PARTLY, 0.3], np.float32)
    return np.select([left == right, is_slip, larger >= 0.93, larger >= 0.72, larger >= 0.45], levels)
