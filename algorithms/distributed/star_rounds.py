"""Connected components in few rounds: large-star and small-star at once, with local contraction.

Each edge goes to the buckets of both its ends, so a bucket knows all the neighbours of its own nodes. It finds the
components of all that it received, and replaces each by a star around its smallest node. That keeps the graph's
components, and does for every own node at least what a large-star and a small-star step would (Kiveris et al.).
"""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from erbench.entities.components import Components
from erbench.runtimes.packets import Nodes, bucket_of_nodes, numbers, received, send
from erbench.runtimes.tasks import Notes, Packet

NO_FEATURE = -1


class Round(Enum):
    """The kinds of round, which trade progress against the number of edges that they make."""

    BOTH_STARS = auto()
    """The usual round. It may double the edges."""
    LARGE_STAR = auto()
    """Leaves out other buckets' nodes that came only as smaller ends, so it adds at most one edge for each node."""
    SMALL_STAR = auto()
    """Sees each edge only at its larger end, so it adds none."""
    WHOLE = auto()
    """One task gets the whole graph, and finishes it."""

    def channels(self, rounds: int) -> list[str]:
        """The channels of edges that a round of this kind reads, after so many rounds."""
        return [up(rounds), down(rounds)] if self in (Round.BOTH_STARS, Round.LARGE_STAR) else [up(rounds)]


def up(rounds: int) -> str:
    """The channel of the edges after so many rounds, each in the bucket of its larger end."""
    return f"up {rounds}"


def down(rounds: int) -> str:
    """The channel of the edges after so many rounds, each in the bucket of its smaller end."""
    return f"down {rounds}"


def edges(ones: Nodes, others: Nodes, buckets: int, notes: Notes, feature: int, rounds: int = 0) -> Iterator[Packet]:
    """Send each edge to the buckets of both its ends, as input to the round after `rounds`. Loops are dropped.

    `feature` is the number of the feature that made the edges, or `NO_FEATURE`.
    """
    proper = ones != others
    larger, smaller = np.maximum(ones[proper], others[proper]), np.minimum(ones[proper], others[proper])
    notes.counts["edges"] += len(larger)
    rows = pa.table({"larger": larger, "smaller": smaller, "feature": np.full(len(larger), feature, np.int16)})
    yield from send(up(rounds), rows, bucket_of_nodes(larger, buckets))
    yield from send(down(rounds), rows, bucket_of_nodes(smaller, buckets))


def contract(
    buckets: int, rounds: int, kind: Round, bucket: int, packets: list[Packet], notes: Notes
) -> Iterator[Packet]:
    """The reduce task of a round: replace each component of a bucket's edges by a star around its smallest node.

    If no task counts an `unsettled` node, then the round's output is one star for each component of the whole graph.
    """
    rows = received(packets, up(rounds), down(rounds))
    assert rows is not None
    coded = pa.concat_arrays([rows["larger"], rows["smaller"]]).dictionary_encode()
    nodes = coded.dictionary.to_numpy()
    order = np.argsort(nodes)  # so that a component's first node is its smallest
    ranks = np.empty(len(nodes), np.int32)
    ranks[order] = np.arange(len(nodes))
    nodes, (larger, smaller) = nodes[order], ranks[coded.indices.to_numpy()].reshape(2, -1)
    components = Components(len(nodes))
    components.join(larger, smaller)
    labels = components.labels()

    is_own = np.full(len(nodes), True) if kind is Round.WHOLE else bucket_of_nodes(nodes, buckets) == bucket
    features = numbers(rows, "feature")
    for feature in range(int(features.max()) + 1):
        is_linked = np.zeros(len(nodes), bool)
        is_linked[larger[features == feature]] = is_linked[smaller[features == feature]] = True
        notes.counts[f"linked by {feature}"] += int(np.count_nonzero(is_linked & is_own))
    has_smaller = np.bincount(larger, minlength=len(nodes)) > 0
    if kind is Round.SMALL_STAR:
        notes.counts["unsettled"] += 1  # for all that this round can see
    elif kind is not Round.WHOLE:
        # In a star, a node that has a smaller neighbour has no other, so its local component's first node is that one.
        unsettled = (is_own[larger] & (labels[larger] != smaller)) | (is_own & has_smaller)[smaller]
        notes.counts["unsettled"] += int(np.count_nonzero(unsettled))
    kept = is_own | has_smaller if kind is Round.LARGE_STAR else slice(None)
    yield from edges(nodes[kept], nodes[labels[kept]], buckets, notes, NO_FEATURE, rounds + 1)
