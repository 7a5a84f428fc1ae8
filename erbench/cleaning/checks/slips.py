"""What a text that fails a list or a pattern may have been meant to be, and whether it can have meant anything else.

Nearness proves nothing: Iran is one key from Iraq, and Contact from Contract. So a *slip* is a text that is no word of
its own. It is the wanted one in other case, width or spacing, or a keystroke has left it impossible to say.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from rapidfuzz.distance import DamerauLevenshtein
from rapidfuzz.process import extract

from erbench.values.characters import plain_characters
from erbench.values.normal_forms import Form

Guess = tuple[str | None, bool]
"""A suggestion, if there is one, and whether it is sure."""
FEW_TIMES = 2
"""How often the same slip is made by chance, however small the file."""
_LONGEST_SEARCH = 20_000
"""In a list of more allowed values than this, typos are not searched for: only another letter case is suggested."""
_SHORTEST_WORD = 6
"""Shorter ones lose their vowels on purpose, in codes and abbreviations."""
# Three consonants, unless the last can lean on its neighbour as in "ngr", "nds" and "rth". Or one letter three times.
_UNSAYABLE = re.compile(r"[bcdfgj-np-tvwxz]{2}[bcdfgjkmnpqtvxz]|([a-z])\1\1")


class ListedValues:
    """The values of an `allowed` list or a `lookup`, to be searched for the one that a text was meant to be.

    `counts` says how often the column has each text, in its exact form, that stands more than `FEW_TIMES`. Without
    them no typo is sure.

    >>> listed = ListedValues(["Active", "Slovakia"], {})
    >>> [listed.meant(text) for text in ("ACTIVE", "Actve", "Slovenia")]
    [('Active', True), ('Active', True), ('Slovakia', False)]
    """

    def __init__(self, values: Iterable[str], counts: Mapping[str, int] | None) -> None:
        self._counts, self._by_plain = counts, dict[str, list[str]]()
        for text in sorted(values):
            self._by_plain.setdefault(Form.PLAIN.apply(text), []).append(text)

    def meant(self, text: str) -> Guess:
        """Return the one listed value that is nearest to a text, if it is near and has the same digits."""
        listed, plain = self._by_plain, Form.PLAIN.apply(text)
        if plain in listed or len(listed) > _LONGEST_SEARCH:
            return (near[0], True) if len(near := listed.get(plain, [])) == 1 else (None, False)
        most_edits = min(len(plain) // 4, 2 + len(plain) // 10)
        hits = extract(plain, listed.keys(), scorer=DamerauLevenshtein.distance, score_cutoff=most_edits, limit=2)
        near = [spelling for other, edits, _ in hits if edits == hits[0][1] for spelling in listed[other]]
        if len(near) != 1 or re.findall(r"\d", hits[0][0]) != re.findall(r"\d", plain):
            return None, False
        return near[0], _is_mistyped(plain, hits[0][0]) and self._is_rare(text, near[0])

    def _is_rare(self, text: str, meant: str) -> bool:
        """A text that many wrote is what they meant to write, unless ten times as many wrote the other."""
        return self._counts is not None and 10 * self._counts.get(text, 0) <= self._counts.get(meant, 0)


def fitted(text: str, matches: Callable[[str], bool]) -> Guess:
    """Return a text in the width, letter case and spacing that a pattern `matches`.

    Dropping spaces and hyphens is sure only inside a code of fixed length: -5 is not 5, and 1-2 is not 12.
    """
    plain = unicodedata.normalize("NFC", plain_characters(text))
    spellings = (plain, " ".join(plain.split()))
    if recased := next(filter(matches, (case for one in spellings for case in (one, one.upper(), one.lower()))), None):
        return recased, True
    bare = re.sub(r"[\s-]", "", plain)
    if not (joined := next(filter(matches, (bare, bare.upper(), bare.lower())), None)):
        return None, False
    resized = (joined[:at] + joined[at] * times + joined[at + 1 :] for at in range(len(joined)) for times in (0, 2))
    return joined, plain == plain.strip("-") and not any(map(matches, resized))


def _is_mistyped(plain: str, meant: str) -> bool:
    """Whether one keystroke, which changed none of a word's consonants, has made it impossible to say."""

    def consonants(word: str) -> str:
        return re.sub(r"(.)\1+", r"\1", re.sub("[aeiouy]", "", word))

    words, wanted = plain.split(), meant.split()
    if len(words) != len(wanted) or DamerauLevenshtein.distance(plain, meant) != 1:
        return False
    word, right = next(pair for pair in zip(words, wanted, strict=True) if pair[0] != pair[1])
    is_unsayable = len(_UNSAYABLE.findall(word)) > len(_UNSAYABLE.findall(right))
    return is_unsayable and len(right) >= _SHORTEST_WORD and consonants(word) == consonants(right)
