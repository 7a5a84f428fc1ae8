"""The entity-resolution algorithms. A feature is written once; an algorithm only moves data.

Each computes the closure: the connected components of the graph in which two records are joined if some feature matches
them. A feature turns a record into *tuples* (the values that it compares) and a tuple into blocking *keys*. It is
*decisive* if two tuples match only when they are equal, so that nothing need be compared.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from erbench.algorithms.declaration import Algorithm, algorithm, find_algorithm

# Every MapReduce task imports this package, and some need none of its libraries.
if TYPE_CHECKING:
    from erbench.core.digests import Digests
    from erbench.core.kernels import Indices
    from erbench.entities.components import Marks
    from erbench.features import Feature

__all__ = ["Algorithm", "Closure", "Links", "SharedValue", "algorithm", "find_algorithm"]


class SharedValue(NamedTuple):
    """A tuple that several records share: how many they are, the first of them, and the tuple's digest."""

    records: int
    first_record: int
    digest: "Digests"


class Links(NamedTuple):
    """Statistics of the matches that one feature made, for the summary."""

    feature: "Feature"
    records: int
    """How many records it matches with another record."""
    merges: int | None
    """By how many it lowered the number of entities, after the features before it, if they link in turn."""
    commonest: list[SharedValue]
    """Its tuples with the most records."""
    first_records: "Marks | None" = None
    """A bit set of each value's first record, for an id-like column if nothing is split. It saves a scan later."""


@dataclass(frozen=True)
class Closure:
    """An algorithm's answer: which records are one entity, before any split, and how much work that took.

    Here records 0 and 2 are one entity, and record 1 is alone:

    >>> import numpy as np
    >>> closure = Closure(np.array([0, 1, 0], np.int32), comparisons=3)
    >>> len(set(closure.components))
    2
    """

    components: "Indices"
    """For each record, the number of some record of its entity: the same for all its members."""
    comparisons: int
    """Pairs given to a match function, and key look-ups."""
    counters: dict[str, int] = field(default_factory=dict)
    """Further counts to record with the run, such as `rounds`."""
    links: list[Links] | None = None
    """What each feature linked, if the algorithm learns that on its way. Otherwise the summary works it out."""
