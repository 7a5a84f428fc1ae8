"""The kernels that join records into clusters. Ties go to the earlier pair, which is that of the smaller ids."""

import heapq
from copy import deepcopy
from itertools import count
from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Flags, Indices, Scores, Similarities, kernel, step
from erbench.entities.components import flattened
from erbench.model.pairs import Pairs

_EXACT_ROUNDS = 30


class ConstrainedUnionFind(NamedTuple):
    """A union-find forest in which each cluster knows its duplicate-free sources and its cannot-link constraints."""

    parents: Indices
    source_masks: Counts
    """For a root, a bit for each duplicate-free source that its cluster has a record of."""
    cannot_link: Indices
    """The two ends of each pair that is labelled as different, side by side."""
    rings: Counts
    """The ends that lie in one cluster form a ring. For each end, the next."""
    entries: Counts
    """For a root, one end of its ring, or -1."""
    values: Indices
    """For a root, the number of its cluster's value in each column in which no two of its records may differ, or -1."""

    @classmethod
    def of(cls, masks: Counts, cannot_link: Pairs, values: Indices | None = None) -> "ConstrainedUnionFind":
        """A forest in which each record is a cluster of its own. `masks` gives each record's source mask."""
        ends = np.stack(cannot_link, axis=1).ravel()
        values = np.empty((len(masks), 0), np.int32) if values is None else values.copy()
        parents, entries = np.arange(len(masks), dtype=np.int32), np.full(len(masks), -1)
        forest = cls(parents, masks.copy(), ends, np.arange(len(ends)), entries, values)
        _form_rings(forest)
        return forest

    def copy(self) -> "ConstrainedUnionFind":
        """A forest that can be joined further without changing this one."""
        return deepcopy(self)

    def revert(self, earlier: "ConstrainedUnionFind", is_reverted: Flags) -> None:
        """Undo the joins of the flagged records, which are whole clusters, since it was copied from `earlier`."""
        records, ends = np.flatnonzero(is_reverted), is_reverted[self.cannot_link]
        self.parents[records], self.source_masks[records] = earlier.parents[records], earlier.source_masks[records]
        self.entries[records], self.values[records] = earlier.entries[records], earlier.values[records]
        self.rings[ends] = earlier.rings[ends]


def join_best_first(
    forest: ConstrainedUnionFind, pairs: Pairs, logits: Similarities, least_logit: float, repeat_logit: float
) -> Counts:
    """Join the clusters of the pairs that reach `least_logit`, from the surest down, where no constraint forbids it.

    A record needs `repeat_logit` to join a cluster that has one of its duplicate-free source already, and two clusters
    never join so. Returns for each pair 0 if it was joined, 1 if it was joined as such a repeat, and else -1.
    """
    rows = np.flatnonzero((logits >= min(least_logit, repeat_logit)) & (logits > -np.inf))
    rows = rows[np.argsort(-logits[rows], kind="stable")]
    repeats = np.full(len(logits), -1)
    _join_best_first(forest, *pairs, logits, rows, float(least_logit), float(repeat_logit), repeats)
    return repeats


def join_by_average(
    forest: ConstrainedUnionFind, pairs: Pairs, probabilities: Scores, share: float, reach: int
) -> None:
    """Join clusters by average linkage, in rounds, while their pairs' probabilities add up to `share` of a full set.

    No record is expected to have more than `reach` pairs. Clusters that the forest has already count as one record.
    """
    sizes, (ones, others) = np.ones(len(forest.parents)), pairs
    for round_ in count():
        roots = components(forest)
        keys, edges = np.unique(Pairs(roots[ones], roots[others]).keys(), return_inverse=True)
        ones, others = Pairs.of_keys(keys)
        probabilities = np.bincount(edges, probabilities).astype(np.float64)
        smaller, larger = np.minimum(sizes[ones], sizes[others]), np.maximum(sizes[ones], sizes[others])
        shares = np.where(ones == others, 0, probabilities / smaller / np.minimum(larger, reach))
        if not len(rows := np.flatnonzero(shares >= share)):
            return
        is_refused = np.zeros(len(ones), np.bool_)
        rows = rows[np.argsort(-shares[rows], kind="stable")]
        _join_round(forest, ones, others, rows, sizes, reach, round_ < _EXACT_ROUNDS, is_refused)
        is_open = np.zeros(len(sizes), np.bool_)
        is_open[ones[rows]] = is_open[others[rows]] = True
        kept = is_open[ones] & is_open[others] & ~is_refused & (ones != others)
        ones, others, probabilities = ones[kept], others[kept], probabilities[kept]


def components(forest: ConstrainedUnionFind) -> Indices:
    """The smallest record of each record's cluster. It flattens the forest, and returns the forest's own array."""
    return flattened(forest.parents)


@step
def _root(parents: Indices, record: int) -> int:
    while parents[record] != record:
        parents[record] = parents[parents[record]]
        record = parents[record]
    return record


@step
def _splice(forest: ConstrainedUnionFind, root: int, end: int) -> None:
    if forest.entries[root] < 0:
        forest.entries[root] = end
    elif end >= 0:
        forest.rings[end], forest.rings[forest.entries[root]] = forest.rings[forest.entries[root]], forest.rings[end]


@kernel
def _form_rings(forest: ConstrainedUnionFind) -> None:
    for end, record in enumerate(forest.cannot_link):
        _splice(forest, record, end)


@step
def _has_cannot_link(forest: ConstrainedUnionFind, one: int, other: int) -> bool:
    """Whether a constraint parts two roots. Both rings are walked in step, since the shorter one settles it."""
    for column in range(forest.values.shape[1]):
        ours, theirs = forest.values[one, column], forest.values[other, column]
        if ours != theirs and min(ours, theirs) >= 0:
            return True
    a, b, ends = forest.entries[one], forest.entries[other], forest.cannot_link
    while a >= 0 and b >= 0:
        if _root(forest.parents, ends[a ^ 1]) == other or _root(forest.parents, ends[b ^ 1]) == one:
            return True
        a, b = forest.rings[a], forest.rings[b]
        if a == forest.entries[one] or b == forest.entries[other]:
            break
    return False


@step
def _unite(forest: ConstrainedUnionFind, one: int, other: int) -> None:
    root, child = min(one, other), max(one, other)
    forest.parents[child] = root
    forest.source_masks[root] |= forest.source_masks[child]
    _splice(forest, root, forest.entries[child])
    for column in range(forest.values.shape[1]):
        forest.values[root, column] = max(forest.values[root, column], forest.values[child, column])


@kernel
def _join_best_first(
    forest: ConstrainedUnionFind,
    ones: Indices,
    others: Indices,
    logits: Similarities,
    rows: Counts,
    least_logit: float,
    repeat_logit: float,
    repeats: Counts,
) -> None:
    """A pair's turn comes by how far its logit exceeds what it needs. One whose need has risen waits for later."""
    waiting, taken, first_need = [(np.inf, -1)], 0, min(least_logit, repeat_logit)
    while taken < len(rows) or len(waiting) > 1:
        if taken < len(rows) and first_need - logits[rows[taken]] < waiting[0][0]:
            row, shortfall = rows[taken], first_need - logits[rows[taken]]
            taken += 1
        else:
            shortfall, row = heapq.heappop(waiting)
        one, other = _root(forest.parents, ones[row]), _root(forest.parents, others[row])
        mask, other_mask = forest.source_masks[one], forest.source_masks[other]
        repeated, is_lone = mask & other_mask != 0, not (mask & mask - 1 and other_mask & other_mask - 1)
        need = (repeat_logit if is_lone else np.inf) if repeated else least_logit
        now = -np.inf if logits[row] == np.inf else need - logits[row]
        if one == other or now > 0:
            continue
        if now > shortfall:
            heapq.heappush(waiting, (now, row))
        elif not _has_cannot_link(forest, one, other):
            _unite(forest, one, other)
            repeats[row] = repeated


@kernel
def _join_round(
    forest: ConstrainedUnionFind,
    ones: Indices,
    others: Indices,
    rows: Counts,
    sizes: Scores,
    reach: int,
    is_exact: bool,
    is_refused: Flags,
) -> None:
    """An edge is taken if it is the best of both its ends, or else, unless `is_exact`, of one.

    Then a cluster of `reach` or more takes several in one round. So neither a chain nor a hub needs many rounds.
    """
    has_had_turn, has_grown = np.zeros(len(sizes), np.bool_), np.zeros(len(sizes), np.bool_)
    for row in rows:
        a, b = ones[row], others[row]
        is_best = int(has_had_turn[a]) + int(has_had_turn[b]) < (1 if is_exact else 2)
        has_had_turn[a] = has_had_turn[b] = True
        if not is_best or (has_grown[a] and has_grown[b]):
            continue
        if (has_grown[a] and sizes[a] < reach) or (has_grown[b] and sizes[b] < reach):
            continue
        one, other = _root(forest.parents, a), _root(forest.parents, b)
        if forest.source_masks[one] & forest.source_masks[other] or _has_cannot_link(forest, one, other):
            is_refused[row] = True
        else:
            _unite(forest, one, other)
            has_grown[a] = has_grown[b] = True
    for record in np.flatnonzero(has_grown):
        if forest.parents[record] != record:
            sizes[_root(forest.parents, int(record))] += sizes[record]
