"""What is expected of each kind of field before any data is seen. docs/model.md says how these are used."""

from typing import NamedTuple

from erbench.model.roles.field_kinds import WHOLE_RECORD

ByLevel = tuple[float, float, float, float, float, float]
"""A share for each level of agreement, from different to equal."""

_FIXED: ByLevel = (0.015, 0.005, 0.02, 0.03, 0.08, 0.85)
"""A value that an entity keeps, so that two of its records differ only by an error."""
_EXACT: ByLevel = (0.02, 0.005, 0.005, 0.001, 0.02, 0.949)
_CHANGING: ByLevel = (0.12, 0.02, 0.03, 0.03, 0.08, 0.72)
_WORDED: ByLevel = (0.01, 0.06, 0.33, 0.3, 0.12, 0.18)
_UNKNOWN: ByLevel = (0.25, 0.05, 0.05, 0.05, 0.1, 0.5)
_NEVER: ByLevel = (0, 0, 0, 0, 0, 0)
_SHARING_WORDS: ByLevel = (0, 0.35, 0.3, 0.1, 0.03, 0)


class Prior(NamedTuple):
    """The prior of one kind of field."""

    same: ByLevel
    """How two records of one entity agree in it."""
    chance: float
    """How often two entities have the same value, where the file is too small to show it."""
    group: str = ""
    """Fields of one group say much the same, as a street, a postcode and a town do."""
    near_miss: ByLevel = _NEVER
    """How two related entities that differ in it still agree, at the least."""
    shared: float = 0.02
    """How often two entities that look alike have it in common, as two products have their brand."""


PRIORS: dict[str, Prior] = {
    "given name": Prior(_FIXED, 2e-3, shared=0.4),
    "middle name": Prior(_CHANGING, 5e-3),
    "family name": Prior((0.05, 0.01, 0.02, 0.03, 0.08, 0.81), 3e-4, shared=0.4),
    "name suffix": Prior(_EXACT, 0.1),
    "gender": Prior(_EXACT, 0.1, shared=0.5),
    "birth date": Prior(_FIXED, 4e-5),
    "birth year": Prior((0.01, 0.01, 0.02, 0.02, 0.06, 0.88), 0.01),
    "age": Prior((0.01, 0.04, 0.15, 0.1, 0.2, 0.5), 0.01),
    "personal number": Prior(_FIXED, 1e-8, near_miss=(0, 0, 0, 0.01, 0.01, 0.001)),
    "organisation": Prior(_WORDED, 1e-6, near_miss=(0, 0.12, 0.08, 0.03, 0.01, 0)),
    "street": Prior((0.04, 0.02, 0.04, 0.08, 0.17, 0.65), 1e-4, "place"),
    "house": Prior(_EXACT, 3e-3, "place", (0, 0.2, 0, 0, 0.02, 0)),
    "unit": Prior(_EXACT, 0.01, "place", (0, 0.2, 0, 0, 0.02, 0)),
    "town": Prior(_CHANGING, 1e-3, "place", shared=0.15),
    "postcode": Prior(_CHANGING, 3e-4, "place", shared=0.15),
    "region": Prior(_CHANGING, 0.02, "place", shared=0.5),
    "coordinates": Prior((0.01, 0.02, 0.04, 0.08, 0.25, 0.6), 1e-6, "place", shared=0.15),
    "phone": Prior(_CHANGING, 1e-7, "place", (0, 0, 0.2, 0.1, 0.05, 0), 0.15),
    "mail": Prior(_CHANGING, 1e-8, near_miss=(0, 0, 0.2, 0.05, 0, 0), shared=0.15),
    "title": Prior(_WORDED, 1e-6, "words", _SHARING_WORDS, 0.01),
    "code in title": Prior((0.04, 0.08, 0.2, 0.12, 0.1, 0.46), 1e-5, "words", (0, 0.3, 0.2, 0.1, 0.02, 0), 0.01),
    "numbers in title": Prior((0.05, 0.05, 0.001, 0.001, 0.2, 0.698), 0.01, "words", (0, 0.3, 0, 0, 0.1, 0), 0.25),
    "colour or size in title": Prior(
        (0.03, 0.01, 0.001, 0.001, 0.1, 0.858), 0.05, "words", (0, 0.3, 0, 0, 0.1, 0), 0.25
    ),
    "model code": Prior(_FIXED, 1e-7, "words", (0, 0, 0.3, 0.2, 0.15, 0), 0.01),
    "variant": Prior(_EXACT, 0.05, "words", shared=0.15),
    "container": Prior((0.1, 0.05, 0.1, 0.1, 0.2, 0.45), 1e-3, "words", shared=0.35),
    "year": Prior((0.015, 0.005, 0.01, 0.01, 0.08, 0.88), 0.02, "other", (0, 0.15, 0.2, 0.15, 0.25, 0), 0.25),
    "text": Prior((0.2, 0.1, 0.1, 0.1, 0.2, 0.3), 1e-4, "words", shared=0.25),
    WHOLE_RECORD: Prior((0.005, 0.075, 0.22, 0.3, 0.3, 0.1), 1e-6),
    "document number": Prior(_EXACT, 1e-7),
    "event date": Prior(_FIXED, 1e-3, near_miss=(0, 0.3, 0.1, 0, 0.05, 0)),
    "amount": Prior((0.02, 0.03, 0.07, 0.13, 0.25, 0.5), 1e-3, "other", shared=0.25),
    "code": Prior(_UNKNOWN, 1e-6),
    "date": Prior(_UNKNOWN, 1e-3, "other", shared=0.1),
    "other": Prior(_UNKNOWN, 1e-3, "other", shared=0.15),
}
IN_FREE_TEXT = PRIORS | {"organisation": PRIORS["title"]}
"""With no place to go by, an organisation's name is all that tells it from its sister companies."""
IN_ONE_STYLE: dict[str, ByLevel] = {
    "title": (0.01, 0.03, 0.18, 0.23, 0.2, 0.35),
    "organisation": (0.005, 0.015, 0.05, 0.25, 0.25, 0.43),
    "code in title": (0.04, 0.03, 0.05, 0.1, 0.18, 0.6),
}
"""How duplicates of free text agree within one file, where two sources' habits do not part them."""
