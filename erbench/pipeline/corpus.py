"""All the records to deduplicate, in memory."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from erbench.core.digests import Digests, constant, digest_pairs, digest_texts, of_numbers
from erbench.core.kernels import Flags, Indices
from erbench.core.provenance import digest_of
from erbench.core.threads import on_all_cores, spans
from erbench.entities.blocks import first_equal
from erbench.errors import InputError, suggest
from erbench.model.tfidf import TokenSets, token_sets
from erbench.tables.cells import from_polars
from erbench.tables.header import find_column
from erbench.values.folding import CodedTexts, as_words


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
    population: int | None = None
    """For a sample, the number of records that it was taken from."""
    is_drawn: Flags | None = None
    """For a sample, the records that were drawn at random. The others are there for being like one of those."""
    dated: frozenset[str] = frozenset()
    """The columns whose dates have been written as ISO."""
    known_originals: Indices | None = None
    """In the place of `originals`, where copies are told in another way."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, records: np.ndarray) -> "Corpus":
        """The corpus of some of the records, whose numbers ascend."""
        return Corpus(
            self.ids.gather(records), self.cells[records], self.sources, self.origins[records], dated=self.dated
        )

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """A place for what one pipe has worked out from these very cells, and the next needs again."""
        return {}

    def column(self, name: str) -> pl.Series:
        """The cells of the column that a user calls `name`. Raises `InputError` if there is none."""
        if (position := find_column(self.cells.columns, name, "the input")) is None:
            raise InputError(f"there is no column {name!r} to compare. {suggest(name, self.cells.columns)}")
        return self.cells.to_series(position)

    def coded(self, name: str) -> CodedTexts:
        """The `column` in dictionary encoding, with -1 for each missing cell. It is made once."""
        if (cells := self.column(name)).name not in self.codings:
            self.codings[cells.name] = CodedTexts.of(cells)
        return self.codings[cells.name]

    @cached_property
    def codings(self) -> dict[str, CodedTexts]:
        """The columns that have been `coded` so far. Whoever makes a corpus may add those that it has at hand."""
        return {}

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
        if self.known_originals is not None:
            return self.known_originals
        columns = list(on_all_cores(self.coded, self.cells.columns))
        of_values = list(on_all_cores(word_digests, columns))

        def digested(span: slice) -> Digests:
            words = (each.take(column.codes[span], axis=0) for column, each in zip(columns, of_values, strict=True))
            return reduce(digest_pairs, words, of_numbers(self.origins[span]))

        return first_equal(np.concatenate(list(on_all_cores(digested, spans(len(self) or 1, 1 << 15)))))

    @cached_property
    def digest(self) -> str:
        """A hash of the ids, cells, column names and sources, which identifies the corpus in a cache."""
        digests = constant("", len(self))
        for column in (self.ids, *self.cells):
            digests = digest_pairs(digests, _digests(column))
        return digest_of(self.sources, self.cells.columns, digests.sum(axis=0).tolist())


def in_id_order(ids: pl.Series) -> np.ndarray:
    """The positions of some ids in the order of a corpus: shorter ones first, so that numbers ascend."""
    return ids.alias("id").to_frame().select(pl.arg_sort_by(pl.col("id").str.len_chars(), "id"))["id"].to_numpy()


def word_digests(column: CodedTexts) -> Digests:
    """For each value, the digest of its plain words. The last is that of no words, for the code -1."""
    return _digests(as_words(column.values).extend_constant("", 1))


def _digests(texts: pl.Series) -> Digests:
    return digest_texts(from_polars(texts.fill_null("")))
