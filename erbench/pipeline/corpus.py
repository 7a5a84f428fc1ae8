"""All the records to deduplicate, in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from erbench.core.digests import Digests, constant, digest_pairs, digest_texts, of_numbers
from erbench.core.kernels import Indices
from erbench.core.provenance import digest_of
from erbench.entities.blocks import first_equal
from erbench.errors import InputError, suggest
from erbench.pipeline.tfidf import TokenSets, token_sets
from erbench.tables.cells import from_polars
from erbench.tables.header import find_column
from erbench.values.folding import as_words


@dataclass(frozen=True, eq=False)
class Corpus:
    """The records of all inputs as one table of text.

    Records are numbered in the order of their ids, so ties go by id and row order makes no difference.
    """

    ids: pl.Series
    """Each record's id, as `source:id` where there are several sources."""
    cells: pl.DataFrame
    """Text, with nulls for missing values."""
    sources: tuple[str, ...]
    origins: Indices
    """For each record, its source's number."""

    def __len__(self) -> int:
        return len(self.ids)

    def column(self, name: str) -> pl.Series:
        """The cells of the column that a user calls `name`. Raises `InputError` if there is none."""
        if (position := find_column(self.cells.columns, name, "the input")) is None:
            raise InputError(f"there is no column {name!r} to compare. {suggest(name, self.cells.columns)}")
        return self.cells.to_series(position)

    @cached_property
    def tokens(self) -> TokenSets:
        """The TF-IDF token set of each whole record.

        A record that says little gets half the median norm, so that it is near to no other.
        """
        tokens = token_sets(self.cells)
        filled = tokens.norms[tokens.norms > 0]
        return tokens._replace(norms=np.maximum(tokens.norms, np.median(filled) / 2 if len(filled) else 0))

    @cached_property
    def originals(self) -> Indices:
        """For each record, the first of its source that has the same words in every cell."""
        digests = of_numbers(self.origins)
        for column in self.cells:
            digests = digest_pairs(digests, _digests(as_words(column)))
        return first_equal(digests)

    @cached_property
    def digest(self) -> str:
        """A hash of the ids, cells, column names and sources, which identifies the corpus in a cache."""
        digests = constant("", len(self))
        for column in (self.ids, *self.cells):
            digests = digest_pairs(digests, _digests(column))
        return digest_of(self.sources, self.cells.columns, digests.sum(axis=0).tolist())


def _digests(texts: pl.Series) -> Digests:
    return digest_texts(from_polars(texts.fill_null("")))
