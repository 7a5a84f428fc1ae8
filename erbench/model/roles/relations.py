"""The ways in which two records come to be alike: as one entity, or as two that are related."""

from collections.abc import Sequence
from typing import NamedTuple

from erbench.model.levels import CLOSE, MISSING
from erbench.model.roles.field_kinds import KINDS, RoleField, Trait
from erbench.model.roles.role import Entity

EXACT: tuple[Trait, ...] = "given name", "family name", "name", "birth", "personal", "gender", "street", "area"
"""Two entities that differ in these are no more alike there than any two. In others they are, as house numbers are."""
_SERIAL: tuple[Trait, ...] = "model", "edition", "document", "event date"
"""In these, one keystroke may make another entity."""
_ADDRESS: tuple[Trait, ...] = "street", "house", "unit"
_OF_A_SITE: tuple[Trait, ...] = "phone", "mail", "organisation"
_RARE, _USUAL, _COMMON = 0.03, 0.05, 0.2


class Relation(NamedTuple):
    """One class of pairs. In the traits that it does not name, they agree as duplicates do."""

    differs: Sequence[Trait] = ()
    """The traits in which the two agree only by chance. Two entities do differ in the first that records have."""
    loose: Sequence[Trait] = ()
    """The traits in which they mostly differ but may not, as a family may share one mail address."""
    rate: float = _USUAL
    """How many such records one record is expected to have."""
    highest_rate: float = float("inf")
    is_same: bool = False


_MOVED = Relation((*_ADDRESS, "area"), ("phone",), _COMMON / 2, is_same=True)
_SIBLINGS = {
    "sibling": Relation(("title", "organisation"), ("phone", "mail")),
    "other model": Relation(("model",)),
    "other number": Relation(("number",)),
    "other edition": Relation(("edition",)),
    "variant": Relation(("variant",)),
}
RELATIONS: dict[Entity, dict[str, Relation]] = {
    "person": {
        "moved": _MOVED,
        "relative": Relation(("given name", "birth", "mail", "gender"), ("mail",), _COMMON),
        # Some people are twins, or of one age with their spouse. Far more such pairs are duplicates with an error.
        "twin": Relation(("given name",), ("mail",), _RARE, 4 * _RARE),
        "namesake": Relation(("birth",), ("mail",), _RARE, 2 * _RARE),
    },
    "organisation": {"moved": _MOVED} | _SIBLINGS,
    "site": {
        "neighbour": Relation(("house", "unit"), _OF_A_SITE, _COMMON / 2),
        "same building": Relation(("unit",), _OF_A_SITE),
        "same premises": Relation(("organisation", "phone"), _OF_A_SITE),
        "other number": Relation(("number",), _OF_A_SITE),
        "branch": Relation(_ADDRESS, ("area", "phone"), _COMMON / 2),
    },
    "product": _SIBLINGS,
    "event": {"another event": Relation(("document", "event date"), ("event date",), _COMMON)},
}


class PairClass(NamedTuple):
    """A relation among some fields, with an item for each field."""

    name: str
    relation: Relation
    differs: list[bool]
    loose: list[bool]
    needs: list[list[int]]
    """The levels that leave room for the difference which makes the class."""


def classes_for(fields: Sequence[RoleField], entities: Sequence[Entity]) -> list[PairClass]:
    """The classes that pairs with these fields can be in, beside unrelated. The first is "same".

    Two distinct entities also differ in their identifiers, and in whatever is personal.

    >>> fields = [RoleField(kind, ("x",)) for kind in ("given name", "family name", "phone")]
    >>> [one.name for one in classes_for(fields, ["person"])]
    ['same', 'relative', 'twin']
    """
    traits = [KINDS[field.kind].trait for field in fields]

    def pair_class(name: str, relation: Relation, needed: list[bool]) -> PairClass:
        individual = () if relation.is_same else ("identifier", "personal")
        loose = [trait in relation.loose and not flag for trait, flag in zip(traits, needed, strict=True)]
        by_chance = {*relation.differs, *individual} - {*relation.loose}
        differs = [flag or trait in by_chance for trait, flag in zip(traits, needed, strict=True)]
        needs = [_levels_that_differ(field) if flag else [] for field, flag in zip(fields, needed, strict=True)]
        return PairClass(name, relation, differs, loose, needs)

    classes = [pair_class("same", Relation(rate=1, is_same=True), [False] * len(fields))]
    for name, relation in {name: one for entity in entities for name, one in RELATIONS[entity].items()}.items():
        if present := [trait for trait in relation.differs if trait in traits]:
            needed = present if relation.is_same else present[:1]
            classes.append(pair_class(name, relation, [trait in needed for trait in traits]))
    # Any name of unknown meaning may be the one that tells two entities apart.
    for named in (field for field in fields if field.kind == "name"):
        relation = Relation(loose=("birth", "mail"))
        classes.append(pair_class(f"other {named.name}", relation, [field == named for field in fields]))
    return classes


def group_of(field: RoleField) -> str:
    """The name of the fields with which this one says much the same, as a town does with a street, or "" for none."""
    kind = KINDS[field.kind]
    if kind.trait in (*_ADDRESS, "area", "phone"):
        return "place"
    return "unknown" if kind.trait == "none" and kind.spread != "unique" else ""


def is_thin(field: RoleField) -> bool:
    """Whether a field is a part of a person's name, which alone gives a record no second partner."""
    return "full_name" in KINDS[field.kind].roles


def _levels_that_differ(field: RoleField) -> list[int]:
    """A missing cell may hide a difference. A name or a title that has no number does not."""
    kind = KINDS[field.kind]
    levels = [*range(CLOSE), CLOSE] if kind.trait in _SERIAL else [*range(CLOSE)]
    is_picked = kind.habit != "worded" and {*kind.roles} & {"title", "organisation"}
    return levels if is_picked else [*levels, MISSING]
