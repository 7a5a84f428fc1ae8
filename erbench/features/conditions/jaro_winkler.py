"""`jaro_winkler`: Jaro's similarity, which above 0.7 gains a tenth of the rest for each of four first characters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import digest_pairs
from erbench.core.kernels import (
    Characters,
    Counts,
    Flags,
    Indices,
    Offsets,
    Scores,
    Similarities,
    as_lists,
    count_bits,
    kernel,
    list_buffers,
    prefetch,
    step,
)
from erbench.entities.candidates import BlockPairs, Side
from erbench.features.condition import TOLERANCE
from erbench.features.conditions.jaro_sieve import JaroSieve
from erbench.features.conditions.token_index import TokenMeasure, Words, prefix_keys
from erbench.features.feature import Keys, Plan
from erbench.features.fields import lacking

_LONGEST_PREFIX = 4
_BOOSTED_ABOVE = 0.7
_PLAIN_CHARACTERS = 0x3000
_PARTNERS_WORTH_SIFTING = 24
"""For each key. With fewer, comparing them all takes less time than sorting the keys for the sieve."""


@dataclass(frozen=True)
class JaroWinkler(TokenMeasure):
    """The condition that two texts have a Jaro-Winkler similarity of at least `least`."""

    least: float
    pair_cost = 4
    sifts = True

    @property
    def demand(self) -> str:
        return f"{self.subject} with a Jaro-Winkler similarity of {self.least:g}"

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        return _scores(values, ones, others, self.least - TOLERANCE) >= self.least - TOLERANCE

    def sifted(self, values: pa.Array, candidates: BlockPairs) -> BlockPairs:
        if candidates.pairs <= _PARTNERS_WORTH_SIFTING * len(candidates.owners()):
            return candidates
        least, boosts = self.least - TOLERANCE, np.arange(_LONGEST_PREFIX + 1) / 10
        jaros = np.minimum(least, np.maximum((least - boosts) / (1 - boosts), _BOOSTED_ABOVE))
        return JaroSieve(candidates, values, jaros)

    def tokens(self, values: pa.Array) -> Words:
        return _tokens(*list_buffers(values), 0)[1]

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """For each length of the common prefix: that prefix, with the rarest characters of the rest.

        With m matching characters, Jaro's J is at most (m/|a| + m/|b| + 1) / 3. So m is at least 3J - 2 of the longer
        text, and (3J - 1) / 2 of the shorter.
        """
        offsets, text = list_buffers(values)
        lengths, prefixes, parts = np.diff(offsets), lacking(len(values)), []
        for prefix in range(_LONGEST_PREFIX + 1):
            jaro = (self.least - TOLERANCE - prefix / 10) / (1 - prefix / 10)
            as_shorter, as_longer = (3 * jaro - 1) / 2 * lengths - prefix, (3 * jaro - 2) * lengths - prefix
            as_longer[lengths < prefix] = np.inf
            parts.append(prefix_keys(*_tokens(offsets, text, prefix), plan["common"], as_shorter, as_longer, prefixes))
            following = np.ones((len(values), 2), np.uint64)
            following[lengths > prefix, 0] = text[offsets[:-1][lengths > prefix] + prefix]
            prefixes = digest_pairs(prefixes, following)
        return Keys.joining(parts)

    def could_match_by_spaces(self, characters: NDArray[Any], spaces: NDArray[Any]) -> Flags:
        return np.asarray((spaces > 0) & ((2 * spaces / characters + 1) / 3 >= self.least - TOLERANCE))


def similarities(values: pa.Array, ones: Indices, others: Indices) -> Similarities:
    """Return the Jaro-Winkler similarity, from 0 to 1, of the lists of characters at each pair of positions."""
    return _scores(values, ones, others, 0.0).astype(np.float32)


def compile_sieve() -> None:
    """Compile or load the kernels of the sieve, which a trial on a few records does not reach."""
    count = 4 * _PARTNERS_WORTH_SIFTING
    block = BlockPairs(np.zeros(count, np.int32), np.zeros(count, np.int32), np.full(count, Side.BOTH, np.uint8))
    JaroWinkler((), 1).sifted(as_lists(np.arange(2), np.ones(1, np.uint32)), block)


def _scores(values: pa.Array, ones: Indices, others: Indices, least: float) -> Scores:
    scores = np.empty(len(ones))
    _score(*list_buffers(values), ones, others, least, np.zeros(_PLAIN_CHARACTERS + 1, np.uint64), scores)
    return scores


def _tokens(offsets: Offsets, text: Characters, skipped: int) -> tuple[Counts, Words]:
    """Owners and tokens. A token is a character, with how often it stood in the text before."""
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    kept = np.arange(offsets[0], offsets[-1]) - offsets[owners] >= skipped
    marked = np.sort((owners << 21 | text[offsets[0] : offsets[-1]])[kept])
    before = np.arange(len(marked)) - np.searchsorted(marked, marked)
    return marked >> 21, (marked & 0x1FFFFF | (before + 1) << 21).astype(np.uint64)


@kernel
def _score(
    offsets: Offsets, text: Characters, ones: Indices, others: Indices, least: float, places: Words, out: Scores
) -> None:
    """A score that is sure to stay below `least` may be given as 0.

    `places` has for each character a bit for each place of it in the first text, which often stays for many pairs.
    """
    taken, last = np.empty(256, np.bool_), len(out) - 1
    one, a, a_length, has_places = -1, 0, 0, False
    for pair in range(len(out)):
        prefetch(offsets, others[min(pair + 16, last)])
        prefetch(text, offsets[others[min(pair + 8, last)]])
        if ones[pair] != one:
            for position in range(min(a_length, 64)):
                places[min(text[a + position], _PLAIN_CHARACTERS)] = 0
            one = ones[pair]
            a, a_length = offsets[one], offsets[one + 1] - offsets[one]
            for position in range(min(a_length, 64)):
                places[min(text[a + position], _PLAIN_CHARACTERS)] |= np.uint64(1) << np.uint64(position)
            has_places = a_length <= 64 and places[_PLAIN_CHARACTERS] == 0
        b, b_length = offsets[others[pair]], offsets[others[pair] + 1] - offsets[others[pair]]
        prefix = 0
        while prefix < min(a_length, b_length, _LONGEST_PREFIX) and text[a + prefix] == text[b + prefix]:
            prefix += 1
        needed = 3 * (least - prefix / 10) / (1 - prefix / 10) - 1
        fewest = needed * a_length * b_length / max(a_length + b_length, 1) - 1e-6
        if has_places and b_length <= 64:
            jaro = _jaro_by_bits(places, a_length, text, b, b_length, fewest)
        else:
            taken = taken if a_length + b_length <= len(taken) else np.empty(2 * (a_length + b_length), np.bool_)
            jaro = _jaro(text, a, a_length, b, b_length, fewest, taken)
        out[pair] = jaro + prefix * 0.1 * (1 - jaro) if jaro > _BOOSTED_ABOVE else jaro


@step
def _jaro_by_bits(places: Words, a_length: int, text: Characters, b: int, b_length: int, fewest: float) -> float:
    """`_jaro` for texts that fit a word, with no branch to guess wrong. `near` is the window around a place in b."""
    window, bit = max(max(a_length, b_length) // 2 - 1, 0), np.uint64(1)
    near, of_a, of_b = (bit << np.uint64(window + 1)) - bit, np.uint64(0), np.uint64(0)
    for position in range(b_length):
        free = places[min(text[np.uint64(b + position)], _PLAIN_CHARACTERS)] & near & ~of_a
        of_a |= free & ~(free - bit)
        of_b |= np.uint64(free != 0) << np.uint64(position)
        near = near << bit | np.uint64(position < window)
    matches, out_of_order = count_bits(of_a), 0
    if matches == 0 or matches < fewest:
        return 0.0
    while of_b:
        character = text[np.uint64(b + count_bits(~of_b & (of_b - bit)))]
        out_of_order += places[character] & of_a & ~(of_a - bit) == 0
        of_a, of_b = of_a & (of_a - bit), of_b & (of_b - bit)
    return (matches / a_length + matches / b_length + (matches - out_of_order // 2) / matches) / 3


@step
def _jaro(text: Characters, a: int, a_length: int, b: int, b_length: int, fewest: float, taken: Flags) -> float:
    """Or 0, as soon as it is clear that fewer than `fewest` characters match. `taken` marks those of b, then of a."""
    window, matches = max(max(a_length, b_length) // 2 - 1, 0), 0
    for position in range(a_length + b_length):
        taken[position] = False
    for one in range(a_length):
        if min(matches + a_length - one, b_length) < fewest:
            return 0.0
        for other in range(max(one - window, 0), min(one + window + 1, b_length)):
            if text[a + one] == text[b + other] and not taken[other]:
                taken[other] = taken[b_length + one] = True
                matches += 1
                break
    if matches == 0:
        return 0.0
    other = out_of_order = 0
    for one in range(a_length):
        if taken[b_length + one]:
            while not taken[other]:
                other += 1
            out_of_order += text[a + one] != text[b + other]
            other += 1
    return (matches / a_length + matches / b_length + (matches - out_of_order // 2) / matches) / 3
