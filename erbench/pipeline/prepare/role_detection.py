"""Each column's role, from its header where the cells bear that out, and otherwise from the cells alone."""

from collections.abc import Callable, Mapping
from functools import cached_property

import polars as pl

from erbench.model.roles.addresses import STREET_WORDS
from erbench.model.roles.headers import header_roles
from erbench.model.roles.legal_forms import legal_forms
from erbench.model.roles.names import known_names
from erbench.model.roles.role import PERSONAL_NAMES, Role
from erbench.model.roles.title_tokens import COLOURS_AND_SIZES
from erbench.pipeline.corpus import Corpus
from erbench.tables.cells import from_polars
from erbench.values.dates import UNREADABLE, Dates
from erbench.values.folding import as_words, plain_texts
from erbench.values.numbers import amounts

_SAMPLE = 2000
_MOST = 0.7
"""The share of a column's cells that must look the part. The rest may be faulty."""
_NAMING: frozenset[Role] = PERSONAL_NAMES | {"organisation", "title"}
_OF_PEOPLE: frozenset[Role] = frozenset({"birth_date", "birth_year", "age", "gender", "personal_number"})
_OF_SITES: frozenset[Role] = frozenset({"address", "latitude", "phone"})
_BIRTH_PARTS: frozenset[Role] = frozenset({"birth_year", "birth_month", "birth_day"})


class Profile:
    """What a sample of a column's cells look like."""

    def __init__(self, column: pl.Series, corpus: Corpus) -> None:
        self.column, self._origins, filled = column, corpus.origins, column.drop_nulls()
        self.cells = plain_texts(filled.gather_every(len(filled) // _SAMPLE + 1).str.head(200)).str.strip_chars()
        self.words, self.filled = as_words(self.cells), len(filled) / max(len(column), 1)
        self.distinct = self.words.n_unique() / max(len(self.cells), 1)
        self.length = _mean(self.words.str.count_matches(r"\p{Han}\p{Han}|[^\s\p{Han}]+"))
        """The mean number of words in a cell."""

    def mostly(self, pattern: str) -> bool:
        """Whether most cells hold the pattern."""
        return _mean(self.cells.str.contains(pattern)) > _MOST

    def within(self, least: float, most: float) -> bool:
        """Whether nearly all cells are numbers in this range."""
        return _mean(self.numbers.is_between(least, most).fill_null(False)) > 0.9

    @cached_property
    def numbers(self) -> pl.Series:
        """The cells as amounts, with null for the others."""
        return amounts(self.cells)

    @cached_property
    def are_dates(self) -> bool:
        """Whether most cells are dates, with or without a time."""
        return self.mostly(r"^\D*\d.{4,38}\d") and _mean(pl.Series(self._dates.kinds() != UNREADABLE)) > _MOST

    @property
    def are_stamps(self) -> bool:
        """Whether most cells have a time of day, as when a system notes its own events."""
        return self.mostly(r"\d:\d\d") and not self.mostly("00:00")

    @cached_property
    def _dates(self) -> Dates:
        return Dates(from_polars(self.cells), None)

    @property
    def spans_lifetimes(self) -> bool:
        """Whether the middle half of the cells' years spans 12 or more, as births do and a system's events do not."""
        years = self.cells.str.extract(r"(?:^|\D)([12]\d{3})(?:\D|$|\d{4}$)").cast(pl.Int32).drop_nulls()
        return len(years) > 0 and (years.quantile(0.75) or 0) - (years.quantile(0.25) or 0) >= 12

    @property
    def never_repeats(self) -> bool:
        """Whether a column of ten or more cells has no value twice."""
        return self.column.count() >= 10 and self.column.drop_nulls().is_unique().all()

    @property
    def numbers_rows(self) -> bool:
        """Whether each source that has the column counts through it, with no gap and no repeat."""
        numbers = pl.DataFrame({"number": self.column.cast(pl.Int64, strict=False), "source": self._origins})
        number = pl.col("number").drop_nulls()
        counts = (number.n_unique() == pl.len()) & (number.max() - number.min() == pl.len() - 1) & (pl.len() >= 10)
        by_source = numbers.filter(self.column.is_not_null()).group_by("source").agg(counts.fill_null(False))
        return bool(by_source["number"].all())

    def share_in(self, listed: pl.Series) -> float:
        """The share of cells that are in a list."""
        return _mean(self.words.is_in(listed.implode()))

    @cached_property
    def are_full_names(self) -> bool:
        """Whether the cells are people's whole names: a few words with a given name among them, or Chinese ones."""
        if self.mostly(r"^[\p{Han}\p{Hangul} ]{2,5}$"):
            return _mean(self.words.str.head(1).is_in(known_names("last").implode())) > 0.5
        if not (1.5 < self.length < 4 and self.mostly(r"^[^\d&]+$")) or self.have_legal_forms:
            return False
        words = self.words.str.split(" ")
        ends = (words.list.get(at, null_on_oob=True).is_in(known_names("first").implode()) for at in (0, 1))
        return max(_mean(is_given.fill_null(False)) for is_given in ends) > 0.55

    @property
    def have_legal_forms(self) -> bool:
        """Whether many cells end as a company's name does."""
        return _mean(self.words.str.contains(f" ({legal_forms()})$")) > 0.2


_FITS: dict[Role, Callable[[Profile], bool]] = {
    "mail": lambda own: own.mostly("@"),
    "phone": lambda own: own.mostly(r"(\d\D*){6}"),
    "birth_date": lambda own: own.mostly(r"\d.*\d"),
    "birth_year": lambda own: own.within(0, 2100),
    "birth_month": lambda own: own.within(1, 12),
    "age": lambda own: own.within(0, 120),
    "personal_number": lambda own: own.mostly(r"\d"),
    "document_number": lambda own: own.mostly(r"\d") and own.distinct > 0.3 and not own.are_dates,
    "given_name": lambda own: own.mostly(r"^\D+$"),
    "middle_name": lambda own: own.mostly(r"^\D+$"),
    "family_name": lambda own: own.mostly(r"^\D+$"),
    "latitude": lambda own: own.within(-90, 90),
    "longitude": lambda own: own.within(-180, 360),
    "house": lambda own: own.mostly(r"\d"),
    "unit": lambda own: own.mostly(r"\d|^.$"),
    "address": lambda own: own.mostly(r"\pL") and not own.mostly("@"),
    "amount": lambda own: own.numbers.count() > _MOST * len(own.cells),
    "year": lambda own: own.mostly(r"^\D*(\d\d){1,2}\D*$"),
    "event_date": lambda own: own.are_dates,
    "date": lambda own: own.are_dates and not own.are_stamps,
    "organisation": lambda own: own.mostly(r"\pL\pL") and (own.length > 1.2 or not own.mostly(r"\d")),
    "title": lambda own: own.mostly(r"\pL") and own.words.n_unique() > min(20, len(own.cells) / 4),
    "full_name": lambda own: own.mostly(r"\pL") and own.words.n_unique() > min(20, len(own.cells) / 4),
}
"""What the cells must look like for a header to be believed. Other headers are believed as they are."""


def find_roles(corpus: Corpus, given: Mapping[str, Role]) -> dict[str, Role]:
    """The role of each column of a corpus. Those that are `given` keep theirs.

    >>> import numpy as np
    >>> cells = pl.DataFrame({"Vorname": ["Eva", "Bo"], "c2": ["eva@kiss.example", "bo@kim.example"]})
    >>> find_roles(Corpus(pl.Series(["1", "2"]), cells, ("people",), np.zeros(2, np.int32)), {})
    {'Vorname': 'given_name', 'c2': 'mail'}
    """
    profiles = {column.name: Profile(column, corpus) for column in corpus.cells if column.name not in given}
    by_header = {name: role for name, own in profiles.items() if (role := _by_header(name, own))}
    is_named = any(role in _NAMING for role in (*by_header.values(), *given.values()))
    roles = {name: by_header.get(name) or _by_cells(own, not is_named) for name, own in profiles.items()} | dict(given)
    for settle in (_settle_birth_parts, _settle_names, _settle_subject, _settle_events):
        roles |= {name: role for name, role in settle(roles, profiles).items() if name not in given}
    return {name: roles[name] for name in corpus.cells.columns}


def _by_header(name: str, own: Profile) -> Role | None:
    if own.cells.is_empty() or (own.numbers_rows and "document_number" not in header_roles(name)):
        return "bookkeeping"
    return next((role for role in header_roles(name) if _FITS.get(role, bool)(own)), None)


def _by_cells(own: Profile, may_name: bool) -> Role:
    """`may_name` says that no header has named the records, so this column may. A director's name does not."""
    if own.mostly(r"^[{]?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"):
        return "bookkeeping" if own.never_repeats else "code"
    if own.mostly(r"^\S+@\S+\.\S+$"):
        return "mail"
    if own.are_dates:
        return "bookkeeping" if own.are_stamps else "birth_date" if own.spans_lifetimes else "date"
    if own.mostly(r"^(\+\d[\d ()./-]{7,18}|\(?\d{3}\)?[ ./-]+\d{3}[ .-]\d{4}|0\d{1,4}[ /-][\d -]{6,12})$"):
        return "phone"
    if own.mostly(r"^-?\d{1,3}\.\d{4,}$") and own.within(-180, 180):
        return "latitude"
    if own.mostly(r"^\D{0,4}\d[\d ,.']*[.,]\d\d?\D{0,4}$"):
        return "amount"
    if own.length < 3.5 and own.mostly(r"^\S{0,6}(\d\W?){4}\S*$") and own.mostly("^.{6}") and own.distinct > 0.3:
        return "bookkeeping" if own.never_repeats else "code"
    if _mean(own.words.str.contains(STREET_WORDS)) > 0.5 and own.length < 10:
        return "address"
    if own.mostly(r"^\d{1,5}[a-zA-Z]?,? \pL\D+") and own.length < 8 and own.distinct > 0.3:
        return "address"
    if own.share_in(pl.Series(["m", "f", "male", "female", "w"])) > 0.9:
        return "gender"
    if _mean(own.words.str.contains(COLOURS_AND_SIZES)) > _MOST:
        return "variant"
    if may_name and own.filled > 0.5 and own.mostly(r"\pL\pL"):
        if own.length < 1.5 and own.words.n_unique() > min(20, len(own.cells) / 4):
            first, last = (own.share_in(known_names(part)) for part in ("first", "last"))
            if max(first, last) > 0.5:
                return "given_name" if first > last else "family_name"
        if own.are_full_names or own.have_legal_forms:
            return "full_name"  # `_settle_names` tells the two apart
    return "text" if own.length > 2.5 else "other"


def _settle_birth_parts(roles: dict[str, Role], profiles: dict[str, Profile]) -> dict[str, Role]:
    """Beside a person's name, columns of years, of months and of days are a birth date. Two of degrees are a place."""
    settled: dict[str, Role] = {}
    if "longitude" not in roles.values():
        degrees = [name for name in profiles if roles[name] == "latitude"]
        degrees.sort(key=lambda name: not profiles[name].within(-90, 90))
        settled = {name: "other" if n > 1 else "longitude" if n else "latitude" for n, name in enumerate(degrees)}
    if not PERSONAL_NAMES & set(roles.values()):
        return settled | {name: "date" for name in profiles if roles[name] == "birth_date" and not header_roles(name)}
    parts: dict[str, Role] = {}
    for name, own in profiles.items():
        if roles[name] in ("other", "year", "birth_date", *_BIRTH_PARTS) and own.mostly(r"^\d{1,4}$"):
            if own.within(1000, 2100) and (own.spans_lifetimes or roles[name] not in ("other", "year")):
                parts[name] = "birth_year"
            elif own.within(1, 31):
                parts[name] = "birth_month" if own.within(1, 12) else "birth_day"
    if sorted(parts.values()) == sorted(_BIRTH_PARTS):
        return settled | parts
    return settled | {name: "birth_year" for name in parts if roles[name] == "birth_date"}


def _settle_names(roles: dict[str, Role], profiles: dict[str, Profile]) -> dict[str, Role]:
    """Whose name a column called "name" holds."""
    present, settled = list(roles.values()), dict[str, Role]()
    has_one_part = ("given_name" in present) != ("family_name" in present)
    has_person = "given_name" in present or any(
        roles[n] == "full_name" and profiles[n].are_full_names for n in profiles
    )
    for name, own in profiles.items():
        if roles[name] in ("given_name", "family_name") and present.count(roles[name]) > 1 and own.are_full_names:
            settled[name] = "full_name"
        elif roles[name] == "full_name" and has_one_part and own.length < 1.5:  # as in Vorname, Name
            settled[name], has_one_part = "family_name" if "given_name" in present else "given_name", False
        elif roles[name] == "full_name" and not own.are_full_names:
            if not has_person and _OF_PEOPLE & {*present} and own.length < 4:  # names that no list has
                has_person = True
            elif has_person or {"organisation", "title"} & {*present}:
                settled[name] = "other"
            else:
                settled[name] = "organisation" if _OF_SITES & {*present} or own.have_legal_forms else "title"
    return settled


def _settle_subject(roles: dict[str, Role], profiles: dict[str, Profile]) -> dict[str, Role]:
    """Which one column names the records, where no header says so or several do."""

    def most_telling(names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: -profiles[name].distinct * profiles[name].filled)

    settled: dict[str, Role] = {}
    wordy = [name for name, own in profiles.items() if 1.5 < own.length < 30 and own.distinct * own.filled > 0.15]
    wordy = most_telling(
        [name for name in wordy if roles[name] in ("text", "other") and profiles[name].mostly(r"\pL\pL")]
    )
    if wordy and not _NAMING & {*roles.values()}:
        settled[wordy[0]] = "organisation" if _OF_SITES & {*roles.values()} else "title"
    for name in most_telling([name for name in profiles if roles[name] == "organisation"])[1:]:
        settled[name] = "container"
    people = [profiles[name].column.is_not_null() for name in profiles if roles[name] in PERSONAL_NAMES]
    for name, own in profiles.items():
        if roles[name] == "title" and any(_mean(has.filter(own.column.is_not_null())) > 0.5 for has in people):
            settled[name] = "other"  # a person's title is a job or a form of address
    return settled


def _settle_events(roles: dict[str, Role], profiles: dict[str, Profile]) -> dict[str, Role]:
    """Records are events if they have a document's number, or an amount and a date that no header says more of."""
    present, dated = {*roles.values()}, [name for name in profiles if roles[name] in ("date", "event_date")]
    is_plain = any(roles[name] == "event_date" or not header_roles(name) for name in dated)
    if "document_number" not in present and not (is_plain and "amount" in present):
        return dict.fromkeys(dated, "date")
    numbers = [name for name, own in profiles.items() if roles[name] == "code" and own.distinct > 0.8]
    return {name: "event_date" if name in dated else "document_number" for name in dated + numbers}


def _mean(values: pl.Series) -> float:
    return float(values.sum()) / max(len(values), 1)
