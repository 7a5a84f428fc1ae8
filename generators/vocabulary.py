"""Faker's words, laid out so that drawing one, with its typo and its letter case, is one array look-up."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from faker.providers.address import en_US as places
from faker.providers.person import en_US, hu_HU

from erbench.core.kernels import Flags
from erbench.generators.rng import Numbers, Rng

TYPO_KINDS = 3
_ACCENTED_SHARE = 0.1
_QUANTILES = 1 << 18


class Vocabulary:
    """A list of weighted words, each laid out in advance with every kind of typo and in capitals."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._size = len(weights)
        spellings = [_misspelt(word, kind) for kind in range(TYPO_KINDS + 1) for word in weights]
        self._spellings = pa.array([*spellings, *map(str.upper, spellings)], pa.string())
        limits = np.cumsum(list(weights.values()))
        self._inverse_cdf = np.searchsorted(limits / limits[-1] * _QUANTILES, np.arange(_QUANTILES), side="right")

    def __len__(self) -> int:
        return self._size

    def draw(self, rng: Rng, topic: str) -> Numbers:
        """For each key of `rng`, the number of a word, drawn in proportion to its weight."""
        return self._inverse_cdf[rng.below(_QUANTILES, topic)]

    def render(self, words: Numbers, capitals: Flags, typos: Numbers | int = 0) -> pa.StringArray:
        """The texts of these words' numbers, in upper case where `capitals` says. `typos` is 0, or the kind of typo."""
        return self._spellings.take(words + self._size * (typos + (TYPO_KINDS + 1) * capitals))


class Vocabularies(NamedTuple):
    """The word lists from which people's names and addresses are drawn."""

    female: Vocabulary
    male: Vocabulary
    family: Vocabulary
    street: Vocabulary
    city: Vocabulary


@cache
def vocabularies() -> Vocabularies:
    """American names by their frequency, with a tenth of Hungarian ones for their accents."""
    american, hungarian = en_US.Provider, hu_HU.Provider
    surnames = list(american.last_names)
    street_kinds = sorted(set(places.Provider.street_suffixes))
    streets = (f"{name} {street_kinds[n * 7 % len(street_kinds)]}" for n, name in enumerate(surnames * 3))
    cities = map("".join, product(surnames[:200], places.Provider.city_suffixes))
    return Vocabularies(
        female=_blend(american.first_names_female, hungarian.first_names_female),
        male=_blend(american.first_names_male, hungarian.first_names_male),
        family=_blend(american.last_names, hungarian.last_names),
        street=Vocabulary(dict.fromkeys(streets, 1.0)),
        city=Vocabulary(dict.fromkeys(cities, 1.0)),
    )


def _blend(plain: Iterable[str], accented: Iterable[str]) -> Vocabulary:
    blended: dict[str, float] = {}
    for words, share in ((plain, 1 - _ACCENTED_SHARE), (accented, _ACCENTED_SHARE)):
        weights = dict(words) if isinstance(words, Mapping) else dict.fromkeys(words, 1.0)
        total = sum(weights.values())
        for word, weight in weights.items():
            blended[word] = blended.get(word, 0) + share * weight / total
    return Vocabulary(blended)


def _misspelt(word: str, kind: int) -> str:
    """Kind 0 is the word itself. Then a letter is dropped, doubled, or swapped with the next."""
    at = 1 + sum(word.encode()) % max(len(word) - 2, 1)
    before, letter, following, rest = word[:at], word[at : at + 1], word[at + 1 : at + 2], word[at + 2 :]
    middle = (letter + following, following, 2 * letter + following, following + letter)[kind]
    return before + middle + rest
