"""The pairs on which a result is the least sure."""

import numpy as np

from erbench.core.kernels import Indices
from erbench.pipeline.cluster.linkage import greedy_matching
from erbench.pipeline.pairs import Pairs, Rows
from erbench.pipeline.stages import Scored

_LOOKED_AT = 5000


def holding_pairs(scored: Scored, clusters: Indices) -> Rows:
    """The positions of the pairs that hold the clusters together: a maximum spanning tree of each."""
    inside = np.flatnonzero(clusters[scored.pairs.ones] == clusters[scored.pairs.others])
    return inside[greedy_matching(np.zeros(len(clusters), np.int64), scored.pairs.take(inside), scored.logits[inside])]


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
