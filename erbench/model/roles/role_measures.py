"""How alike two values of a field are, from 0 to 1. Each measure takes the distinct values, and then pairs of them.

The figures stand for levels of agreement, and are no probabilities: the model learns what each level is worth.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import FACTORS
from erbench.core.kernels import Characters, Counts, Indices, Offsets, Scores, Similarities, fold, kernel, list_buffers
from erbench.features.conditions import jaccard, levenshtein
from erbench.model.pairs import OnPairs, Pairs
from erbench.model.roles.field_values import WordLists
from erbench.model.tfidf import TokenSets
from erbench.tables.cells import from_polars
from erbench.values.folding import LONGEST_TEXT
from erbench.values.normal_forms import normal_characters
from erbench.values.tokens import token_lists

SLIP, SHORT_FORM, PARTLY = np.float32(0.9), np.float32(0.8), np.float32(0.6)
"""One keystroke apart; a nickname, an initial or a part; and alike in some way."""


class Operands(NamedTuple):
    """What a measure is made ready with."""

    values: pl.Series
    """The field's distinct values."""
    tokens: TokenSets | None
    """Those of the values, if the measure is one of `BY_TOKENS`."""
    records: TokenSets | None
    """The tokens of the whole records, for free text."""
    lists: WordLists


OnValues = Callable[[Indices, Indices, Pairs], Similarities]
"""Takes two arrays of values that differ, and the pairs of records that have them."""
FieldMeasure = Callable[[Operands], OnValues]


def _of_values(prepare: Callable[[pl.Series], OnPairs]) -> FieldMeasure:
    return lambda operands: _without_records(prepare(operands.values))


def _without_records(measure: OnPairs) -> OnValues:
    return lambda ones, others, _: measure(ones, others)


@_of_values
def equal(values: pl.Series) -> OnPairs:
    """For values of which one character makes another, as a size or a number with check digits: 1 or 0."""
    return lambda ones, others: np.asarray(ones == others, np.float32)


@_of_values
def document_number(values: pl.Series) -> OnPairs:
    """1 for one number with and without its letters, and else 0."""
    has_letters = values.str.extract("^(.*) ").is_not_null().to_numpy()
    numbers = _numbered(values.str.extract(r"(\S*)$"))

    def measure(ones: Indices, others: Indices) -> Similarities:
        return np.asarray((numbers[ones] == numbers[others]) & ~(has_letters[ones] & has_letters[others]), np.float32)

    return measure


def by_edits(values: pl.Series, characters_for_an_edit: int = 20, longest: int = LONGEST_TEXT) -> OnPairs:
    """`SLIP` for two swapped characters or one edit, and else the share of characters that need none."""
    values = values.str.head(longest)
    characters, anagrams = _characters(values), np.zeros(len(values), np.uint64)
    _sum_hashes(*list_buffers(characters), anagrams)
    # A character of Chinese is a word, and two letters are too few to hold a slip.
    can_slip = ((values.str.len_chars() > 2) & ~values.str.contains(r"^[\p{Han}\p{Hangul}]{1,4}$")).to_numpy()
    lengths = values.str.len_chars().to_numpy().astype(np.float32)

    def measure(ones: Indices, others: Indices) -> Similarities:
        shares = levenshtein.similarities(characters, ones, others)
        edits = np.rint((1 - shares) * np.maximum(lengths[ones], lengths[others]))
        is_swap = (edits == 2) & (anagrams[ones] == anagrams[others])
        is_slip = (edits == 1) | (shares >= 1 - 1 / characters_for_an_edit) | is_swap
        alike = np.where(is_slip, SLIP, np.minimum(shares, SHORT_FORM) * (shares >= 0.5))
        return np.where(edits == 0, SHORT_FORM, alike * (can_slip[ones] | can_slip[others]))

    return measure


spelling = _of_values(by_edits)


def name(operands: Operands) -> OnValues:
    """`spelling`, with `SHORT_FORM` for an initial, a nickname, or one part of a double name."""
    values, lists = operands.values, operands.lists.name_tables
    numbers = pl.DataFrame({"one": values}).with_row_index("number")
    double = values.filter(values.str.contains(" ", literal=True))
    parts = (pl.DataFrame({"one": double, "other": double.str.extract(part)}) for part in (r"^(\S+) ", r" (\S+)$"))
    forms = pl.concat([lists.nicknames, pl.DataFrame({"one": values, "other": values.str.head(1)}), *parts])
    joined = forms.join(numbers, "one").join(numbers, left_on="other", right_on="one")
    short_forms = Pairs.distinct(tuple(joined[end].to_numpy().astype(np.int32) for end in ("number", "number_right")))  # type: ignore[arg-type]
    by_spelling, short_keys = by_edits(values), np.append(short_forms.keys(), np.iinfo(np.int64).max)

    def measure(ones: Indices, others: Indices, _: Pairs) -> Similarities:
        alike, keys = by_spelling(ones, others), Pairs(ones, others).keys()
        if len(near := np.flatnonzero(alike > PARTLY)):
            used, ends = np.unique(np.stack([ones[near], others[near]]), return_inverse=True)
            ours, theirs = _known_sounds(values.gather(used), lists.given_names)[ends]
            alike[near[(np.minimum(ours, theirs) > 0) & (ours != theirs)]] = PARTLY  # two names, as Mario and Maria
        is_short_form = short_keys[np.searchsorted(short_keys, keys)] == keys
        return np.where(is_short_form, np.maximum(alike, SHORT_FORM), alike)

    return measure


@_of_values
def date(values: pl.Series) -> OnPairs:
    """For dates as YYYYMMDD: `SLIP` for one keystroke or a swap of day and month, and `PARTLY` for one other part."""
    digits = values.str.extract_groups(r"^(\d{4})(\d\d)(\d\d)$").struct.unnest()
    by_spelling, parts = by_edits(values), digits.cast(pl.Int32).fill_null(-1).to_numpy().T.copy()

    def measure(ones: Indices, others: Indices) -> Similarities:
        alike, left, right = by_spelling(ones, others), parts.take(ones, axis=1), parts.take(others, axis=1)
        agree = (left == right) & (left >= 0)
        is_swapped = agree[0] & (left[1] == right[2]) & (left[2] == right[1])
        has_one_other = agree.sum(axis=0, dtype=np.int8) == 2
        partly = np.select([is_swapped, has_one_other, agree[0]], np.array([SLIP, PARTLY, 0.3], np.float32))
        return np.maximum(alike * (alike >= SLIP), partly)

    return measure


@_of_values
def mail(values: pl.Series) -> OnPairs:
    """`SLIP` for one letter, `SHORT_FORM` for another domain, and `PARTLY` for other digits or a few edits."""
    local_parts, letters = _numbered(values.str.extract("^([^@]*)")), _numbered(values.str.replace_all(r"\d", ""))
    by_spelling = by_edits(values)

    def measure(ones: Indices, others: Indices) -> Similarities:
        alike = by_spelling(ones, others)
        is_slip = (alike >= SLIP) & (letters[ones] != letters[others])
        levels = [ones == others, is_slip, local_parts[ones] == local_parts[others], alike >= SHORT_FORM]
        return np.select(levels, np.array([1, SLIP, SHORT_FORM, PARTLY], np.float32))

    return measure


@_of_values
def word_set(values: pl.Series) -> OnPairs:
    """`SLIP` where one's words are among the other's, and else half the share of the fewer words that both have."""
    words = token_lists(_characters(values), 0)

    def measure(ones: Indices, others: Indices) -> Similarities:
        shares = jaccard.similarities(words, ones, others, of_smaller=True)
        levels = [jaccard.similarities(words, ones, others) == 1, shares == 1]
        return np.select(levels, [np.float32(1), SLIP], shares / 2 + 0.1 * (shares > 0)).astype(np.float32)

    return measure


@_of_values
def ratio(values: pl.Series) -> OnPairs:
    """The smaller of two different numbers over the larger, which stays below the level of equal ones."""
    return partial(quotients, values.cast(pl.Float64).to_numpy(), most=0.99)


def quotients(numbers: Scores, ones: Indices, others: Indices, most: float = 1) -> Similarities:
    """The smaller number of each pair over the larger, from 0 to `most`."""
    either_way = numbers[ones] / numbers[others]
    return np.asarray(np.minimum(either_way, 1 / either_way).clip(0, most), np.float32)


@_of_values
def years(values: pl.Series) -> OnPairs:
    """`SLIP` for one year apart, and `PARTLY` for up to five, as two lists' ages may be."""
    return partial(_by_distance, values.cast(pl.Float64).to_numpy()[:, None], np.array([0, 1, 2, 5, 10.0]))


@_of_values
def distance(values: pl.Series) -> OnPairs:
    """For places as "latitude longitude": the levels end at 25 m, 100 m, 300 m, 1 km and 10 km."""
    latitudes, longitudes = np.radians(values.str.splitn(" ", 2).struct.unnest().cast(pl.Float64).to_numpy().T)
    points = np.c_[np.cos(latitudes) * np.cos(longitudes), np.cos(latitudes) * np.sin(longitudes), np.sin(latitudes)]
    return partial(_by_distance, 6371 * points, np.array([0.025, 0.1, 0.3, 1, 10]))


def coverage(operands: Operands) -> OnValues:
    """By weighted tokens, for a street or a list of authors, of which one record often has only a part."""
    assert operands.tokens
    return partial(_coverage, operands.tokens)


def wording(operands: Operands) -> OnValues:
    """By tokens, for a name in which a word that is added says less against a match than one that is replaced."""
    assert operands.tokens
    return partial(_wording, operands.tokens.flattened(), None, by_edits(operands.values, characters_for_an_edit=10))


def title(operands: Operands) -> OnValues:
    """As `wording`, but a word may have strayed to any column of the other record."""
    assert operands.tokens
    return partial(_wording, operands.tokens, operands.records, by_edits(operands.values, longest=300))


def code_words(operands: Operands) -> OnValues:
    """As `title`, but one other character is no slip."""
    assert operands.tokens
    return partial(_wording, operands.tokens, operands.records, None)


def cosine(operands: Operands) -> OnValues:
    """The TF-IDF cosine of the whole records, which stays below the level of equal ones."""
    records = operands.records
    assert records
    return lambda ones, others, pairs: np.minimum(records.similarities(*pairs), 0.99)


BY_TOKENS = coverage, wording, title, code_words


def _shares(
    values: TokenSets, records: TokenSets | None, left: Indices, right: Indices, pairs: Pairs
) -> tuple[Similarities, Similarities]:
    """How much of each value the other has, or the other's record: the larger of the two shares, and the smaller."""
    context, ours, theirs = (values, left, right) if records is None else (records, *pairs)
    shares = values.coverage(left, context, theirs), values.coverage(right, context, ours)
    return np.maximum(*shares), np.minimum(*shares)


def _coverage(values: TokenSets, left: Indices, right: Indices, pairs: Pairs) -> Similarities:
    larger, smaller = _shares(values, None, left, right, pairs)
    return np.minimum(0.85 * larger + 0.15 * smaller, 0.99)


def _wording(
    values: TokenSets, records: TokenSets | None, edits: OnPairs | None, left: Indices, right: Indices, pairs: Pairs
) -> Similarities:
    larger, smaller = _shares(values, records, left, right, pairs)
    is_slip = smaller >= SLIP
    if edits:
        rows = np.flatnonzero(~is_slip & (larger >= 0.25))
        is_slip[rows] = edits(left[rows], right[rows]) >= SLIP
    levels = np.array([SLIP, SHORT_FORM, PARTLY, 0.3], np.float32)
    return np.select([is_slip, larger >= 0.93, larger >= 0.72, larger >= 0.45], levels)


def _characters(values: pl.Series) -> pa.LargeListArray:
    return normal_characters(from_polars(values))


@kernel
def _sum_hashes(offsets: Offsets, text: Characters, out: NDArray[np.uint64]) -> None:
    """A hash of each text that does not depend on the order of its characters."""
    for row in range(len(out)):
        for character in text[offsets[row] : offsets[row + 1]]:
            out[row] += fold(fold(np.uint64(character), FACTORS[0]), FACTORS[1])


def _numbered(values: pl.Series) -> Counts:
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int64)


def _known_sounds(names: pl.Series, known: pl.Series) -> Counts:
    """For each name that is among the sorted `known` ones, a number from 1 for its sound, and else 0."""
    is_known = (known.gather(known[:-1].search_sorted(names)) == names).to_numpy()
    sounds = np.zeros(len(names), np.int64)
    sounds[is_known] = _numbered(_sound(names.filter(is_known)))
    return sounds


def _sound(names: pl.Series) -> pl.Series:
    """A name without what tells its spellings apart, as Sara and Sarah. Daniel and Daniela stay two."""
    plain = names.str.replace_many(
        ["ph", "ck", "c", "y", "z", "ie", "h"], ["f", "k", "k", "i", "s", "i", ""], leftmost=True
    )
    return (
        plain.str.split("").list.eval(pl.element().filter(pl.element().ne_missing(pl.element().shift()))).list.join("")
    )


def _by_distance(points: Scores, borders: Scores, ones: Indices, others: Indices) -> Similarities:
    levels = np.array([1, SLIP, SHORT_FORM, PARTLY, 0.3, 0], np.float32)
    return np.asarray(levels[np.searchsorted(borders, np.linalg.norm(points[ones] - points[others], axis=1))])
