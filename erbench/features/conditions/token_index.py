"""The prefix filter: two sets that overlap enough share one of their first few tokens, in any one order.

The order is rarest first, as a sample shows it. It decides how small the blocks are, and never what matches.
"""

from abc import abstractmethod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import Digests, digest_pairs
from erbench.core.kernels import Counts, Scores
from erbench.entities.candidates import Side
from erbench.features.conditions.measure import Measure
from erbench.features.feature import Keys, Plan

Words = NDArray[np.uint64]
_MOST_COMMON = 5_000


class TokenMeasure(Measure):
    """A measure with this filter. Its plan lists the `common` tokens, which stand more than once, commonest last."""

    @abstractmethod
    def tokens(self, values: pa.Array) -> Words:
        """Return the tokens of all these values."""

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        tokens = np.empty(0, np.uint64) if sample is None else self.tokens(sample)
        distinct, counts = np.unique(tokens, return_counts=True)
        order = np.argsort(counts, kind="stable")[-_MOST_COMMON:]
        return [{"common": distinct[order[counts[order] > 1]].tolist()}]


def prefix_keys(
    owners: Counts, tokens: Words, common: list[int], as_smaller: Scores, as_larger: Scores, salts: Digests
) -> Keys:
    """Return the prefix filter's keys for sets of tokens, where `owners` says which set each token is in.

    Each set must share `as_larger` tokens with a set no larger than itself, and `as_smaller` with any other. So it
    probes with a longer prefix than it is indexed under. A last token, which all sets hold, is for those that need
    share no other. `common` is from a `TokenMeasure`'s plan, and only sets with equal `salts` can meet.
    """
    known = np.array(common, np.uint64)
    order = np.argsort(known)
    at = np.searchsorted(known[order], tokens)
    ranks = np.where(np.append(known[order], np.uint64(0))[at] == tokens, np.append(order, -1)[at], -1)

    sizes = np.bincount(owners, minlength=len(salts))
    owners, tokens = np.append(owners, np.arange(len(salts))), np.append(tokens, np.ones(len(salts), np.uint64))
    order = np.lexsort((tokens, owners * (len(known) + 2) + np.append(ranks, np.full(len(salts), len(known))) + 1))
    owners, tokens = owners[order], tokens[order]
    left = (np.cumsum(sizes + 1) - 1)[owners] - np.arange(len(owners))  # real tokens, from this one on
    slack = 1e-6  # rounding must never shorten a prefix
    kept = left >= as_larger[owners] - slack
    owners, tokens, left = owners[kept], tokens[kept], left[kept]
    sides = np.where(left >= as_smaller[owners] - slack, Side.BOTH, Side.PROBE).astype(np.uint8)
    return Keys(owners.astype(np.int32), digest_pairs(salts[owners], np.stack([tokens, ~tokens], axis=1)), sides)
