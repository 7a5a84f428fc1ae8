"""The pairs of records that share one of a model's blocking keys."""

from collections.abc import Callable, Sequence

import numpy as np

from erbench.core.kernels import Counts, Flags, allocate, kernel
from erbench.core.progress import track
from erbench.core.threads import on_all_cores
from erbench.model.blocking_keys import KeyMaker, Part, Words
from erbench.model.pairs import Pairs, union_of_keys

_KEYS_OF_A_WAVE = 6
"""Duplicates share most keys, so the pairs of a few are merged before the next are listed."""


def pairs_by_keys(
    maker: KeyMaker, keys: Sequence[Sequence[Part]], is_used: Flags, allow: Callable[[int], None], window: int = 2**31
) -> Pairs:
    """The distinct pairs of used records that share a key, and are at most `window` apart in its block.

    `allow` is told each number of pairs before they are listed. Only a hash's first bits are compared, so among
    millions of records there are a few more pairs.
    """
    bits = np.uint64(len(is_used).bit_length())

    def listed(key: Sequence[Part]) -> Counts:
        owners, words = maker.key(key)
        size = _pack(words, owners, is_used, bits)
        (packed := words[:size]).sort()
        allow(count := _list_pairs(packed, bits, window, np.empty(0, np.int64)))
        _list_pairs(packed, bits, window, pairs := allocate(count, np.int64))
        return pairs

    pair_keys = [np.empty(0, np.int64)]
    for number, of_key in enumerate(track(on_all_cores(listed, keys), "Blocking", len(keys)), 1):
        pair_keys.append(of_key)
        if number % _KEYS_OF_A_WAVE == 0 or number == len(keys):
            pair_keys = [union_of_keys(pair_keys)]
            allow(len(pair_keys[0]))
    pairs = Pairs.of_keys(pair_keys[0])
    return pairs.take(pairs.ones != pairs.others)


@kernel
def _pack(words: Words, owners: np.ndarray, is_used: Flags, bits: np.uint64) -> int:
    """Put each used owner into the last bits of its word, and move those words to the front."""
    size = 0
    for at in range(len(words)):
        words[size] = words[at] >> bits << bits | np.uint64(owners[at])
        size += is_used[owners[at]]
    return size


@kernel
def _list_pairs(packed: Words, bits: np.uint64, window: int, out: Counts) -> int:
    """Count the pairs in sorted blocks, and write their `Pairs.keys` unless `out` is empty."""
    count, start, mask = 0, 0, (np.uint64(1) << bits) - np.uint64(1)
    for at in range(len(packed)):
        start = max(start, at - window) if packed[at] >> bits == packed[start] >> bits else at
        if len(out):
            for before in range(start, at):
                out[count + before - start] = np.int64(packed[before] & mask) << 32 | np.int64(packed[at] & mask)
        count += at - start
    return count
