"""The entity-resolution algorithms. A feature is written once; an algorithm only moves data."""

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
    """A tuple that several records hold."""

    records: int
    first_record: int
    digest: "Digests"


class Links(NamedTuple):
    """What one feature linked."""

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
    """An algorithm's answer."""

    components: "Indices"
    """For each record, the number of some record of its entity: the same for all its members."""
    comparisons: int
    """Pairs given to a match function, and key look-ups."""
    counters: dict[str, int] = field(default_factory=dict)
    """Further counts to record with the run, such as `rounds`."""
    links: list[Links] | None = None
    """What each feature linked, if the algorithm learns that on its way. Otherwise the summary works it out."""
