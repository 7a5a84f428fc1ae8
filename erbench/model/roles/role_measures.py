"""How alike two values of a role are, from 0 to 1. Each takes a column's distinct values, and then pairs of them.

The figures stand for levels of agreement, and are no probabilities: the model learns what each level is worth.
"""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import FACTORS
from erbench.core.kernels import (
    Characters,
    Counts,
    Flags,
    Indices,
    Offsets,
    Scores,
    Similarities,
    fold,
    kernel,
    list_buffers,
)
from erbench.features.conditions import jaccard, levenshtein
from erbench.model.pairs import OnPairs, Pairs
from erbench.model.roles.names import known_names, nickname_pairs
from erbench.tables.cells import from_polars
from erbench.values.normal_forms import normal_characters
from erbench.values.tokens import token_lists

SLIP, SHORT_FORM, PARTLY = np.float32(0.9), np.float32(0.8), np.float32(0.6)
"""One keystroke apart; a nickname, an initial or a part; and alike in some way."""


def equal(values: pl.Series) -> OnPairs:
    """For values of which one character makes another, as a house number or an invoice's: 1 or 0."""
    return _equal


def spelling(values: pl.Series, characters_for_an_edit: int = 20) -> OnPairs:
    """`SLIP` for two swapped characters or one edit in so many, and else the share of characters that need none."""
    characters = _characters(values)
    offsets, text = list_buffers(characters)
    anagrams = np.zeros(len(values), np.uint64)
    _sum_hashes(offsets, text, anagrams)
    # A character of Chinese is a word, and two letters are too few to hold a slip.
    can_slip = ((values.str.len_chars() > 2) & ~values.str.contains(r"^[\p{Han}\p{Hangul}]{1,4}$")).to_numpy()
    lengths = values.str.len_chars().to_numpy().astype(np.float32)
    return partial(
        _spelling,
        partial(levenshtein.similarities, characters),
        lengths,
        anagrams,
        can_slip,
        characters_for_an_edit,
    )


def name(values: pl.Series) -> OnPairs:
    """`spelling`, with `SHORT_FORM` for an initial, a nickname, or one part of a double name."""
    numbers = pl.DataFrame({"one": values}).with_row_index("number")
    shorter = [values.str.head(1), values.str.extract(r"^(\S+) "), values.str.extract(r" (\S+)$")]
    forms = pl.concat([nickname_pairs(), *(pl.DataFrame({"one": values, "other": own}) for own in shorter)])
    found = forms.join(numbers, "one").join(numbers, left_on="other", right_on="one")
    short_forms = Pairs.distinct(tuple(found[end].to_numpy().astype(np.int32) for end in ("number", "number_right")))  # type: ignore[arg-type]
    is_known = values.is_in(known_names("first").implode()).to_numpy()
    sounds = np.zeros(len(values), np.int64)
    sounds[is_known] = _numbered(_sound(values.filter(is_known)))
    return partial(_name, spelling(values), np.append(short_forms.keys(), np.iinfo(np.int64).max), is_known, sounds)


def date(values: pl.Series) -> OnPairs:
    """For dates as YYYYMMDD: `SLIP` for one keystroke or a swap of day and month, and `PARTLY` for one other part."""
    digits = values.str.extract_groups(r"^(\d{4})(\d\d)(\d\d)$").struct.unnest()
    return partial(_date, spelling(values), digits.cast(pl.Int32).fill_null(-1).to_numpy().T.copy())


def mail(values: pl.Series) -> OnPairs:
    """`SLIP` for one letter, `SHORT_FORM` for another domain, and `PARTLY` for other digits or a few edits."""
    local, letters = values.str.extract("^([^@]*)"), values.str.replace_all(r"\d", "")
    return partial(_mail, spelling(values), _numbered(local), _numbered(letters))


def word_set(values: pl.Series) -> OnPairs:
    """`SLIP` where one's words are among the other's, and else half the share of the fewer words that both have."""
    return partial(_word_set, partial(jaccard.similarities, token_lists(_characters(values), 0)))


def ratio(values: pl.Series) -> OnPairs:
    """The smaller of two different numbers over the larger, which stays below the level of equal ones."""
    return partial(quotients, values.cast(pl.Float64).to_numpy(), most=0.99)


def quotients(numbers: Scores, ones: Indices, others: Indices, most: float = 1) -> Similarities:
    """The smaller number of each pair over the larger, from 0 to `most`."""
    either_way = numbers[ones] / numbers[others]
    return np.asarray(np.minimum(either_way, 1 / either_way).clip(0, most), np.float32)


def years(values: pl.Series) -> OnPairs:
    """`SLIP` for one year apart, and `PARTLY` for up to five, as two lists' ages may be."""
    return partial(_by_distance, values.cast(pl.Float64).to_numpy()[:, None], np.array([0, 1, 2, 5, 10.0]))


def distance(values: pl.Series) -> OnPairs:
    """For places as "latitude longitude": the levels end at 25 m, 100 m, 300 m, 1 km and 10 km."""
    latitudes, longitudes = np.radians(values.str.splitn(" ", 2).struct.unnest().cast(pl.Float64).to_numpy().T)
    points = np.c_[np.cos(latitudes) * np.cos(longitudes), np.cos(latitudes) * np.sin(longitudes), np.sin(latitudes)]
    return partial(_by_distance, 6371 * points, np.array([0.025, 0.1, 0.3, 1, 10]))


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


def _sound(names: pl.Series) -> pl.Series:
    """A name without what tells its spellings apart, as Sara and Sarah. Daniel and Daniela stay two."""
    plain = names.str.replace_many(
        ["ph", "ck", "c", "y", "z", "ie", "h"], ["f", "k", "k", "i", "s", "i", ""], leftmost=True
    )
    return (
        plain.str.split("").list.eval(pl.element().filter(pl.element().ne_missing(pl.element().shift()))).list.join("")
    )


def _equal(ones: Indices, others: Indices) -> Similarities:
    return np.asarray(ones == others, np.float32)


def _spelling(
    by_edits: OnPairs,
    lengths: Similarities,
    anagrams: NDArray[np.uint64],
    can_slip: Flags,
    run: int,
    ones: Indices,
    others: Indices,
) -> Similarities:
    shares = by_edits(ones, others)
    edits = np.rint((1 - shares) * np.maximum(lengths[ones], lengths[others]))
    is_slip = (edits == 1) | (shares >= 1 - 1 / run) | ((edits == 2) & (anagrams[ones] == anagrams[others]))
    alike = np.where(is_slip, SLIP, np.minimum(shares, SHORT_FORM) * (shares >= 0.5))
    return np.where(edits == 0, np.float32(1), alike * (can_slip[ones] | can_slip[others]))


def _name(
    by_spelling: OnPairs, short_forms: Counts, is_known: Flags, sounds: Counts, ones: Indices, others: Indices
) -> Similarities:
    alike, keys = by_spelling(ones, others), Pairs(ones, others).keys()
    are_two_names = is_known[ones] & is_known[others] & (sounds[ones] != sounds[others])  # as Mario and Maria
    alike = np.where(are_two_names, np.minimum(alike, PARTLY), alike)
    is_short_form = short_forms[np.searchsorted(short_forms, keys)] == keys
    return np.where(is_short_form, np.maximum(alike, SHORT_FORM), alike)


def _date(by_spelling: OnPairs, parts: Indices, ones: Indices, others: Indices) -> Similarities:
    alike, left, right = by_spelling(ones, others), parts[:, ones], parts[:, others]
    agree = (left == right) & (left >= 0)
    is_swapped = agree[0] & (left[1] == right[2]) & (left[2] == right[1])
    partly = np.select([is_swapped, agree.sum(axis=0) == 2, agree[0]], np.array([SLIP, PARTLY, 0.3], np.float32))
    return np.maximum(alike * (alike >= SLIP), partly)


def _mail(by_spelling: OnPairs, local_parts: Counts, letters: Counts, ones: Indices, others: Indices) -> Similarities:
    alike = by_spelling(ones, others)
    levels = [
        ones == others,
        (alike >= SLIP) & (letters[ones] != letters[others]),
        local_parts[ones] == local_parts[others],
        alike >= SHORT_FORM,
    ]
    return np.select(levels, np.array([1, SLIP, SHORT_FORM, PARTLY], np.float32))


def _word_set(by_jaccard: "partial[Similarities]", ones: Indices, others: Indices) -> Similarities:
    shares = by_jaccard(ones, others, of_smaller=True)
    return np.select(
        [by_jaccard(ones, others) == 1, shares == 1], [np.float32(1), SLIP], shares / 2 + 0.1 * (shares > 0)
    ).astype(np.float32)


def _by_distance(points: Scores, borders: Scores, ones: Indices, others: Indices) -> Similarities:
    levels = np.array([1, SLIP, SHORT_FORM, PARTLY, 0.3, 0], np.float32)
    return np.asarray(levels[np.searchsorted(borders, np.linalg.norm(points[ones] - points[others], axis=1))])
