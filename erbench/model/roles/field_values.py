"""Each record's value of a field, in the form in which it is compared."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Literal, TypeVar

import numpy as np
import polars as pl
from pydantic import Field

from erbench.core.base_model import Model, Name
from erbench.core.kernels import Indices
from erbench.model.roles.addresses import AddressParts, address_parts, unit_words
from erbench.model.roles.field_kinds import RoleField
from erbench.model.roles.legal_forms import without_legal_form
from erbench.model.roles.names import NameParts, name_parts, name_words, suffix_words
from erbench.model.roles.role import Role
from erbench.model.roles.title_tokens import TitleTokens, title_tokens, title_words
from erbench.values.folding import Distinct, as_words, digits_of, plain_texts
from erbench.values.numbers import amounts

Parts = TypeVar("Parts", NameParts, AddressParts, TitleTokens)
_NATIONAL_DIGITS, _LOCAL_DIGITS = 9, 7
"""The end of a phone number that a country's code does not reach, and that an area's does not."""


class Reading(Model):
    """How cells become fields: the columns' roles, and all that takes a look at more than one record to settle."""

    roles: Annotated[dict[Name, Role], Field(min_length=1)]
    phone_digits: Annotated[int, Field(ge=1)] = _NATIONAL_DIGITS
    whole_names: tuple[Literal["given_name", "family_name"], ...] = ()
    """The parts of a name whose column holds a whole name where the other part is empty, as in one file of a link."""

    @classmethod
    def of(cls, cells: pl.DataFrame, origins: Indices, roles: Mapping[str, Role]) -> "Reading":
        """The reading that suits these records, of which `origins` numbers the sources."""
        phones = [_phone_digits(cells[name]) for name, role in roles.items() if role == "phone"]
        lengths = pl.concat([pl.Series([], dtype=pl.String), *phones]).str.len_bytes().drop_nulls()
        are_local = (lengths < _NATIONAL_DIGITS).sum() > len(lengths) / 10
        firsts = {role: cells[name] for name, role in reversed(list(roles.items())) if role in _OTHER_PART}
        lacks: dict[Role, bool] = {
            role: not np.bincount(origins, own.is_not_null())[origins].all() for role, own in firsts.items()
        }
        whole = tuple(role for role, other in _OTHER_PART.items() if role in lacks and lacks.get(other))
        return cls(roles=dict(roles), phone_digits=_LOCAL_DIGITS if are_local else _NATIONAL_DIGITS, whole_names=whole)


_OTHER_PART: dict[Literal["given_name", "family_name"], Role] = {
    "given_name": "family_name",
    "family_name": "given_name",
}


class FieldValues:
    """Reads the fields of records whose dates are written as ISO. No record's values depend on another record.

    What several fields share is read once, and so is each distinct cell.
    """

    def __init__(self, cells: pl.DataFrame, reading: Reading) -> None:
        self._cells, self._reading = cells, reading
        self._nothing = pl.repeat(None, len(cells), dtype=pl.String, eager=True)

    def of(self, field: RoleField) -> list[pl.Series]:
        """A field's values as text, with null for none. A record has several if it has several phones, say."""
        return [values.replace("", None) for values in self._read(field.kind, self._cells[field.columns[0]])]

    def _read(self, kind: str, cells: pl.Series) -> list[pl.Series]:
        match kind:
            case "given name":
                return [self._names.given]
            case "family name":
                return [self._names.family, *map(name_words, self._columns("family_name")[1:])]
            case "middle name":
                return [self._names.middle]
            case "name suffix":
                return [_each(self._joined("name_suffix"), suffix_words).fill_null(self._names.suffix)]
            case "birth date":
                return [self._birth_dates()]
            case "street":
                return [self._addresses.street]
            case "house":
                return [_each(self._joined("house"), as_words).fill_null(self._addresses.house)]
            case "unit":
                return [_each(self._joined("unit"), unit_words).fill_null(self._addresses.unit)]
            case "coordinates":
                degrees = [_numbers(self._columns(role)[0]) for role in ("latitude", "longitude")]
                return [(degrees[0] + " " + degrees[1]).set((degrees[0] == "0.0") & (degrees[1] == "0.0"), None)]
            case "phone":
                return [_phone_digits(own).str.tail(self._reading.phone_digits) for own in self._columns("phone")]
            case "mail":
                return [plain_texts(own).str.strip_chars().str.to_lowercase() for own in self._columns("mail")]
            case "organisation":
                return [_each(own, without_legal_form) for own in self._columns("organisation")]
            case "title":
                return [title_words(self._joined("title"))]
            case "code in title":
                return [self._title_tokens.codes]
            case "numbers in title":
                return [self._title_tokens.numbers]
            case "colour or size in title":
                return [self._title_tokens.variants]
        return [_each(cells, _OF_ONE_COLUMN.get(kind, as_words))]

    def _columns(self, role: Role) -> list[pl.Series]:
        return [self._cells[name] for name, own in self._reading.roles.items() if own == role]

    def _joined(self, role: Role, separator: str = " ") -> pl.Series:
        if len(cells := self._columns(role)) < 2:
            return [*cells, self._nothing][0]
        return pl.select(pl.concat_str(cells, separator=separator, ignore_nulls=True)).to_series().replace("", None)

    @cached_property
    def _names(self) -> NameParts:
        first, *further = [*self._columns("given_name"), self._nothing]
        last = [*self._columns("family_name"), self._nothing][0]
        whole = pl.select(pl.coalesce(*self._columns("full_name"), self._nothing)).to_series()
        if "family_name" in self._reading.whole_names:
            whole, last = whole.fill_null(last.set(first.is_not_null(), None)), last.set(first.is_null(), None)
        if "given_name" in self._reading.whole_names:
            whole, first = whole.fill_null(first.set(last.is_not_null(), None)), first.set(last.is_null(), None)
        split, given, family = _parts(whole, name_parts), _parts(first, _given_names), _parts(last, _family_names)
        middles = (_each(own, name_words) for own in (self._joined("middle_name"), *further[:-1]))
        return NameParts(
            given.given.fill_null(split.given),
            pl.select(pl.coalesce(*middles, given.middle, split.middle)).to_series(),
            family.family.fill_null(split.family),
            split.suffix.fill_null(family.suffix),
        )

    @cached_property
    def _addresses(self) -> AddressParts:
        return _parts(self._joined("address", ", "), address_parts)

    @cached_property
    def _title_tokens(self) -> TitleTokens:
        return _parts(self._joined("title"), title_tokens)

    def _birth_dates(self) -> pl.Series:
        """As YYYYMMDD. A cell that is no date keeps its digits, since a slip may have made it so."""
        parts: tuple[tuple[Role, int], ...] = ("birth_year", 4), ("birth_month", 2), ("birth_day", 2)
        year, month, day = (_each(self._joined(role), digits_of).str.zfill(width) for role, width in parts)
        whole = (_each(own, digits_of) for own in self._columns("birth_date"))
        return pl.select(pl.coalesce(*whole, year + month + day)).to_series()


def _each(cells: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if not cells.count():
        return cells
    distinct = Distinct(cells)
    return distinct.spread(read(distinct.values))


def _parts(cells: pl.Series, split: Callable[[pl.Series], Parts]) -> Parts:
    distinct = Distinct(cells)
    parts = split(distinct.values)
    return type(parts)(*map(distinct.spread, parts))


def _given_names(cells: pl.Series) -> NameParts:
    given, middle = name_words(cells).str.splitn(" ", 2).struct.unnest()
    return NameParts(given, middle, cells.clear(len(cells)), cells.clear(len(cells)))


def _family_names(cells: pl.Series) -> NameParts:
    family = name_words(cells).str.replace(r" ([js]n?r|ii|iii|iv)$", "")
    return NameParts(cells.clear(len(cells)), cells.clear(len(cells)), family, name_parts(cells + ", x").suffix)


def _numbers(cells: pl.Series) -> pl.Series:
    return amounts(cells).cast(pl.String)


def _phone_digits(cells: pl.Series) -> pl.Series:
    return digits_of(cells.str.replace(r"(?i)\s*(x|ext\.?)\s*\d+\s*$", ""))


def _document_numbers(cells: pl.Series) -> pl.Series:
    return as_words(cells).str.replace_all(r"^\D+0*(\d)|\s", "${1}").str.replace(r"^0+(\d)", "${1}")


_OF_ONE_COLUMN: dict[str, Callable[[pl.Series], pl.Series]] = {
    **dict.fromkeys(["date", "event date"], digits_of),
    **dict.fromkeys(["age", "birth year"], _numbers),
    **dict.fromkeys(["postcode", "model code", "code"], lambda cells: as_words(cells).str.replace_all(" ", "")),
    "amount": lambda cells: _numbers(cells).replace("0.0", None),  # a price of 0 says nothing
    "year": lambda cells: plain_texts(cells).str.extract(r"(?:\d\d)?(\d\d)"),  # the century is often left out
    "gender": lambda cells: as_words(cells).str.head(1),
    "document number": _document_numbers,
    # One with no digit has strayed from another column.
    "personal number": lambda cells: as_words(cells).str.replace_all(r" |^\D*$", ""),
}
