"""The similarity vector of each candidate pair."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple, Self, get_args

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from erbench.core.base_model import Name, as_list
from erbench.core.kernels import Counts, Indices, Similarities
from erbench.errors import suggest
from erbench.model.pairs import OnPairs, Pairs
from erbench.model.tfidf import TokenCounts
from erbench.pipeline.compare.similarities import Measure, of_tokens, prepare_measure
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import map_chunks
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.prepare.embeddings import Encoder, cosines
from erbench.pipeline.stages import Candidates, Vectors
from erbench.values.folding import CodedTexts

WHOLE = "*"
"""Stands for the whole record, whichever column holds a word."""
_IMPLIED: list[Measure] = ["rarity"]


def _known(names: Any) -> Any:
    for name in as_list(names):
        if name not in get_args(Measure):
            raise ValueError(f"there is no measure {name!r}. {suggest(str(name), get_args(Measure))}")
    return as_list(names)


class ColumnTotals(NamedTuple):
    """How common a column's values and tokens are among all records, for a corpus that holds only some of them."""

    holders: Indices
    """A record of the corpus for each value that repeats."""
    times: Counts
    tokens: TokenCounts


class Comparing(Pipe[Candidates, Vectors]):
    """A pipe that gives each candidate pair a vector of features."""

    takes, gives = (Candidates,), Vectors

    @property
    @abstractmethod
    def features(self) -> Sequence[tuple[str, str]]:
        """The column and the measure of each dimension of a vector."""

    @abstractmethod
    def values(self, corpus: Corpus, pairs: Pairs) -> Similarities:
        """The features of any pairs of the corpus: a row for each feature, and a column for each pair."""

    def run(self, stage: Candidates, context: RunContext) -> Vectors:
        """The vectors of the candidates and of the labelled pairs, whether or not the blocking found those."""
        labels = context.labels
        pairs = Pairs.distinct(stage.pairs, labels.matches, labels.non_matches) if len(labels) else stage.pairs
        return Vectors(stage.corpus, pairs, self, self.values(stage.corpus, pairs))


class Compare(Comparing):
    """Computes each candidate pair's similarities. `measures` maps a column, or `*`, to one measure or several.

    Where either record lacks the value, the result is NaN and not 0.
    """

    kind = "compare"

    measures: Annotated[
        dict[Name, Annotated[Sequence[Measure] | Measure, BeforeValidator(_known)]], Field(min_length=1)
    ]
    encoder: Encoder | None = None
    """The model of the measure `embedding`, where the usual one will not do."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        is_long_form = isinstance(value, dict) and isinstance(value.get("measures"), dict)
        return value if is_long_form else {"measures": value}

    @model_validator(mode="after")
    def _is_consistent(self) -> "Compare":
        if {measure for column, measure in self.features if column == WHOLE} - {"tfidf", "containment", "embedding"}:
            raise ValueError(f"whole records ('{WHOLE}') are compared by tfidf, containment or embedding only.")
        if self.encoder and not self.embeds:
            raise ValueError("`encoder` is for the measure `embedding`, which no column has. Add that, or drop it.")
        return self

    @property
    def embeds(self) -> bool:
        """Whether some column has the measure `embedding`."""
        return any(measure == "embedding" for _, measure in self.features)

    def settled(self, stage: Candidates, context: RunContext) -> Self:
        return self.model_copy(update={"encoder": (self.encoder or Encoder()).pinned()}) if self.embeds else self

    @property
    def features(self) -> list[tuple[str, Measure]]:
        """The column and the measure of each dimension of a vector.

        Each column ends in `rarity`: how rare the value is, if both records have it.
        """
        return [
            (column, measure)
            for column, measures in self.measures.items()
            for measure in dict.fromkeys(as_list(measures) if column == WHOLE else [*as_list(measures), *_IMPLIED])
        ]

    def columns_read(self) -> Sequence[str]:
        return [column for column in self.measures if column != WHOLE]

    def serialise(self) -> dict[str, Any]:
        settings = self.model_dump(mode="json", exclude_none=True)
        measures = {column: as_list(names)[:] for column, names in settings["measures"].items()}
        return {self.kind: settings | {"measures": measures} if self.encoder else measures}

    def values(self, corpus: Corpus, pairs: Pairs, totals: Mapping[str, ColumnTotals] | None = None) -> Similarities:
        """It compares a column at a time, so that only one column's tokens are in memory.

        A corpus that is only a share of the records needs the `totals` of each column.
        """
        values, first = np.empty((len(self.features), len(pairs.ones)), np.float32), 0
        for column in self.measures:
            measures = [measure for name, measure in self.features if name == column]
            prepared = _prepare_column(corpus, column, measures, self.encoder or Encoder(), (totals or {}).get(column))
            for span, chunk in map_chunks(f"Comparing {column}", partial(_compared, *prepared), pairs, 1 << 17):
                values[first : first + len(measures), span] = chunk
            first += len(measures)
        return values


def _prepare_column(
    corpus: Corpus, column: str, measures: list[Measure], encoder: Encoder, totals: ColumnTotals | None
) -> tuple[Indices, list[OnPairs]]:
    """Each record's value as a number, or -1, and the measures on such numbers."""
    if column == WHOLE:
        return np.arange(len(corpus), dtype=np.int32), [
            partial(cosines, encoder.of_records(corpus)) if name == "embedding" else of_tokens(name, corpus.tokens)
            for name in measures
        ]
    codes, values, record_counts = coded(corpus.column(column))
    if totals:
        record_counts[codes[totals.holders]] = totals.times
    whole = totals.tokens if totals else None
    return codes, [prepare_measure(measure, values, record_counts, encoder, whole) for measure in measures]


def coded(cells: pl.Series) -> tuple[Indices, pl.Series, Counts]:
    """Each cell's place among the distinct values, or -1 if it is missing; those values; and how often each stands."""
    texts = CodedTexts.of(cells)
    return texts.codes, texts.values, np.bincount(texts.codes[texts.codes >= 0], minlength=len(texts.values))


def _compared(codes: Indices, measures: list[OnPairs], ones: Indices, others: Indices) -> Similarities:
    left, right = codes[ones], codes[others]
    present = np.flatnonzero((left >= 0) & (right >= 0))
    left, right, values = left[present], right[present], np.full((len(measures), len(ones)), np.nan, np.float32)
    for row, measure in zip(values, measures, strict=True):
        row[present] = measure(left, right)
    return values
