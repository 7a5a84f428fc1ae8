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
    kernel,
    list_buffers,
    step,
)
from erbench.features.condition import TOLERANCE
from erbench.features.conditions.measure import Measure
from erbench.features.conditions.token_index import Words, commonest, prefix_keys
from erbench.features.feature import Keys, Plan
from erbench.features.fields import lacking

_LONGEST_PREFIX = 4


@dataclass(frozen=True)
class JaroWinkler(Measure):
    """The condition that two texts have a Jaro-Winkler similarity of at least `least`."""

    least: float
    pair_cost = 4

    @property
    def demand(self) -> str:
        return f"{self.subject} with a Jaro-Winkler similarity of {self.least:g}"

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        scores = np.empty(len(ones))
        _score(*list_buffers(values), ones, others, self.least - TOLERANCE, scores)
        return scores >= self.least - TOLERANCE

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        return [{"common": [] if sample is None else commonest(_tokens(*list_buffers(sample), 0)[1])}]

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
    scores = np.empty(len(ones))
    _score(*list_buffers(values), ones, others, 0.0, scores)
    return scores.astype(np.float32)


def _tokens(offsets: Offsets, text: Characters, skipped: int) -> tuple[Counts, Words]:
    """Owners and tokens. A token is a character, with how often it stood in the text before."""
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    kept = np.arange(offsets[0], offsets[-1]) - offsets[owners] >= skipped
    marked = np.sort((owners << 21 | text[offsets[0] : offsets[-1]])[kept])
    before = np.arange(len(marked)) - np.searchsorted(marked, marked)
    return marked >> 21, (marked & 0x1FFFFF | (before + 1) << 21).astype(np.uint64)


@kernel
def _score(offsets: Offsets, text: Characters, ones: Indices, others: Indices, least: float, out: Scores) -> None:
    """A score that is sure to stay below `least` may be given as 0."""
    taken = np.empty(256, np.bool_)
    for pair in range(len(out)):
        a, b = offsets[ones[pair]], offsets[others[pair]]
        a_length, b_length = offsets[ones[pair] + 1] - a, offsets[others[pair] + 1] - b
        if a_length + b_length > len(taken):
            taken = np.empty(2 * (a_length + b_length), np.bool_)
        prefix = 0
        while prefix < min(a_length, b_length, _LONGEST_PREFIX) and text[a + prefix] == text[b + prefix]:
            prefix += 1
        needed = 3 * (least - prefix / 10) / (1 - prefix / 10) - 1
        fewest = needed * a_length * b_length / max(a_length + b_length, 1) - 1e-6
        jaro = _jaro(text, a, a_length, b, b_length, fewest, taken)
        out[pair] = jaro + prefix * 0.1 * (1 - jaro) if jaro > 0.7 else jaro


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
