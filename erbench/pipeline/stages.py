"""What passes between the pipes, after Wilcke's Fig. 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from erbench.core.kernels import Flags, Indices, Similarities
from erbench.model.pairs import Pairs, Rows
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import Engine


class Comparator(Protocol):
    """What made the similarity vectors. A classifier may ask it for those of further pairs."""

    @property
    def features(self) -> Sequence[tuple[str, str]]:
        """The column and the measure of each dimension of a vector."""

    def values(self, corpus: Corpus, pairs: Pairs, engine: Engine) -> Similarities:
        """The similarities of any pairs of the corpus: a row for each feature, and a column for each pair."""


class Scorer(Protocol):
    """A trained model, as far as the pipes after the classifier need to know it."""

    @property
    def width(self) -> int:
        """The number of features that the model expects."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The output of blocking: the pairs of records that are worth comparing."""

    corpus: Corpus
    pairs: Pairs


@dataclass(frozen=True, eq=False)
class Vectors:
    """The output of comparison: a vector of similarities for each candidate pair."""

    corpus: Corpus
    pairs: Pairs
    comparison: Comparator
    values: Similarities
    """A row for each of the comparison's features, and a column for each pair. NaN where a value is missing."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Similarity vectors of which some have a known class, split into a training set and a test set."""

    vectors: Vectors
    training: Rows
    test: Rows
    is_match: Flags
    """The class of each candidate pair. It means something only at the rows in `training` and `test`."""


@dataclass(frozen=True, eq=False)
class Scored:
    """The output of a classifier: how likely each candidate pair is to match."""

    vectors: Vectors
    logits: Similarities
    """The log-odds that each pair matches: plus or minus infinity where a label decides."""
    model_logits: Similarities
    """The log-odds that the model gives each pair, whatever its label."""
    model: Scorer
    related: Similarities | None = None
    """The probability that each pair is of two related entities, if the model knows of such."""

    @property
    def corpus(self) -> Corpus:
        """The records."""
        return self.vectors.corpus

    @property
    def pairs(self) -> Pairs:
        """The candidate pairs, in the order of the logits."""
        return self.vectors.pairs


@dataclass(frozen=True, eq=False)
class Clusters:
    """The output of clustering: a partition of the records into entities."""

    scored: Scored
    components: Indices
    """For each record, the first record of its cluster."""

    @property
    def corpus(self) -> Corpus:
        """The records."""
        return self.scored.corpus
