"""The ways in which two records come to be alike: as one entity, or as two that are related."""

from collections.abc import Collection
from typing import NamedTuple

from erbench.model.roles.field_kinds import WHOLE_RECORD


class Relation(NamedTuple):
    """One class of pairs. In the kinds of field that it does not name, they agree as duplicates do."""

    differs: Collection[str] = ()
    """The kinds in which the two agree only by chance. They do not agree in all of them."""
    loose: Collection[str] = ()
    """The kinds in which they mostly differ but may not, as a family may share one mail address."""
    rate: float = 0.05
    """How many such records one record is expected to have."""
    highest_rate: float = 1000
    is_same: bool = False
    is_learned: bool = True
    """Whether its agreement in the other fields is learned apart from that of duplicates."""


_INCIDENTAL = "code", "other", "date", "year", "amount", "text"
_PERSONAL = "mail", "middle name", "name suffix", "gender", *_INCIDENTAL
_BIRTH = "birth date", "birth year", "age"
_OF_A_SITE = "phone", "mail", "organisation", *_INCIDENTAL
ADDRESS = "street", "house", "unit"

SAME = Relation(rate=0.1, is_same=True)
PEOPLE = {
    "moved": Relation((*ADDRESS, "town", "postcode", "coordinates"), ("phone",), 0.01, is_same=True),
    "relative": Relation(("given name", *_BIRTH, "personal number"), _PERSONAL, 0.2),
    # About 3 people in 100 are twins. Far more such pairs than that are duplicates with an error.
    "twin": Relation(("given name", "personal number"), _PERSONAL, 0.03, 0.06),
    "namesake": Relation((*_BIRTH, "name suffix", "personal number"), _PERSONAL, 0.03, 0.06),
}
SITES = {
    "neighbour": Relation(("house", "unit"), ("coordinates", *_OF_A_SITE), 0.1),
    "same building": Relation(("unit",), _OF_A_SITE),
    "same address": Relation(("organisation", "phone"), _OF_A_SITE),
    "same premises": Relation(("organisation",), _OF_A_SITE),
    "branch": Relation((*ADDRESS, "coordinates"), ("town", "postcode", "region", "phone", "code"), 0.1),
}
# The fields of free text depend on each other so much that a class with tables of its own would take noisy duplicates.
THINGS = {
    "sibling": Relation(("title", "organisation"), is_learned=False),
    "other model": Relation(("model code", "code in title"), is_learned=False),
    "other number": Relation(("numbers in title",), is_learned=False),
    "other edition": Relation(("year", "date"), is_learned=False),
    "variant": Relation(("variant", "colour or size in title"), is_learned=False),
}
CONTACTS = {"same phone": Relation(("mail",), _INCIDENTAL)}
"""For records with no name, which only their mail tells from the rest of their household or office."""
EVENTS = {"another event": Relation(("document number", "event date"), _INCIDENTAL, 0.5)}


def relations_for(kinds: Collection[str]) -> dict[str, Relation]:
    """The classes that pairs with fields of these kinds can be in, beside unrelated. The first is "same".

    >>> list(relations_for(["given name", "family name", "phone"]))
    ['same', 'relative', 'twin']
    """
    are_people = "given name" in kinds or "family name" in kinds
    are_sites = (
        not are_people and WHOLE_RECORD not in kinds and bool({"street", "coordinates", "organisation"} & {*kinds})
    )
    possible = EVENTS | (PEOPLE if are_people else {}) | (SITES if are_sites else {})
    possible |= CONTACTS if not are_people and not are_sites and "phone" in kinds else {}
    possible |= THINGS if WHOLE_RECORD in kinds else {}
    return {"same": SAME} | {name: own for name, own in possible.items() if set(own.differs) & set(kinds)}
