"""What each column was taken for, and how well it agrees inside the entities."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from erbench.core.digests import digest_texts
from erbench.core.kernels import Indices
from erbench.core.threads import on_all_cores
from erbench.pipeline.corpus import Corpus
from erbench.tables.cells import from_polars
from erbench.values.folding import as_words


class ColumnSummary(NamedTuple):
    """One column of a deduplication."""

    name: str
    role: str
    entities: int
    """Those in which two or more records have a value here."""
    disagreeing: int
    """How many of those have values that differ in more than letter case, accents and punctuation."""


def summarise_columns(
    corpus: Corpus, prepared: Corpus, roles: Mapping[str, str], clusters: Indices
) -> list[ColumnSummary]:
    """A summary of each column that has a role. Dates are taken from the `prepared` corpus, which spells them alike."""
    joined = np.flatnonzero(np.bincount(clusters)[clusters] > 1)

    def summarise(name: str) -> ColumnSummary:
        cells = (prepared if roles[name].endswith("date") else corpus).column(name).gather(joined)
        entities = clusters[joined[cells.is_not_null().to_numpy()]]
        words = digest_texts(from_polars(as_words(cells.drop_nulls())))[:, 0]
        one_of_each = np.empty(len(clusters), "u8")
        one_of_each[entities] = words
        disagreeing = np.count_nonzero(np.bincount(entities[words != one_of_each[entities]]))
        return ColumnSummary(name, roles[name], int((np.bincount(entities) > 1).sum()), int(disagreeing))

    return list(on_all_cores(summarise, roles))
