"""How sure a result is of its pairs, and on which it is the least sure."""

import numpy as np

from erbench.core.kernels import Indices, Scores
from erbench.model.linkage import ConstrainedUnionFind, join_best_first
from erbench.model.logits import probability
from erbench.model.pairs import Pairs, Rows
from erbench.pipeline.stages import Scored

_LOOKED_AT = 5000


def holding_pairs(scored: Scored, clusters: Indices) -> Rows:
    """The positions of the pairs that hold the clusters together: a maximum spanning tree of each."""
    inside = np.flatnonzero(clusters[scored.pairs.ones] == clusters[scored.pairs.others])
    forest = ConstrainedUnionFind.of(np.zeros(len(clusters), np.int64), Pairs.distinct())
    return inside[join_best_first(forest, scored.pairs.take(inside), scored.logits[inside], -1e6, np.inf) >= 0]


def weakest_joins(scored: Scored, clusters: Indices) -> Rows:
    """The `holding_pairs` that no label decides, the weakest first."""
    holding = holding_pairs(scored, clusters)
    holding = holding[np.isfinite(scored.logits[holding])]
    return holding[np.argsort(scored.logits[holding], kind="stable")[:_LOOKED_AT]]


def near_misses(scored: Scored, clusters: Indices, is_link: bool) -> Rows:
    """For each two clusters, the strongest pair between them that no label decides, the strongest first."""
    ends = Pairs(clusters[scored.pairs.ones], clusters[scored.pairs.others])
    is_open = np.isfinite(scored.logits) & (ends.ones != ends.others)
    if is_link:  # there a pair hardly matters if both its records have a better one
        best = np.full(len(clusters), -np.inf, np.float32)
        for records in scored.pairs:
            np.maximum.at(best, records, scored.logits)
        is_open &= scored.logits >= np.minimum(best[scored.pairs.ones], best[scored.pairs.others])
    between = np.flatnonzero(is_open)
    strongest = between[np.argsort(-scored.logits[between], kind="stable")[:_LOOKED_AT]]
    return strongest[np.sort(np.unique(ends.take(strongest).keys(), return_index=True)[1])]


def probabilities_in_context(scored: Scored, clusters: Indices) -> Scores:
    """Each pair's probability, with the evidence of the records that join its two.

    Two records of one cluster are not unrelated, as surely as the weakest pair that holds the cluster together matches.
    """
    alone, holding, (ones, others) = probability(scored.logits), holding_pairs(scored, clusters), scored.pairs
    weakest = np.ones(len(clusters))
    np.minimum.at(weakest, clusters[ones[holding]], alone[holding])
    support = np.where(clusters[ones] == clusters[others], weakest[clusters[ones]], 0)
    support[holding] = 0
    return np.asarray(alone + (1 - alone - (0 if scored.related is None else scored.related)).clip(0) * support)
