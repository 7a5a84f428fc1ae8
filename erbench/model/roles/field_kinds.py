"""The fields that records are compared in. A column may give several, as an address does, or share one with others."""

from collections.abc import Mapping
from typing import NamedTuple

from erbench.model.roles.role import PERSONAL_NAMES, Role

WHOLE_RECORD = "whole record"

# Each kind of field is made of all the columns with one of these roles, if there is one with a role of the first group.
_SHARED: dict[str, tuple[set[Role], set[Role]]] = {
    "given name": ({"given_name", "full_name"}, {"family_name"}),
    "family name": ({"family_name", "full_name"}, {"given_name"}),
    "middle name": ({"middle_name", "full_name"}, set()),
    "name suffix": ({"name_suffix", "full_name"}, set()),
    "birth date": ({"birth_date", "birth_day"}, {"birth_year", "birth_month"}),
    "street": ({"address"}, set()),
    "house": ({"house", "address"}, set()),
    "unit": ({"unit", "address"}, set()),
    "coordinates": ({"longitude"}, {"latitude"}),
    "phone": ({"phone"}, set()),
    "mail": ({"mail"}, set()),
    "organisation": ({"organisation"}, set()),
    "title": ({"title"}, set()),
    "code in title": ({"title"}, set()),
    "numbers in title": ({"title"}, set()),
    "colour or size in title": ({"title"}, set()),
}
_ALONE: tuple[Role, ...] = (
    "gender", "age", "birth_year", "personal_number", "town", "postcode", "region", "model_code", "variant",
    "container", "year", "text", "document_number", "event_date", "amount", "code", "date", "other",
)  # fmt: skip


class RoleField(NamedTuple):
    """One thing that two records can agree in, such as the house number or the birth date."""

    kind: str
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        """The field as a user knows it: its column, or its kind and then its columns."""
        if self.kind == WHOLE_RECORD:
            return self.kind
        is_plain = len(self.columns) == 1 and self.kind not in _SHARED
        return self.columns[0] if is_plain else f"{self.kind} ({', '.join(self.columns)})"


def fields_of(roles: Mapping[str, Role]) -> list[RoleField]:
    """The fields of records whose columns have these roles.

    >>> [field.name for field in fields_of({"Addr": "address", "PLZ": "postcode"})]
    ['street (Addr)', 'house (Addr)', 'unit (Addr)', 'PLZ']
    """
    present, fields = set(roles.values()), []
    for kind, (needed, further) in _SHARED.items():
        if needed & present and (kind != "coordinates" or further <= present):
            own = needed if kind.endswith(" name") else needed | further
            fields.append(RoleField(kind, tuple(name for name, role in roles.items() if role in own)))
    alone = set(_ALONE) - ({"birth_year"} if present & {"birth_date", "birth_day"} else set())
    fields += [RoleField(role.replace("_", " "), (name,)) for name, role in roles.items() if role in alone]
    if is_free_text(roles):
        fields.append(RoleField(WHOLE_RECORD, tuple(name for name, role in roles.items() if role != "bookkeeping")))
    return fields


def is_free_text(roles: Mapping[str, Role]) -> bool:
    """Whether records are known by their words, as products and papers are, and not by a person, place or number."""
    present = set(roles.values())
    keys = {*PERSONAL_NAMES, "address", "phone", "mail", "personal_number", "document_number"}
    return "title" in present or not (present & keys or present >= {"latitude", "longitude"})
