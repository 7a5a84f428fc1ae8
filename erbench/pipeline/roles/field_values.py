"""Each record's value of a field, in the form in which it is compared."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from erbench.pipeline.corpus import Corpus
from erbench.pipeline.prepare.legal_forms import without_legal_form
from erbench.pipeline.prepare.preprocess import as_iso_dates
from erbench.pipeline.roles.addresses import AddressParts, address_parts, unit_words
from erbench.pipeline.roles.field_kinds import RoleField
from erbench.pipeline.roles.names import NameParts, name_parts, name_words, suffix_words
from erbench.pipeline.roles.role import Role
from erbench.pipeline.roles.title_tokens import TitleTokens, title_tokens, title_words
from erbench.values.dates import OpenDateError
from erbench.values.folding import as_words, digits_of, plain_texts
from erbench.values.numbers import amounts

_NATIONAL_DIGITS, _LOCAL_DIGITS = 9, 7
"""The end of a phone number that a country's code does not reach, and that an area's does not."""


class FieldValues:
    """Reads the fields of a corpus whose columns have these roles. What several fields share is read once."""

    def __init__(self, corpus: Corpus, roles: Mapping[str, Role]) -> None:
        self._corpus, self._roles = corpus, roles
        self._nothing = pl.repeat(None, len(corpus), dtype=pl.String, eager=True)

    def of(self, field: RoleField) -> list[pl.Series]:
        """A field's values as text, with null for none. A record has several if it has several phones, say."""
        return [values.replace("", None) for values in self._read(field.kind, self._corpus.column(field.columns[0]))]

    def _read(self, kind: str, cells: pl.Series) -> list[pl.Series]:
        match kind:
            case "given name":
                return [self._names.given]
            case "family name":
                return [self._names.family, *map(name_words, self._columns("family_name")[1:])]
            case "middle name":
                return [self._names.middle]
            case "name suffix":
                return [suffix_words(self._joined("name_suffix")).fill_null(self._names.suffix)]
            case "birth date":
                return [self._birth_dates()]
            case "date" | "event date":
                return [self._days(cells)]
            case "street":
                return [self._addresses.street]
            case "house":
                return [as_words(self._joined("house")).fill_null(self._addresses.house)]
            case "unit":
                return [unit_words(self._joined("unit")).fill_null(self._addresses.unit)]
            case "coordinates":
                degrees = [_numbers(self._columns(role)[0]) for role in ("latitude", "longitude")]
                return [(degrees[0] + " " + degrees[1]).set((degrees[0] == "0.0") & (degrees[1] == "0.0"), None)]
            case "phone":
                return _phones(self._columns("phone"))
            case "mail":
                return [plain_texts(own).str.strip_chars().str.to_lowercase() for own in self._columns("mail")]
            case "organisation":
                return list(map(without_legal_form, self._columns("organisation")))
            case "title":
                return [title_words(self._joined("title"))]
            case "code in title":
                return [self._title_tokens.codes]
            case "numbers in title":
                return [self._title_tokens.numbers]
            case "colour or size in title":
                return [self._title_tokens.variants]
            case "amount":
                return [_numbers(cells).replace("0.0", None)]  # a price of 0 says nothing
            case "age" | "birth year":
                return [_numbers(cells)]
            case "year":
                return [plain_texts(cells).str.extract(r"(?:\d\d)?(\d\d)")]  # the century is often left out
            case "gender":
                return [as_words(cells).str.head(1)]
            case "document number":
                return [as_words(cells).str.replace_all(r"^\D+0*(\d)|\s", "${1}").str.replace(r"^0+(\d)", "${1}")]
            case "personal number":  # one with no digit has strayed from another column
                return [as_words(cells).str.replace_all(r" |^\D*$", "")]
            case "postcode" | "model code" | "code":
                return [as_words(cells).str.replace_all(" ", "")]
        return [as_words(cells)]

    def _columns(self, role: Role) -> list[pl.Series]:
        return [self._corpus.column(name) for name, own in self._roles.items() if own == role]

    def _joined(self, role: Role, separator: str = " ") -> pl.Series:
        cells = [self._nothing, *self._columns(role)]
        return pl.select(pl.concat_str(cells, separator=separator, ignore_nulls=True)).to_series().replace("", None)

    @cached_property
    def _names(self) -> NameParts:
        first, *further = [*self._columns("given_name"), self._nothing]
        last = [*self._columns("family_name"), self._nothing][0]
        whole = pl.select(pl.coalesce(*self._columns("full_name"), self._nothing)).to_series()
        if self._columns("given_name") and self._columns("family_name"):
            # Where files are linked, one may have the whole name in what is the other's column for a part of it.
            origins = self._corpus.origins
            lacks = [pl.Series(np.bincount(origins, own.is_not_null())[origins] == 0) for own in (first, last)]
            whole = whole.fill_null(last.set(~lacks[0], None)).fill_null(first.set(~lacks[1], None))
            first, last = first.set(lacks[1], None), last.set(lacks[0], None)
        split = name_parts(whole)
        given, more = name_words(first).str.splitn(" ", 2).struct.unnest()
        family = name_parts(last + ", x")
        middles = [self._joined("middle_name"), *further]
        middle = pl.select(pl.coalesce(*map(name_words, middles), more, split.middle)).to_series()
        return NameParts(
            given.fill_null(split.given),
            middle,
            name_words(last).str.replace(r" ([js]n?r|ii|iii|iv)$", "").fill_null(split.family),
            split.suffix.fill_null(family.suffix),
        )

    @cached_property
    def _addresses(self) -> AddressParts:
        return address_parts(self._joined("address", ", "))

    @cached_property
    def _title_tokens(self) -> TitleTokens:
        return title_tokens(self._joined("title"))

    def _birth_dates(self) -> pl.Series:
        parts: tuple[tuple[Role, int], ...] = ("birth_year", 4), ("birth_month", 2), ("birth_day", 2)
        year, month, day = (digits_of(self._joined(role)).str.zfill(width) for role, width in parts)
        return pl.select(pl.coalesce(*map(self._days, self._columns("birth_date")), year + month + day)).to_series()

    def _days(self, cells: pl.Series) -> pl.Series:
        """Dates as YYYYMMDD. A cell that is no date keeps its digits, since a slip may have made it so."""
        with suppress(OpenDateError):  # then they are compared as they are written
            is_iso = cells.str.contains(r"^\d{4}-\d\d-\d\d$").fill_null(False)
            cells = as_iso_dates([cells.set(is_iso, None)], self._corpus)[0].fill_null(cells)
        return digits_of(cells)


def _numbers(cells: pl.Series) -> pl.Series:
    return amounts(cells).cast(pl.String)


def _phones(columns: list[pl.Series]) -> list[pl.Series]:
    """The numbers without their extensions and the codes that only some of them have."""
    numbers = [digits_of(cells.str.replace(r"(?i)\s*(x|ext\.?)\s*\d+\s*$", "")) for cells in columns]
    lengths = pl.concat(numbers).str.len_bytes().drop_nulls()
    kept = _LOCAL_DIGITS if (lengths < _NATIONAL_DIGITS).sum() > len(lengths) / 10 else _NATIONAL_DIGITS
    return [own.str.tail(kept) for own in numbers]
