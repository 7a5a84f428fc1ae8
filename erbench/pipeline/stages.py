"""What passes between the pipes, after Wilcke's Fig. 1."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Indices, Similarities
from erbench.pipeline.corpus import Corpus

if TYPE_CHECKING:
    from erbench.pipeline.classify.trained_models import Scorer
    from erbench.pipeline.compare.vectors import Compare

Rows = NDArray[np.intp]
"""Positions among the candidates."""


class Pairs(NamedTuple):
    ones: Indices
    others: Indices

    @classmethod
    def distinct(cls, *parts: tuple[Indices, Indices]) -> "Pairs":
        """Each pair once, the smaller record first, in order, and none of a record with itself."""
        keys = np.concatenate([np.empty(0, np.int64), *(cls(*part).keys()[part[0] != part[1]] for part in parts)])
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32))

    def keys(self) -> Counts:
        return np.asarray(np.minimum(*self).astype(np.int64) << 32 | np.maximum(*self))

    def take(self, rows: Rows | Flags | slice) -> "Pairs":
        return Pairs(self.ones[rows], self.others[rows])


@dataclass(frozen=True, eq=False)
class Candidates:
    corpus: Corpus
    pairs: Pairs


@dataclass(frozen=True, eq=False)
class Vectors:
    corpus: Corpus
    pairs: Pairs
    comparison: "Compare"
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
    odds: Similarities
    """The logarithm of the odds that a pair matches. Infinite where a label says."""
    guesses: Similarities
    """The same from the model alone."""
    model: "Scorer"


@dataclass(frozen=True, eq=False)
class Clusters:
    corpus: Corpus
    components: Indices
    """For each record, the first record of its cluster."""
