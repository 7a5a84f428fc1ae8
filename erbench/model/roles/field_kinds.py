"""The fields that records are compared in. A column may give several, as an address does, or share one with others."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import polars as pl

from erbench.model.roles import role_measures as by
from erbench.model.roles.field_values import FieldValues, codes, document_numbers, numbers, personal_numbers
from erbench.model.roles.role import PERSONAL_NAMES, Role
from erbench.values.folding import CodedTexts, as_words, digits_of
from erbench.values.knowledge.names import name_words
from erbench.values.knowledge.spellings import years

WHOLE_RECORD = "whole record"

Trait = Literal[
    "given name", "family name", "birth", "personal", "gender", "mail", "identifier", "name",
    "organisation", "street", "house", "unit", "area", "phone",
    "title", "model", "number", "edition", "variant", "document", "event date", "none",
]  # fmt: skip
"""What a field says of an entity. `relations.py` says which traits tell which entities apart."""
Habit = Literal["fixed", "changing", "worded"]
"""How two records of one entity agree in a field: the name of its prior agreement table."""
Spread = Literal["few", "many", "unique"]
"""How many values a field has: the name of the chance that two entities have the same."""
Reader = Callable[[FieldValues, str], CodedTexts | list[CodedTexts]]
"""From some records and the name of a field's first column to its values, or to several for each record."""


class FieldKind(NamedTuple):
    """All that the model knows of one kind of field."""

    trait: Trait
    habit: Habit
    spread: Spread
    measure: by.FieldMeasure
    read: Reader
    roles: tuple[Role, ...] = ()
    """The columns of these roles make one such field together. With none, each column of the kind's name makes one."""
    joined_by: tuple[Role, ...] = ()
    """The roles of columns that are a part of it, but are not enough to make it."""


def _cells(read: Callable[[pl.Series], pl.Series]) -> Reader:
    return lambda values, column: values.cells[column].map(read)


def _shared(path: str) -> Reader:
    attribute, _, part = path.partition(".")
    return lambda values, _: getattr(values, attribute)[part] if part else getattr(values, attribute)


_WORDS, _CODES, _DIGITS, _NUMBERS = map(_cells, (as_words, codes, digits_of, numbers))
_GIVEN: tuple[Role, ...] = "given_name", "full_name"
_FAMILY: tuple[Role, ...] = "family_name", "full_name"
_TITLE: tuple[Role, ...] = ("title",)
_FIRM: tuple[Role, ...] = ("organisation",)
KINDS: dict[str, FieldKind] = {
    "given name": FieldKind("given name", "fixed", "many", by.name, _shared("names.given"), _GIVEN),
    "family name": FieldKind("family name", "fixed", "many", by.name, _shared("family_names"), _FAMILY),
    "middle name": FieldKind(
        "personal", "changing", "few", by.name, _shared("names.middle"), ("middle_name", "full_name")
    ),
    "name suffix": FieldKind("birth", "fixed", "few", by.equal, _shared("names.suffix"), ("name_suffix", "full_name")),
    "birth date": FieldKind(
        "birth", "fixed", "many", by.date, _shared("births"), ("birth_date", "birth_day"), ("birth_year", "birth_month")
    ),
    "street": FieldKind("street", "changing", "many", by.coverage, _shared("addresses.street"), ("address",)),
    "house": FieldKind("house", "fixed", "few", by.word_set, _shared("addresses.house"), ("house", "address")),
    "unit": FieldKind("unit", "fixed", "few", by.word_set, _shared("addresses.unit"), ("unit", "address")),
    "coordinates": FieldKind(
        "street", "changing", "unique", by.distance, _shared("coordinates"), ("longitude",), ("latitude",)
    ),
    "phone": FieldKind("phone", "changing", "unique", by.spelling, _shared("phones"), ("phone",)),
    "mail": FieldKind("mail", "changing", "unique", by.mail, _shared("mails"), ("mail",)),
    "organisation": FieldKind("organisation", "worded", "unique", by.wording, _shared("organisations"), _FIRM),
    "numbers in name": FieldKind("number", "fixed", "few", by.word_set, _shared("organisation_numbers"), _FIRM),
    "title": FieldKind("title", "worded", "unique", by.title, _shared("titles"), _TITLE),
    "code in title": FieldKind("model", "changing", "unique", by.code_words, _shared("title_tokens.codes"), _TITLE),
    "numbers in title": FieldKind("number", "fixed", "few", by.word_set, _shared("title_tokens.numbers"), _TITLE),
    "colour or size in title": FieldKind(
        "variant", "fixed", "few", by.word_set, _shared("title_tokens.variants"), _TITLE
    ),
    "gender": FieldKind("gender", "fixed", "few", by.equal, _cells(lambda cells: as_words(cells).str.head(1))),
    "age": FieldKind("birth", "changing", "few", by.years, _NUMBERS),
    "birth year": FieldKind("birth", "fixed", "few", by.years, _NUMBERS),
    "personal number": FieldKind("identifier", "fixed", "unique", by.spelling, _cells(personal_numbers)),
    "identifier": FieldKind(
        "identifier", "fixed", "unique", by.equal, _cells(lambda cells: codes(cells).str.strip_chars_start("0"))
    ),
    "town": FieldKind("area", "changing", "many", by.spelling, _WORDS),
    "postcode": FieldKind("area", "changing", "many", by.spelling, _CODES),
    "region": FieldKind("area", "changing", "few", by.spelling, _WORDS),
    "model code": FieldKind("model", "fixed", "unique", by.spelling, _CODES),
    "variant": FieldKind("variant", "fixed", "few", by.equal, _WORDS),
    "year": FieldKind("edition", "fixed", "few", by.years, _cells(years)),
    "document number": FieldKind("document", "fixed", "unique", by.document_number, _cells(document_numbers)),
    "event date": FieldKind("event date", "fixed", "many", by.date, _DIGITS),
    "name": FieldKind("name", "fixed", "many", by.spelling, _cells(name_words)),
    "container": FieldKind("none", "changing", "many", by.coverage, _WORDS),
    "text": FieldKind("none", "changing", "many", by.coverage, _WORDS),
    # A price of 0 says nothing.
    "amount": FieldKind(
        "none", "changing", "many", by.ratio, _cells(lambda cells: numbers(cells).replace("0.0", None))
    ),
    "code": FieldKind("none", "changing", "unique", by.spelling, _CODES),
    "date": FieldKind("none", "changing", "many", by.date, _DIGITS),
    "other": FieldKind("none", "changing", "many", by.spelling, _WORDS),
    WHOLE_RECORD: FieldKind("none", "worded", "unique", by.cosine, _WORDS),
}


class RoleField(NamedTuple):
    """One thing that two records can agree in, such as the house number or the birth date."""

    kind: str
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        """The field as a user knows it: its column, or its kind and then its columns."""
        if self.kind == WHOLE_RECORD:
            return self.kind
        return f"{self.kind} ({', '.join(self.columns)})" if KINDS[self.kind].roles else self.columns[0]

    def read(self, values: FieldValues) -> list[CodedTexts]:
        """Its values as text, with null for none. A record has several if it has several phones, say."""
        texts = KINDS[self.kind].read(values, self.columns[0])
        columns = texts if isinstance(texts, list) else [texts]
        return [column.map(lambda cells: cells.set(cells == "", None)) for column in columns]


def fields_of(roles: Mapping[str, Role]) -> list[RoleField]:
    """The fields of records whose columns have these roles.

    >>> [field.name for field in fields_of({"Addr": "address", "PLZ": "postcode"})]
    ['street (Addr)', 'house (Addr)', 'unit (Addr)', 'PLZ']
    """
    present, fields, used = set(roles.values()), [], set[Role]()
    for name, kind in KINDS.items():
        if present & {*kind.roles} and (name != "coordinates" or "latitude" in present):
            used |= (parts := {*kind.roles, *kind.joined_by})
            fields.append(RoleField(name, tuple(column for column, role in roles.items() if role in parts)))
    alone = ((role.replace("_", " "), column) for column, role in roles.items() if role not in used)
    fields += [RoleField(name, (column,)) for name, column in alone if name in KINDS]
    if is_free_text(roles):
        fields.append(RoleField(WHOLE_RECORD, tuple(name for name, role in roles.items() if role != "bookkeeping")))
    return fields


def is_free_text(roles: Mapping[str, Role]) -> bool:
    """Whether records are known by their words, as products and papers are, and not by a person, place or number."""
    present = set(roles.values())
    keys = {*PERSONAL_NAMES, "name", "address", "phone", "mail", "personal_number", "document_number"}
    return "title" in present or not (present & keys or present >= {"latitude", "longitude"})
