"""Bringing cells into one form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Flags
from erbench.model.preparation import Preparation
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.tables.cells import from_polars
from erbench.values.dates import KINDS, DateConvention, Dates, as_iso
from erbench.values.folding import CodedTexts, plain_texts


class Preprocess(Pipe[Corpus, Corpus], Preparation):
    """Normalises cells, by the steps that its settings turn on. A cell of which nothing is left is missing."""

    kind, takes, gives = "preprocess", (Corpus,), Corpus

    def columns_read(self) -> Sequence[str]:
        return self.columns or ()

    def run(self, stage: Corpus, context: RunContext) -> Corpus:
        names = [stage.column(name).name for name in (stage.cells.columns if self.columns is None else self.columns)]
        columns = [stage.coded(name).map(plain_texts) for name in names]
        columns = as_iso_dates(columns, names, stage) if self.dates else columns
        rewritten = (
            column.map(self.rewritten).cells().alias(name) for name, column in zip(names, columns, strict=True)
        )
        dated = stage.dated | {*names} if self.dates else stage.dated
        corpus = replace(stage, cells=stage.cells.with_columns(rewritten), dated=dated)
        corpus.codings.update({name: texts for name, texts in stage.codings.items() if name not in names})
        return corpus


def as_iso_dates(columns: Sequence[CodedTexts], names: Sequence[str], corpus: Corpus) -> list[CodedTexts]:
    """Some columns with their dates as YYYY-MM-DD. A cell that is no date stays as it is.

    Each column of each source has its own `DateConvention`. Raises `OpenDateError` where that leaves a cell open.
    """
    dated = list(columns)
    for number, source in enumerate(corpus.sources):
        is_here = corpus.origins == number
        read = [_dates_among(column, is_here) for column in columns]
        alone = [DateConvention.of(seen) for _, seen in read]
        for at, (dates, seen) in enumerate(read):
            days = dates.days(DateConvention.of(seen, others=alone), f"{source}, column {names[at]!r}")
            dated[at] = CodedTexts(columns[at].codes, as_iso(days)).only(is_here).or_else(dated[at])
    return dated


def _dates_among(column: CodedTexts, is_counted: Flags) -> tuple[Dates, Counts]:
    """The values that some cells have, with null for the others, and how many of the cells are of each kind."""
    counts = np.bincount(column.codes[is_counted] + 1, minlength=len(column.values) + 1)[1:]
    dates = Dates(from_polars(column.values.set(pl.Series(counts == 0), None).str.strip_chars()), None)
    return dates, np.bincount(dates.kinds(), counts[counts > 0], KINDS).astype(np.int64)
