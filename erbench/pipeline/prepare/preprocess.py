"""Bringing cells into one form."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import AfterValidator

from erbench.features.derived_columns import Replace
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.rules.base_model import Name, Texts
from erbench.tables.cells import WHITE_SPACE, from_polars
from erbench.values.dates import KINDS, UNREADABLE, Dates
from erbench.values.folding import without_accents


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
    lower: bool = True
    remove: Annotated[Name, AfterValidator(_checked)] | None = None
    """A regular expression whose matches are deleted."""
    trim: bool = True

    def columns_read(self) -> Sequence[str]:
        return self.columns or ()

    def run(self, stage: Corpus, context: RunContext) -> Corpus:
        columns = map(stage.column, stage.cells.columns if self.columns is None else self.columns)
        return replace(stage, cells=stage.cells.with_columns(self._cleaned(cells, stage) for cells in columns))

    def _cleaned(self, cells: pl.Series, corpus: Corpus) -> pl.Series:
        texts = as_iso_dates(cells, corpus).fill_null(cells) if self.dates else cells
        texts = without_accents(texts) if self.fold_accents else texts
        texts = texts.str.to_lowercase() if self.lower else texts
        texts = Replace(self.remove, "")(texts) if self.remove else texts
        texts = texts.str.strip_chars(WHITE_SPACE) if self.trim else texts
        return texts.replace("", None).alias(cells.name)


def as_iso_dates(cells: pl.Series, corpus: Corpus) -> pl.Series:
    """A column's dates as YYYY-MM-DD, with null where a cell is no date.

    Each source has its own order of day and month. Raises `OpenDateError` where a source's dates leave that open.
    """
    dated = cells.clear(len(cells))
    for number, source in enumerate(corpus.sources):
        dates = Dates(from_polars(cells.set(pl.Series(corpus.origins != number), None).str.strip_chars()), None)
        seen = np.bincount(dates.kinds(), minlength=KINDS)
        seen[UNREADABLE] = 0
        days = pl.Series(dates.days(seen, f"{source}, column {cells.name!r}")) - date(1970, 1, 1).toordinal()
        dated = dated.fill_null(days.cast(pl.Date).cast(pl.String))
    return dated
