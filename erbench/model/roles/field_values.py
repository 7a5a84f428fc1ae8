"""Each record's value of a field, in the form in which it is compared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Annotated, Literal

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic import AfterValidator, Field

from erbench.core.base_model import Model, Name
from erbench.core.kernels import Indices
from erbench.model.preparation import checked_pattern
from erbench.model.roles.role import PERSONAL_NAMES, Role
from erbench.values.folding import CodedTexts, as_words, digits_of, plain_texts
from erbench.values.knowledge.addresses import AddressParts, address_parts, unit_words
from erbench.values.knowledge.legal_forms import legal_forms, without_legal_form
from erbench.values.knowledge.names import (
    NameParts,
    family_suffixes,
    is_family_first,
    known_names,
    name_parts,
    name_words,
    nicknames,
    suffix_words,
)
from erbench.values.knowledge.spellings import bare_mails
from erbench.values.knowledge.title_tokens import TitleTokens, numbering, title_tokens, title_words
from erbench.values.numbers import amounts

_NATIONAL_DIGITS, _LOCAL_DIGITS = 9, 7
"""The end of a phone number that a country's code does not reach, and that an area's does not."""
_OTHER_PART: dict[Literal["given_name", "family_name"], Role] = {
    "given_name": "family_name",
    "family_name": "given_name",
}


@dataclass(frozen=True, eq=False)
class NameTables:
    """The lists of names in the form in which a measure searches them."""

    given_names: pl.Series
    """Sorted."""
    nicknames: pl.DataFrame
    """A row for each name, as `one`, with a nickname of it, as `other`."""


class WordLists(Model):
    """The lists from libraries that a verdict depends on. A model keeps them, so no upgrade changes its verdicts."""

    given_names: str = ""
    """Parted by commas."""
    nicknames: dict[str, list[str]] = Field(default_factory=dict)
    legal_forms: Annotated[str, AfterValidator(checked_pattern)] = ""

    @cached_property
    def name_tables(self) -> NameTables:
        """They take longer to make than a few records to compare, so they are kept."""
        # Through Arrow, since Polars would make a Series of each list.
        short_names = pa.array([*self.nicknames.values()], pa.list_(pa.string()))
        nicknames = pl.DataFrame({"one": pl.Series([*self.nicknames], dtype=pl.String), "other": short_names})
        return NameTables(pl.Series([self.given_names]).str.split(",")[0].sort(), nicknames.explode("other"))

    @classmethod
    def installed(cls, roles: Mapping[str, Role]) -> "WordLists":
        """Those that columns of these roles need, from the installed libraries."""
        forms = legal_forms() if "organisation" in roles.values() else ""
        if not {*PERSONAL_NAMES, "middle_name"} & {*roles.values()}:
            return cls(legal_forms=forms)
        return cls(given_names=known_names("first").str.join(",")[0], nicknames=nicknames(), legal_forms=forms)


class Reading(Model):
    """How cells become fields: the columns' roles, and all that takes a look at more than one record to settle."""

    roles: Annotated[dict[Name, Role], Field(min_length=1)]
    phone_digits: Annotated[int, Field(ge=1)] = _NATIONAL_DIGITS
    whole_names: tuple[Literal["given_name", "family_name"], ...] = ()
    """The parts of a name whose column holds a whole name where the other part is empty, as in one file of a link."""
    family_first: bool = False
    """Whether a whole name with no comma starts with the family name."""
    lists: WordLists = Field(repr=False)

    @classmethod
    def of(cls, cells: pl.DataFrame, origins: Indices, roles: Mapping[str, Role]) -> "Reading":
        """The reading that suits these records, of which `origins` numbers the sources."""
        nothing = pl.Series([], dtype=pl.String)
        phones = [_phone_digits(cells[name]) for name, role in roles.items() if role == "phone"]
        lengths = pl.concat([nothing, *phones]).str.len_bytes().drop_nulls()
        are_local = (lengths < _NATIONAL_DIGITS).sum() > len(lengths) / 10
        firsts = {role: cells[name] for name, role in reversed(list(roles.items())) if role in _OTHER_PART}
        lacks: dict[Role, bool] = {
            role: not np.bincount(origins, names.is_not_null())[origins].all() for role, names in firsts.items()
        }
        full_names = [cells[name] for name, role in roles.items() if role == "full_name"]
        return cls(
            roles=dict(roles),
            phone_digits=_LOCAL_DIGITS if are_local else _NATIONAL_DIGITS,
            whole_names=tuple(role for role, other in _OTHER_PART.items() if role in lacks and lacks.get(other)),
            family_first=bool(full_names) and is_family_first(full_names[0]),
            lists=WordLists.installed(roles),
        )


class FieldValues:
    """The values in records whose dates are written as ISO. No record's values depend on another record.

    What several fields share is read once, and so is each distinct cell.
    """

    def __init__(self, cells: Mapping[str, CodedTexts], reading: Reading) -> None:
        self.cells, self._reading = cells, reading
        records = max((len(column.codes) for column in cells.values()), default=0)
        self._nothing = CodedTexts(np.full(records, -1, np.int32), pl.Series([], dtype=pl.String))

    def columns(self, role: Role) -> list[CodedTexts]:
        """All the columns that have a role."""
        return [self.cells[name] for name, its_role in self._reading.roles.items() if its_role == role]

    def joined(self, role: Role, separator: str = " ") -> CodedTexts:
        """The columns that have a role, as one."""
        if len(columns := self.columns(role)) < 2:
            return [*columns, self._nothing][0]
        texts = pl.concat_str([column.cells() for column in columns], separator=separator, ignore_nulls=True)
        return CodedTexts.of(pl.select(texts).to_series().replace("", None))

    @cached_property
    def names(self) -> dict[str, CodedTexts]:
        """The parts of each person's name, from their own columns or else from the whole name."""
        first, *further = [*self.columns("given_name"), self._nothing]
        last = [*self.columns("family_name"), self._nothing][0]
        whole = _first_filled(*self.columns("full_name"), self._nothing)
        if "family_name" in self._reading.whole_names:
            whole, last = whole.or_else(last.only(~first.is_filled())), last.only(first.is_filled())
        if "given_name" in self._reading.whole_names:
            whole, first = whole.or_else(first.only(~last.is_filled())), first.only(last.is_filled())
        split = dict.fromkeys(NameParts._fields, whole)
        if whole.values.count():
            split = _parts(whole, partial(name_parts, family_first=self._reading.family_first))
        given = first.map(name_words)
        middles = (names.map(name_words) for names in (self.joined("middle_name"), *further[:-1]))
        second_given = given.map(lambda names: names.str.splitn(" ", 2).struct[1])
        suffixes = self.joined("name_suffix").map(suffix_words)
        return {
            "given": given.map(lambda names: names.str.splitn(" ", 2).struct[0]).or_else(split["given"]),
            "middle": _first_filled(*middles, second_given, split["middle"]),
            "family": last.map(_without_suffix).or_else(split["family"]),
            "suffix": _first_filled(suffixes, split["suffix"], last.map(family_suffixes)),
        }

    @cached_property
    def addresses(self) -> dict[str, CodedTexts]:
        """The parts of each address, from their own columns or else from the whole address."""
        parts = _parts(self.joined("address", ", "), address_parts)
        houses, units = self.joined("house").map(as_words), self.joined("unit").map(unit_words)
        return parts | {"house": houses.or_else(parts["house"]), "unit": units.or_else(parts["unit"])}

    @cached_property
    def title_tokens(self) -> dict[str, CodedTexts]:
        """The codes, numbers and variants in each title."""
        return _parts(self.joined("title"), title_tokens)

    @cached_property
    def organisations(self) -> list[CodedTexts]:
        """Each column of organisations' names, without their legal forms."""
        bare = partial(without_legal_form, forms=self._reading.lists.legal_forms)
        return [names.map(bare) for names in self.columns("organisation")]

    @property
    def family_names(self) -> list[CodedTexts]:
        """The family name, and any other such as a maiden name."""
        return [self.names["family"], *(names.map(name_words) for names in self.columns("family_name")[1:])]

    @property
    def births(self) -> CodedTexts:
        """As YYYYMMDD. A cell that is no date keeps its digits, since a slip may have made it so."""
        whole = [dates.map(digits_of) for dates in self.columns("birth_date")]
        if not self.columns("birth_day"):
            return _first_filled(*whole)
        parts: tuple[tuple[Role, int], ...] = ("birth_year", 4), ("birth_month", 2), ("birth_day", 2)
        year, month, day = (self.joined(role).map(digits_of).cells().str.zfill(width) for role, width in parts)
        return _first_filled(*whole, CodedTexts.of(year + month + day))

    @property
    def coordinates(self) -> CodedTexts:
        """As "latitude longitude". Two zeros stand for no place."""
        north, east = (numbers(self.columns(role)[0].cells()) for role in ("latitude", "longitude"))
        return CodedTexts.of((north + " " + east).set((north == "0.0") & (east == "0.0"), None))

    @property
    def phones(self) -> list[CodedTexts]:
        """The last digits of each column of phones."""
        digits = self._reading.phone_digits
        return [cells.map(lambda phones: _phone_digits(phones).str.tail(digits)) for cells in self.columns("phone")]

    @property
    def mails(self) -> list[CodedTexts]:
        """Each column of mail addresses, without names or tags."""
        return [cells.map(plain_texts).map(bare_mails) for cells in self.columns("mail")]

    @property
    def organisation_numbers(self) -> CodedTexts:
        """The numbers in each organisation's name."""
        return self.organisations[0].map(numbering)

    @property
    def titles(self) -> CodedTexts:
        """Each title as plain words."""
        return self.joined("title").map(title_words)


def numbers(cells: pl.Series) -> pl.Series:
    """The cells' amounts, in one spelling."""
    return amounts(cells).cast(pl.String)


def codes(cells: pl.Series) -> pl.Series:
    """The cells' letters and digits."""
    return as_words(cells).str.replace_all(" ", "", literal=True)


def personal_numbers(cells: pl.Series) -> pl.Series:
    """The cells' letters and digits. One with no digit has strayed from another column, and is null."""
    return (texts := codes(cells)).set(~texts.str.contains(r"\d"), None)


def document_numbers(cells: pl.Series) -> pl.Series:
    """The letters that a number starts with, if any, and after a space the rest without its leading zeros."""
    return codes(cells).str.replace(r"^(\D*)0*(\d)", "${1} ${2}").str.strip_chars()


def _first_filled(*columns: CodedTexts) -> CodedTexts:
    return reduce(CodedTexts.or_else, columns)


def _parts(
    cells: CodedTexts, split: Callable[[pl.Series], NameParts | AddressParts | TitleTokens]
) -> dict[str, CodedTexts]:
    return {name: CodedTexts(cells.codes, values) for name, values in split(cells.values)._asdict().items()}


def _without_suffix(family_names: pl.Series) -> pl.Series:
    return name_words(family_names).str.replace(r" ([js]n?r|ii|iii|iv)$", "")


def _phone_digits(cells: pl.Series) -> pl.Series:
    return digits_of(cells.str.replace(r"(?i)\s*(x|ext\.?)\s*\d+\s*$", ""))
