"""What passes between the pipes, after Wilcke's Fig. 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from erbench.core.kernels import Flags, Indices, Similarities
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import Engine
from erbench.pipeline.pairs import Pairs, Rows


class Comparator(Protocol):
    """What made the similarity vectors. A classifier may ask it for those of further pairs."""

    @property
    def features(self) -> Sequence[tuple[str, str]]:
        """The column and the measure of each dimension of a vector."""

    def values(self, corpus: Corpus, pairs: Pairs, engine: Engine) -> Similarities:
        """The similarities of any pairs of the corpus: a row for each feature, and a column for each pair."""


class Scorer(Protocol):
    """A trained model, as far as the pipes after the classifier need to know it."""

    def logits(self, values: Similarities) -> Similarities:
        """The logit of a match for each pair, from similarities with a row for each feature."""


@dataclass(frozen=True, eq=False)
class Candidates:
    corpus: Corpus
    pairs: Pairs


@dataclass(frozen=True, eq=False)
class Vectors:
    corpus: Corpus
    pairs: Pairs
    comparison: Comparator
    values: Similarities
    """A row for each of the comparison's features, and a column for each pair. NaN where a value is missing."""


@dataclass(frozen=True, eq=False)
class Examples:
    vectors: Vectors
    training: Rows
    test: Rows
    is_match: Flags
    """For each pair, and meant only for those two sets."""


@dataclass(frozen=True, eq=False)
class Scored:
    corpus: Corpus
    pairs: Pairs
    logits: Similarities
    """The logarithm of the odds that a pair matches. Infinite where a label says."""
    model_logits: Similarities
    """The same from the model alone."""
    model: Scorer


@dataclass(frozen=True, eq=False)
class Clusters:
    corpus: Corpus
    components: Indices
    """For each record, the first record of its cluster."""
