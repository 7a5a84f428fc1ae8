"""The kernels that join records into clusters. Ties go to the earlier pair, which is that of the smaller ids."""

import heapq
from itertools import count
from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Flags, Indices, Scores, Similarities, kernel, step
from erbench.pipeline.pairs import Pairs

_EXACT_ROUNDS = 30


class ConstrainedUnionFind(NamedTuple):
    """Union-find, in which a cluster knows its duplicate-free sources and the records that it must stay apart from."""

    parents: Indices
    marks: Counts
    enemies: Indices
    """The two ends of each pair that is labelled as different, side by side."""
    rings: Counts
    """The ends that lie in one cluster form a ring. For each end, the next."""
    entries: Counts
    """For a root, one end of its ring, or -1."""

    @classmethod
    def of(cls, marks: Counts, apart: Pairs) -> "ConstrainedUnionFind":
        ends = np.stack(apart, axis=1).ravel()
        forest = cls(
            np.arange(len(marks), dtype=np.int32), marks.copy(), ends, np.arange(len(ends)), np.full(len(marks), -1)
        )
        _form_rings(forest)
        return forest


def join_best_first(
    forest: ConstrainedUnionFind, pairs: Pairs, odds: Similarities, least: float, again: float
) -> Counts:
    """Join the pairs whose odds reach `least`, from the surest down.

    A record needs the odds `again` to join a cluster that has one of its duplicate-free source already, and two
    clusters never join so. Gives for each pair 0 if it is joined, 1 if it is joined by `again`, and else -1.
    """
    rows = np.flatnonzero((odds >= min(least, again)) & (odds > -np.inf))
    rows = rows[np.argsort(-odds[rows], kind="stable")]
    repeats = np.full(len(odds), -1)
    _join_best_first(forest, *pairs, odds, rows, float(least), float(again), repeats)
    return repeats


def join_by_average(forest: ConstrainedUnionFind, pairs: Pairs, chances: Scores, share: float, reach: int) -> None:
    """Average linkage, in rounds. Two clusters join while their pairs' chances add up to `share` of a full set.

    No record is expected to have more than `reach` pairs. Clusters that the forest has already count as one record.
    """
    sizes, (ones, others) = np.ones(len(forest.parents)), pairs
    for round_ in count():
        roots = components(forest)
        keys, edges = np.unique(Pairs(roots[ones], roots[others]).keys(), return_inverse=True)
        ones, others, chances = (
            (keys >> 32).astype(np.int32),
            keys.astype(np.int32),
            np.bincount(edges, chances).astype(np.float64),
        )
        smaller, larger = np.minimum(sizes[ones], sizes[others]), np.maximum(sizes[ones], sizes[others])
        shares = np.where(ones == others, 0, chances / smaller / np.minimum(larger, reach))
        if not len(rows := np.flatnonzero(shares >= share)):
            return
        is_refused = np.zeros(len(ones), np.bool_)
        rows = rows[np.argsort(-shares[rows], kind="stable")]
        _join_round(forest, ones, others, rows, sizes, reach, round_ < _EXACT_ROUNDS, is_refused)
        is_open = np.zeros(len(sizes), np.bool_)
        is_open[ones[rows]] = is_open[others[rows]] = True
        kept = is_open[ones] & is_open[others] & ~is_refused & (ones != others)
        ones, others, chances = ones[kept], others[kept], chances[kept]


@kernel
def components(forest: ConstrainedUnionFind) -> Indices:
    for record in range(len(forest.parents)):  # a parent comes before its children
        forest.parents[record] = forest.parents[forest.parents[record]]
    return forest.parents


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
    for end, record in enumerate(forest.enemies):
        _splice(forest, record, end)


@step
def _are_enemies(forest: ConstrainedUnionFind, one: int, other: int) -> bool:
    """Both rings are walked in step, since the shorter one settles it."""
    a, b = forest.entries[one], forest.entries[other]
    while a >= 0 and b >= 0:
        if _root(forest.parents, forest.enemies[a ^ 1]) == other or _root(forest.parents, forest.enemies[b ^ 1]) == one:
            return True
        a, b = forest.rings[a], forest.rings[b]
        if a == forest.entries[one] or b == forest.entries[other]:
            break
    return False


@step
def _unite(forest: ConstrainedUnionFind, one: int, other: int) -> None:
    root, child = min(one, other), max(one, other)
    forest.parents[child] = root
    forest.marks[root] |= forest.marks[child]
    _splice(forest, root, forest.entries[child])


@kernel
def _join_best_first(
    forest: ConstrainedUnionFind,
    ones: Indices,
    others: Indices,
    odds: Similarities,
    rows: Counts,
    least: float,
    again: float,
    repeats: Counts,
) -> None:
    """A pair's turn comes by how far its odds exceed what it needs. One whose need has risen waits for a later turn."""
    waiting, taken, first_need = [(np.inf, -1)], 0, min(least, again)
    while taken < len(rows) or len(waiting) > 1:
        if taken < len(rows) and first_need - odds[rows[taken]] < waiting[0][0]:
            row, shortfall = rows[taken], first_need - odds[rows[taken]]
            taken += 1
        else:
            shortfall, row = heapq.heappop(waiting)
        one, other = _root(forest.parents, ones[row]), _root(forest.parents, others[row])
        marks, other_marks = forest.marks[one], forest.marks[other]
        repeated, is_lone = marks & other_marks != 0, not (marks & marks - 1 and other_marks & other_marks - 1)
        need = (again if is_lone else np.inf) if repeated else least
        now = -np.inf if odds[row] == np.inf else need - odds[row]
        if one == other or now > 0:
            continue
        if now > shortfall:
            heapq.heappush(waiting, (now, row))
        elif not _are_enemies(forest, one, other):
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
        if forest.marks[one] & forest.marks[other] or _are_enemies(forest, one, other):
            is_refused[row] = True
        else:
            _unite(forest, one, other)
            has_grown[a] = has_grown[b] = True
    for record in np.flatnonzero(has_grown):
        if forest.parents[record] != record:
            sizes[_root(forest.parents, int(record))] += sizes[record]
