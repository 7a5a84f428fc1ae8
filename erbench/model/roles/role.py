"""The roles that a column can have, and the kinds of thing that an entity can be."""

from collections.abc import Collection
from typing import Literal, get_args

Role = Literal[
    "given_name", "middle_name", "family_name", "full_name", "name_suffix", "gender",
    "birth_date", "birth_year", "birth_month", "birth_day", "age", "personal_number",
    "organisation", "address", "house", "unit", "town", "postcode", "region", "latitude", "longitude", "phone", "mail",
    "title", "model_code", "identifier", "variant", "container", "year", "text",
    "document_number", "event_date", "amount",
    "name", "code", "date", "other", "bookkeeping",
]  # fmt: skip
ROLES: tuple[Role, ...] = get_args(Role)
Entity = Literal["person", "organisation", "site", "product", "event"]
ENTITIES: tuple[Entity, ...] = get_args(Entity)

PERSONAL_NAMES: frozenset[Role] = frozenset({"given_name", "family_name", "full_name"})
DATED: tuple[Role, ...] = "birth_date", "event_date", "date"


def entities_in(roles: Collection[Role], given: Entity | None = None) -> list[Entity]:
    """What a record stands for, and then whatever else its columns describe, such as the customer of an order.

    >>> entities_in(["document_number", "amount", "full_name"])
    ['event', 'person']
    """
    entities = [given or entity_of(roles)]
    if entities == ["event"]:
        entities.append(entity_of([role for role in roles if role not in ("document_number", "event_date")]))
    return [*entities, "product"] if "title" in roles and "product" not in entities else entities


def entity_of(roles: Collection[Role]) -> Entity:
    """What a record with columns of these roles stands for, unless the user says otherwise.

    >>> entity_of(["organisation", "address"]), entity_of(["organisation", "address", "identifier"])
    ('site', 'organisation')
    """
    present = set(roles)
    if present & {"document_number", "event_date"}:
        return "event"
    if present & PERSONAL_NAMES:
        return "person"
    if "title" in present:
        return "product"
    if present & {"address", "latitude"} and not present >= {"organisation", "identifier"}:
        return "site"
    return "organisation" if "organisation" in present else "person" if present & {"phone", "mail"} else "product"


def neutral(role: Role) -> Role:
    """The role that is left to a column which tells no entities apart. Most are compared in a like way."""
    if role == "text":
        return "bookkeeping"
    if role in DATED:
        return "date"
    if role in ("personal_number", "document_number", "model_code", "identifier", "mail", "phone"):
        return "code"
    return "container" if role in ("organisation", "title") else "amount" if role == "age" else "other"
