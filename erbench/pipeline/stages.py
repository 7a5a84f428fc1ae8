"""What passes between the pipes, after Wilcke's Fig. 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from erbench.core.kernels import Counts, Flags, Indices, Similarities
from erbench.model.linkage import ConstrainedUnionFind
from erbench.model.pairs import Pairs, Rows
from erbench.model.roles.field_table import FieldTable
from erbench.pipeline.corpus import Corpus


class Comparator(Protocol):
    """What made the similarity vectors. A classifier may ask it for those of further pairs."""

    @property
    def features(self) -> Sequence[tuple[str, str]]:
        """The column and the measure of each dimension of a vector."""

    def values(self, corpus: Corpus, pairs: Pairs) -> Similarities:
        """The similarities of any pairs of the corpus: a row for each feature, and a column for each pair."""


@runtime_checkable
class RoleComparator(Protocol):
    """A comparator that knows the columns' roles."""

    def field_table(self, corpus: Corpus) -> FieldTable:
        """The records' fields in the form in which they are compared, without placeholders."""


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

    def degrees(self) -> Counts:
        """For each record, how many others it matches."""
        return np.bincount(np.concatenate(self.pairs.take(self.logits > 0)), minlength=len(self.corpus))


class Bridges(NamedTuple):
    """Pairs of records that each stood for two whole clusters, with the logit of those being one entity."""

    pairs: Pairs
    logits: Similarities

    @classmethod
    def none(cls) -> "Bridges":
        """No bridge at all."""
        return cls(Pairs.distinct(), np.empty(0, np.float32))

    @classmethod
    def of(cls, *parts: "Bridges") -> "Bridges":
        """Several lists as one."""
        ones, others, logits = map(np.concatenate, zip(*((*part.pairs, part.logits) for part in parts), strict=True))
        return cls(Pairs(np.minimum(ones, others), np.maximum(ones, others)), logits)

    def take(self, rows: Rows | Flags) -> "Bridges":
        """Those that some positions or a mask select."""
        return Bridges(self.pairs.take(rows), self.logits[rows])


@dataclass(frozen=True, eq=False)
class Clusters:
    """The output of clustering: a partition of the records into entities."""

    scored: Scored
    components: Indices
    """For each record, the first record of its cluster. A user's pipe may give any labels in its place."""
    forest: ConstrainedUnionFind | None = None
    """The clusters with the constraints that they were made under, for a pipe that joins them further."""
    bridges: Bridges = field(default_factory=Bridges.none)

    @property
    def corpus(self) -> Corpus:
        """The records."""
        return self.scored.corpus
