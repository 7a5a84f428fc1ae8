"""How many records have a partner, and how many a further one: the prior of a match, estimated from the evidence.

A pair's prior depends on whether each of its records has another partner in the other's source. Where further
partners are rare, pairs therefore compete, as in a one-to-one matching. Belief propagation settles that competition.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Indices, Scores, kernel
from erbench.core.threads import on_all_cores
from erbench.entities.components import components_of
from erbench.model.pairs import Pairs

_SUREST = 25
"""Evidence beyond this logit is cut, so that sums of odds keep their precision."""
_STEPS = 4
_PAIRS_OF_A_SHARD = 1 << 16
_FIRST, _FURTHER = 0.1, 0.01
"""Partners for a record before any data is seen: first ones, and further ones in a duplicate-free source."""


class PartnerGraph(NamedTuple):
    """Candidate pairs as a graph whose nodes are a record and a source in which it may have partners."""

    ones: Indices
    others: Indices
    kinds: Indices
    """For each node, its record's source times the number of sources, plus the other source."""
    sizes: Counts
    """The records of each source."""
    is_duplicate_free: Flags

    @classmethod
    def of(cls, pairs: Pairs, origins: Indices, masks: Counts, sources: int = 1) -> "PartnerGraph":
        """The graph of these pairs. `masks` is not 0 for the records of a duplicate-free source.

        There are at least so many `sources`, even if the last have no record.
        """
        is_free, sizes = np.bincount(origins, masks != 0, sources) > 0, np.bincount(origins, minlength=sources)
        if (count := len(sizes)) == 1:
            return cls(*pairs, np.zeros(len(origins), np.int32), sizes, is_free)
        ends = np.r_[pairs.ones, pairs.others].astype(np.int64) * count + origins[np.r_[pairs.others, pairs.ones]]
        nodes, ends = np.unique(ends, return_inverse=True)
        ones, others = np.split(ends.astype(np.int32), 2)
        return cls(ones, others, (origins[nodes // count] * count + nodes % count).astype(np.int32), sizes, is_free)

    @property
    def reach(self) -> int:
        """Among how many records a record's partners are sought. Rates are for each record of the shorter list."""
        return max(int(self.sizes.max() if self.is_duplicate_free.all() else self.sizes.sum()), 1)

    def take(self, rows: Counts) -> "PartnerGraph":
        """The graph of the pairs at these positions."""
        return self._replace(ones=self.ones[rows], others=self.others[rows])

    def prior_rates(self, first: float = _FIRST, further: float = _FURTHER) -> Scores:
        """`rates[kind, a, b]`, where a and b say whether the one record and the other have another partner."""
        factors = np.where(self.is_duplicate_free, further, 1)
        ours, theirs = (np.stack([np.ones(grid.size), grid.ravel()], 1) for grid in np.meshgrid(factors, factors))
        return np.asarray(first * ours[:, :, None] * theirs[:, None, :])


class _Shard(NamedTuple):
    """The beliefs about some whole components of a graph, whose nodes are numbered anew. A thread can work on them."""

    rows: Counts
    """The positions of its pairs in the graph."""
    ones: Indices
    others: Indices
    kinds: Counts
    taken: Scores
    """`taken[end, pair]` is the probability that this end has a partner beside the pair."""
    node_kinds: Indices
    has_partner: Scores


def _shards(graph: PartnerGraph, kinds: Counts) -> Iterator[_Shard]:
    """Only the nodes that have a pair are kept, so that a few pairs among many records cost little."""
    count, is_used = len(kinds) // _PAIRS_OF_A_SHARD + 1, np.zeros(len(graph.kinds), np.bool_)
    is_used[graph.ones] = is_used[graph.others] = True
    numbers = components_of(len(is_used), graph.ones, graph.others)
    places = np.where(is_used, numbers % count, count).astype(np.uint16)

    def positions(places: NDArray[np.uint16]) -> list[Counts]:
        return np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places, minlength=count)))

    all_rows, all_nodes = on_all_cores(positions, [places[graph.ones], places])

    def shard(number: int) -> _Shard:
        rows, nodes = all_rows[number], all_nodes[number]
        numbers[nodes] = np.arange(len(nodes))
        ones, others, taken = numbers[graph.ones[rows]], numbers[graph.others[rows]], np.zeros((2, len(rows)))
        return _Shard(rows, ones, others, kinds[rows], taken, graph.kinds[nodes], np.zeros(len(nodes)))

    return on_all_cores(shard, range(count))


class Beliefs:
    """What is believed of each pair's two records: how likely each is to have another partner.

    A pair that `is_thin` can be a record's first partner in a duplicate-free source, but never a further one.
    """

    def __init__(self, graph: PartnerGraph, is_thin: Flags | bool = False) -> None:
        kinds = graph.kinds[graph.ones].astype(np.int64) + len(graph.sizes) ** 2 * is_thin
        self._graph, self._shards = graph, list(_shards(graph, kinds))

    def log_priors(self, evidence: Scores, rates: Scores) -> Scores:
        """After a few more steps, what each pair's prior adds to `evidence`, which is its logit at a rate of 1."""
        logs, rates = np.empty(len(evidence)), self._with_thin(rates)

        def propagate(shard: _Shard) -> None:
            ratios, priors = np.exp(evidence.take(shard.rows).clip(-_SUREST, _SUREST)), np.empty(len(shard.rows))
            _propagate(shard.ones, shard.others, shard.kinds, ratios, rates, shard.taken, shard.has_partner, priors)
            logs[shard.rows] = np.log(priors)

        list(on_all_cores(propagate, self._shards))
        return logs

    def estimated_rates(self, matches: Scores, rates: Scores) -> Scores:
        """The rates that these probabilities of a match imply, beside a prior that weighs as one pair."""
        graph, count, with_thin = self._graph, len(self._graph.sizes), self._with_thin(rates)

        def counted(shard: _Shard) -> tuple[Scores, np.ndarray]:
            _count(shard.kinds, matches.take(shard.rows), with_thin, shard.taken, cases := np.zeros(with_thin.shape))
            return cases, np.bincount(shard.node_kinds, shard.has_partner, count**2).reshape(count, count)

        expected, taken = (np.sum(parts, axis=0) for parts in zip(*on_all_cores(counted, self._shards), strict=True))
        expected = expected[: len(rates)] + expected[len(rates) :]
        expected = expected + expected.reshape(count, count, 2, 2).transpose(1, 0, 3, 2).reshape(rates.shape)
        records = np.stack([graph.sizes[:, None] - taken, taken], 2) + 1
        possible = (records[:, :, :, None] * records.transpose(1, 0, 2)[:, :, None, :]).reshape(rates.shape)
        rates = (expected + 1) / (possible / graph.reach + 1 / graph.prior_rates(_FIRST))
        return np.asarray(np.minimum(rates, rates[:, :1, :1]))  # or a crowd of look-alikes would vouch for itself

    def _with_thin(self, rates: Scores) -> Scores:
        """The rates, and after them those of thin pairs."""
        return np.concatenate([rates, rates * self._graph.prior_rates(1, further=np.exp(-2 * _SUREST))])


@kernel
def _propagate(
    ones: Indices,
    others: Indices,
    kinds: Counts,
    ratios: Scores,
    rates: Scores,
    taken: Scores,
    has_partner: Scores,
    priors: Scores,
) -> None:
    """Some steps of belief propagation on a `_Shard`. Updates go half the way."""
    offers, sums = np.empty((2, len(ones))), np.empty(len(has_partner))
    for _ in range(_STEPS):
        sums[:] = 0
        for pair in range(len(ones)):
            rate, a, b = rates[kinds[pair]], taken[0, pair], taken[1, pair]
            offers[0, pair] = ratios[pair] * ((1 - b) * rate[0, 0] + b * rate[0, 1])
            offers[1, pair] = ratios[pair] * ((1 - a) * rate[0, 0] + a * rate[1, 0])
            sums[ones[pair]] += offers[0, pair]
            sums[others[pair]] += offers[1, pair]
        for pair in range(len(ones)):
            offers[0, pair] = sums[ones[pair]] - offers[0, pair]
            offers[1, pair] = sums[others[pair]] - offers[1, pair]
        for end in range(2):
            odds, before = offers[end], taken[end]
            for pair in range(len(ones)):  # a loop of its own, which the compiler can vectorise
                before[pair] = 1 - np.sqrt((1 - before[pair]) / (1 + max(odds[pair], 0.0)))
    for node in range(len(sums)):
        has_partner[node] = sums[node] / (1 + sums[node])
    for pair in range(len(ones)):
        rate, a, b = rates[kinds[pair]], taken[0, pair], taken[1, pair]
        priors[pair] = (1 - a) * ((1 - b) * rate[0, 0] + b * rate[0, 1]) + a * ((1 - b) * rate[1, 0] + b * rate[1, 1])


@kernel
def _count(kinds: Counts, matches: Scores, rates: Scores, taken: Scores, expected: Scores) -> None:
    """Share each pair's probability among the four cases of which end has another partner."""
    for pair in range(len(kinds)):
        kind, a, b = kinds[pair], taken[0, pair], taken[1, pair]
        rate = rates[kind]
        cases = (1 - a) * (1 - b) * rate[0, 0], (1 - a) * b * rate[0, 1], a * (1 - b) * rate[1, 0], a * b * rate[1, 1]
        for case in range(4):
            expected[kind, case // 2, case % 2] += (
                matches[pair] * cases[case] / (cases[0] + cases[1] + cases[2] + cases[3])
            )
