"""What each column was taken for, and how well it agrees inside the entities."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Indices
from erbench.pipeline.corpus import Corpus
from erbench.values.folding import as_words


class ColumnSummary(NamedTuple):
    """One column of a deduplication."""

    name: str
    role: str
    entities: int
    """Those in which two or more records have a value here."""
    disagreeing: int
    """How many of those have values that differ in more than letter case, accents and punctuation."""


def summarise_columns(corpus: Corpus, roles: Mapping[str, str], clusters: Indices) -> list[ColumnSummary]:
    """A summary of each column that has a role."""
    joined, summaries = np.flatnonzero(np.bincount(clusters)[clusters] > 1), []
    for name, role in roles.items():
        cells = pl.DataFrame({"entity": clusters[joined], "words": as_words(corpus.column(name).gather(joined))})
        counts = cells.drop_nulls().group_by("entity").agg(pl.len(), pl.n_unique("words")).filter(pl.col("len") > 1)
        summaries.append(ColumnSummary(name, role, len(counts), int((counts["words"] > 1).sum())))
    return summaries
