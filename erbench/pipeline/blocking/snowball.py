"""A sample that keeps duplicates together: records drawn by their ids, and all that share a key with one of those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.core.digests import constant, digest_pairs, digest_texts
from erbench.core.kernels import Flags, Indices
from erbench.core.threads import on_all_cores
from erbench.model.blocking_keys import KeyMaker, Part, Words
from erbench.model.pairs import Pairs
from erbench.pipeline.blocking.key_learning import FOR_A_SAMPLE, KeyLearner

_MOST_KEYS = 8
_MOST_OWNERS = 4
"""A key that more of the drawn records have is too common to follow."""
_FILTER_BITS = np.uint64(20)


def are_drawn(ids: pa.LargeStringArray, share: float, seed: int) -> Flags:
    """Which of these records a draw of this share takes. It depends on nothing but a record's id and the seed."""
    return np.asarray(digest_pairs(constant(str(seed), len(ids)), digest_texts(ids))[:, 0] < share * 2.0**64)


class Snowball(NamedTuple):
    """Some keys, and for each the sorted hashes that the drawn records have of it."""

    keys: Sequence[Sequence[Part]]
    hashes: Sequence[Words]

    @classmethod
    def of(cls, maker: KeyMaker, drawn: Indices, population: int) -> "Snowball":
        """From the drawn records of a table, under keys that suit a population of this size before any is trained."""
        learner, none = KeyLearner(maker, drawn, population, FOR_A_SAMPLE), Pairs.distinct()
        # One band of MinHashes finds far less than other keys do.
        keys = learner.keys(none) if maker.table.tokens else learner.keys(none, _MOST_KEYS)
        counted = (np.unique(words, return_counts=True) for _, words in map(maker.keys_of(drawn), keys))
        return cls(keys, [hashes[counts <= _MOST_OWNERS] for hashes, counts in counted])

    def reaches(self, maker: KeyMaker) -> Flags:
        """Which records of a table share a key with a drawn one."""
        is_reached = np.zeros(maker.table.records, np.bool_)

        def follow(number: int) -> None:
            (owners, words), shift = maker.key(self.keys[number]), np.uint64(64) - _FILTER_BITS
            may_be = np.zeros(1 << int(_FILTER_BITS), np.bool_)  # spares most words the search
            may_be[self.hashes[number] >> shift] = True
            near = np.flatnonzero(may_be.take((words >> shift).view(np.int64)))
            is_reached[owners[near[np.isin(words[near], self.hashes[number])]]] = True

        list(on_all_cores(follow, range(len(self.keys))))
        return is_reached
