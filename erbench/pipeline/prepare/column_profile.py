"""What a column's cells look like, and which roles they allow or suggest."""

from collections.abc import Callable
from functools import cached_property

import polars as pl

from erbench.model.roles.role import Role
from erbench.pipeline.corpus import Corpus
from erbench.tables.cells import from_polars
from erbench.values.dates import UNREADABLE, Dates
from erbench.values.folding import as_words, plain_texts
from erbench.values.knowledge.addresses import STREET_WORDS
from erbench.values.knowledge.identifiers import scheme_of
from erbench.values.knowledge.legal_forms import legal_forms
from erbench.values.knowledge.names import known_names
from erbench.values.knowledge.title_tokens import COLOURS_AND_SIZES
from erbench.values.numbers import amounts

_SAMPLE = 2000
_MOST = 0.7
"""The share of a column's cells that must look the part. The rest may be faulty."""
_GUID = r"^[{]?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_PHONE = r"^(\+\d[\d ()./-]{7,18}|\(?\d{3}\)?[ ./-]+\d{3}[ .-]\d{4}|0\d{1,4}[ /-][\d -]{6,12})$"


class Profile:
    """What a sample of a column's cells look like."""

    def __init__(self, column: pl.Series, corpus: Corpus) -> None:
        self.column, self._corpus, filled = column, corpus, column.is_not_null().arg_true()
        sample = column.gather(filled.gather_every(len(filled) // _SAMPLE + 1))
        self.cells = plain_texts(sample.str.head(200)).str.strip_chars()
        self.words, self.filled = as_words(self.cells), len(filled) / max(len(column), 1)
        self.distinct = self.words.n_unique() / max(len(self.cells), 1)
        self.length = share(self.words.str.count_matches(r"\p{Han}\p{Han}|[^\s\p{Han}]+"))
        """The mean number of words in a cell."""

    def mostly(self, pattern: str) -> bool:
        """Whether most cells hold the pattern."""
        return share(self.cells.str.contains(pattern)) > _MOST

    def within(self, least: float, most: float) -> bool:
        """Whether nearly all cells are numbers in this range."""
        return share(self.numbers.is_between(least, most).fill_null(False)) > 0.9

    @cached_property
    def numbers(self) -> pl.Series:
        """The cells as amounts, with null for the others."""
        return amounts(self.cells)

    @cached_property
    def are_dates(self) -> bool:
        """Whether most cells are dates, with or without a time."""
        if not self.mostly(r"^\D*\d.{4,38}\d"):
            return False
        return share(pl.Series(Dates(from_polars(self.cells), None).kinds() != UNREADABLE)) > _MOST

    @property
    def are_stamps(self) -> bool:
        """Whether most cells have a time of day, as when a system notes its own events."""
        return self.mostly(r"\d:\d\d") and not self.mostly("00:00")

    @cached_property
    def year_quartiles(self) -> tuple[float, float]:
        """The first and the third quartile of the years in the cells."""
        years = self.cells.str.extract(r"(?:^|\D)([12]\d{3})(?:\D|$|\d{4}$)").cast(pl.Int32, strict=False)
        return years.quantile(0.25) or 0, years.quantile(0.75) or 0

    @property
    def spans_lifetimes(self) -> bool:
        """Whether the middle half of the cells' years spans 12 or more, as births do and a system's events do not."""
        return self.year_quartiles[1] - self.year_quartiles[0] >= 12

    @property
    def never_repeats(self) -> bool:
        """Whether a column of ten or more cells has no value twice."""
        return self.column.count() >= 10 and self.column.drop_nulls().is_unique().all()

    @property
    def numbers_rows(self) -> bool:
        """Whether each source that has the column counts through it, with no gap and no repeat."""
        if self.distinct < 1 / (self._corpus.origins.max(initial=0) + 2) or not self.mostly(r"^\d+$"):
            return False
        if len(self._corpus.coded(self.column.name).values) * len(self._corpus.sources) < self.column.count():
            return False
        numbers = pl.DataFrame({"number": self.column.cast(pl.Int64, strict=False), "source": self._corpus.origins})
        number = pl.col("number").drop_nulls()
        counts = (number.n_unique() == pl.len()) & (number.max() - number.min() == pl.len() - 1) & (pl.len() >= 10)
        by_source = numbers.filter(self.column.is_not_null()).group_by("source").agg(counts.fill_null(False))
        return bool(by_source["number"].all())

    @property
    def are_names(self) -> bool:
        """Whether the cells are words, and varied enough to name something."""
        return self.mostly(r"\pL") and self.words.n_unique() > min(20, len(self.cells) / 4)

    @property
    def are_phrases(self) -> bool:
        """Whether the cells are varied, and each of several words, as no code, size or source is."""
        return self.distinct > 0.3 and self.mostly(r"\pL{3}.*\s\pL{3}") and not self.are_dates

    @property
    def is_name_part(self) -> bool:
        """Whether the cells are varied single words with no digit."""
        return self.length < 1.5 and self.mostly(r"^\D{2,}$") and self.are_names

    @cached_property
    def name_part(self) -> Role | None:
        """The part of a person's name that most of the cells are known as."""
        if not self.is_name_part:
            return None
        first, last = (share(self.words.is_in(known_names(part).implode())) for part in ("first", "last"))
        return None if max(first, last) <= 0.5 else "given_name" if first > last else "family_name"

    @cached_property
    def are_full_names(self) -> bool:
        """Whether the cells are people's whole names: a few words with a given name among them, or Chinese ones."""
        if self.mostly(r"^[\p{Han}\p{Hangul} ]{2,5}$"):
            return share(self.words.str.head(1).is_in(known_names("last").implode())) > 0.5
        if not (1.5 < self.length < 4 and self.mostly(r"^[^\d&]+$")) or self.have_legal_forms:
            return False
        words, given = self.words.str.split(" "), known_names("first").implode()
        ends = (words.list.get(at, null_on_oob=True).is_in(given).fill_null(False) for at in (0, 1, -1))
        return max(map(share, ends)) > 0.55

    @cached_property
    def have_legal_forms(self) -> bool:
        """Whether many cells end as a company's name does."""
        return self.length > 1.5 and share(self.words.str.contains(f" ({legal_forms()})$")) > 0.2

    @property
    def are_addresses(self) -> bool:
        """Whether most cells have a word for a street, or start with a house number."""
        has_street = share(self.words.str.contains(STREET_WORDS)) > 0.5
        return self.length < 10 and (has_street or (self.mostly(r"^\d{1,5}[a-zA-Z]?,? \pL\D+") and self.distinct > 0.3))

    @cached_property
    def are_codes(self) -> bool:
        """Whether the cells are varied runs of digits and letters."""
        return (
            self.mostly(r"^.{0,24}(\d\W?){4}")
            and not self.mostly(r"\s\pL{3}|\pL{3}\s\S+\s")
            and self.mostly("^.{6}")
            and self.distinct > 0.3
        )

    @cached_property
    def scheme(self) -> str | None:
        """The scheme of identifiers under which most cells are valid."""
        return scheme_of(self.cells.gather_every(len(self.cells) // 20 + 1)) if self.are_codes else None


FITS: dict[Role, Callable[[Profile], bool]] = {
    "mail": lambda cells: cells.mostly("@"),
    "phone": lambda cells: cells.mostly(r"(\d\D*){6}"),
    "birth_date": lambda cells: cells.mostly(r"(\d\D*){4}") or cells.within(1, 31) or cells.are_dates,
    "birth_year": lambda cells: cells.within(0, 2100),
    "birth_month": lambda cells: cells.within(1, 12),
    "age": lambda cells: cells.within(0, 120),
    "gender": lambda cells: cells.distinct * len(cells.cells) < 20,
    "document_number": lambda cells: (
        cells.mostly(r"\d") and cells.distinct > 0.3 and not (cells.are_dates or cells.are_phrases)
    ),
    **dict.fromkeys(("model_code", "variant", "bookkeeping"), lambda cells: not cells.are_phrases),
    "latitude": lambda cells: cells.within(-90, 90),
    "longitude": lambda cells: cells.within(-180, 360),
    "unit": lambda cells: cells.mostly(r"\d|^.$"),
    "address": lambda cells: cells.mostly(r"\pL") and cells.are_names,
    "amount": lambda cells: cells.numbers.count() > _MOST * len(cells.cells),
    "year": lambda cells: cells.mostly(r"^\D*(\d\d){1,2}\D*$"),
    "event_date": lambda cells: cells.are_dates,
    "date": lambda cells: cells.are_dates and not cells.are_stamps,
    "organisation": lambda cells: cells.mostly(r"\pL\pL") and (cells.length > 1.2 or not cells.mostly(r"\d")),
    **dict.fromkeys(
        ("personal_number", "identifier", "house", "postcode"),
        lambda cells: cells.mostly(r"\d") and not cells.are_phrases,
    ),
    **dict.fromkeys(("given_name", "middle_name", "family_name"), lambda cells: cells.mostly(r"^\D+$")),
    **dict.fromkeys(("title", "full_name"), lambda cells: cells.are_names),
}
"""What the cells must look like for a header to be believed. Other headers are believed as they are."""


def role_shown(cells: Profile) -> Role | None:
    """The role that the cells leave little doubt of, whatever their header says."""
    if cells.mostly(r"^\S+@\S+\.\S+$"):
        return "mail"
    if cells.are_dates:
        return "birth_date" if cells.spans_lifetimes and not cells.are_stamps else None
    if cells.scheme:
        return "code" if cells.scheme == "iban" else "identifier"  # an account may be shared, or one of several
    if cells.mostly(_PHONE):
        return "phone"
    if cells.are_addresses:
        return "address"
    if cells.have_legal_forms:
        return "organisation"
    return "full_name" if cells.are_full_names else cells.name_part


def role_suggested(cells: Profile) -> Role:
    """The likeliest role of a column whose header says nothing, and whose cells show no role for sure."""
    if cells.are_dates:
        return "bookkeeping" if cells.are_stamps else "date"
    if cells.mostly(r"^-?\d{1,3}\.\d{4,}$") and cells.within(-180, 180):
        return "latitude"
    if cells.mostly(r"^\D{0,4}\d[\d ,.']*[.,]\d\d?\D{0,4}$"):
        return "amount"
    if cells.mostly(_GUID) or (cells.are_codes and cells.length < 3.5):
        return "bookkeeping" if cells.never_repeats else "code"
    if share(cells.words.is_in(["m", "f", "male", "female", "w"])) > 0.9:
        return "gender"
    if share(cells.words.str.contains(COLOURS_AND_SIZES)) > _MOST:
        return "variant"
    return "text" if cells.length > 2.5 else "other"


def share(flags: pl.Series) -> float:
    """The mean of some flags or counts, in which null is 0."""
    return float(flags.sum()) / max(len(flags), 1)
