"""The oracle's definition of how alike two different values of a field are: plain Python on one pair.

Shares are rounded to 32 bits where the fast code's are, since a level may begin at just such a number.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import groupby

import numpy as np
from rapidfuzz.distance import Levenshtein

from erbench.features.oracle.plain_cells import NORMAL_FORMS
from erbench.model.roles.names import known_names, nickname_pairs
from erbench.values.normal_forms import Form

SLIP, SHORT_FORM, PARTLY, FAINTLY = 0.9, 0.8, 0.6, 0.3
Tokens = dict[int, int]
"""A weight for each token."""
_plain = NORMAL_FORMS[Form.PLAIN]


def spelling(one: str, other: str, characters_for_an_edit: int = 20) -> float:
    """A slip is one edit, two swapped characters, or one edit in so many. Else it is the share that needs no edit."""
    a, b = _plain(one), _plain(other)
    share = np.float32(1 - Levenshtein.distance(a, b) / max(len(a), len(b), 1))
    if not (edits := round(float(1 - share) * max(len(one), len(other)))):
        return 1
    if all(len(text) <= 2 or (len(text) <= 4 and _is_chinese_or_korean(text)) for text in (one, other)):
        return 0
    if edits == 1 or share >= 1 - 1 / characters_for_an_edit or (edits == 2 and sorted(a) == sorted(b)):
        return SLIP
    return min(float(share), SHORT_FORM) if share >= 0.5 else 0


def name(one: str, other: str) -> float:
    """Two known names that sound different are no slip. An initial, a nickname or a part is a short form."""
    alike, (known, nicknames) = spelling(one, other), _names()
    if one in known and other in known and _sound(one) != _sound(other):
        alike = min(alike, PARTLY)
    is_part = any(a in (b[0], b.split(" ")[0], b.split(" ")[-1]) for a, b in ((one, other), (other, one)))
    return max(alike, SHORT_FORM) if is_part or (one, other) in nicknames else alike


def date(one: str, other: str) -> float:
    """For dates as YYYYMMDD."""
    if (alike := spelling(one, other)) >= SLIP:
        return alike
    if len(one) != 8 or len(other) != 8:
        return 0
    year, month, day = one[:4] == other[:4], one[4:6] == other[4:6], one[6:] == other[6:]
    if year and one[4:] == other[6:] + other[4:6]:
        return SLIP
    return PARTLY if year + month + day == 2 else FAINTLY * year


def mail(one: str, other: str) -> float:
    """A slip in a digit may well be another person's address."""
    alike = spelling(one, other)
    if alike >= SLIP and re.sub(r"\d", "", one) != re.sub(r"\d", "", other):
        return SLIP
    return SHORT_FORM if one.split("@")[0] == other.split("@")[0] else PARTLY * (alike >= SHORT_FORM)


def word_set(one: str, other: str) -> float:
    """By the share of the fewer words that both have."""
    a, b = ({*_plain(text).split(" ")} for text in (one, other))
    share = len(a & b) / min(len(a), len(b))
    return 1 if a == b else SLIP if share == 1 else share / 2 + 0.1 * (share > 0)


def ratio(one: str, other: str) -> float:
    """The smaller number over the larger."""
    quotient = float(one) / float(other)
    return min(max(min(quotient, 1 / quotient), 0), 0.99)


def years(one: str, other: str) -> float:
    """By the years between the two."""
    return _by_distance(abs(float(one) - float(other)), (0, 1, 2, 5, 10))


def distance(one: str, other: str) -> float:
    """By the kilometres of the straight line between two places."""

    def point(place: str) -> tuple[float, float, float]:
        north, east = (math.radians(float(degrees)) for degrees in place.split(" "))
        return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)

    return _by_distance(6371 * math.dist(point(one), point(other)), (0.025, 0.1, 0.3, 1, 10))


def coverage(tokens: Tokens, context: Tokens) -> np.float32:
    """How much of the tokens' weight the context has."""
    return np.float32(sum(tokens[token] for token in tokens if token in context) / max(sum(tokens.values()), 1))


def wording(one: np.float32, other: np.float32, by_spelling: float) -> float:
    """For a title or an organisation, from how much of each the other covers."""
    smaller, larger = sorted([one, other])
    if smaller >= 0.9 or (larger >= 0.25 and by_spelling >= SLIP):
        return SLIP
    return SHORT_FORM if larger >= 0.93 else PARTLY if larger >= 0.72 else FAINTLY if larger >= 0.45 else 0


PLAIN_MEASURES: dict[str, Callable[[str, str], float]] = {
    **dict.fromkeys(["given name", "middle name", "family name"], name),
    **dict.fromkeys(["name suffix", "gender", "document number", "variant"], lambda one, other: 0),
    **dict.fromkeys(["birth date", "event date", "date"], date),
    **dict.fromkeys(["birth year", "age", "year"], years),
    **dict.fromkeys(["house", "unit", "numbers in title", "colour or size in title"], word_set),
    "coordinates": distance,
    "mail": mail,
    "amount": ratio,
}
"""For the kinds of field that are compared neither by `spelling` nor by tokens."""


def _by_distance(gap: float, borders: tuple[float, ...]) -> float:
    levels = zip((1, SLIP, SHORT_FORM, PARTLY, FAINTLY), borders, strict=True)
    return next((level for level, border in levels if gap <= border), 0)


def _is_chinese_or_korean(text: str) -> bool:
    return all(re.match("CJK |HANGUL |IDEOGRAPHIC ", unicodedata.name(letter, "")) for letter in text)


def _sound(name: str) -> str:
    alike = {"ph": "f", "ck": "k", "c": "k", "y": "i", "z": "s", "ie": "i", "h": ""}
    return "".join(letter for letter, _ in groupby(re.sub("|".join(alike), lambda found: alike[found[0]], name)))


@cache
def _names() -> tuple[set[str], set[tuple[str, ...]]]:
    return set(known_names("first")), set(nickname_pairs().rows())
