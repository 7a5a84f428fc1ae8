"""Bringing cells into one form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from erbench.core.base_model import Name, Texts
from erbench.features.derived_columns import Replace
from erbench.model.roles.legal_forms import without_legal_form
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.tables.cells import WHITE_SPACE, from_polars
from erbench.values.dates import DateConvention, Dates, as_iso
from erbench.values.folding import plain_texts, without_accents


def _checked(pattern: str) -> str:
    Replace(pattern, "")
    return pattern


class Preprocess(Pipe[Corpus, Corpus]):
    """Normalises cells, by the steps that its settings turn on, in the order in which they stand below.

    A cell of which nothing is left is missing.
    """

    kind, takes, gives = "preprocess", (Corpus,), Corpus

    columns: Texts | None = None
    """The columns to change, which by default are all."""
    dates: bool = False
    """Write dates as ISO, and leave other cells as they are."""
    fold_accents: bool = False
    legal_forms: bool | None = None
    """Write the names of organisations as plain words, without their legal forms."""
    lower: bool = True
    remove: Annotated[Name, AfterValidator(_checked)] | None = None
    """A regular expression whose matches are deleted."""
    trim: bool = True

    def columns_read(self) -> Sequence[str]:
        return self.columns or ()

    def run(self, stage: Corpus, context: RunContext) -> Corpus:
        names = stage.cells.columns if self.columns is None else self.columns
        columns = [plain_texts(stage.column(name)) for name in names]
        if self.dates:
            columns = [days.fill_null(cells) for days, cells in zip(as_iso_dates(columns, stage), columns, strict=True)]
        dated = stage.dated | {column.name for column in columns if self.dates}
        return replace(stage, cells=stage.cells.with_columns(map(self._cleaned, columns)), dated=dated)

    def _cleaned(self, texts: pl.Series) -> pl.Series:
        texts = without_accents(texts) if self.fold_accents else texts
        texts = without_legal_form(texts) if self.legal_forms else texts
        texts = texts.str.to_lowercase() if self.lower else texts
        texts = Replace(self.remove, "")(texts) if self.remove else texts
        texts = texts.str.strip_chars(WHITE_SPACE) if self.trim else texts
        return texts.replace("", None)


def as_iso_dates(columns: Sequence[pl.Series], corpus: Corpus) -> list[pl.Series]:
    """The dates of some columns as YYYY-MM-DD, with null where a cell is no date.

    Each column of each source has its own `DateConvention`. Raises `OpenDateError` where that leaves a cell open.
    """
    dated = [cells.clear(len(cells)) for cells in columns]
    for number, source in enumerate(corpus.sources):
        elsewhere = pl.Series(corpus.origins != number)
        own = [Dates(from_polars(cells.set(elsewhere, None).str.strip_chars()), None) for cells in columns]
        seen = [dates.seen() for dates in own]
        alone = list(map(DateConvention.of, seen))
        for at, dates in enumerate(own):
            days = dates.days(DateConvention.of(seen[at], others=alone), f"{source}, column {columns[at].name!r}")
            dated[at] = dated[at].fill_null(as_iso(days))
    return dated
