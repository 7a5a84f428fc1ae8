"""Each record's nearest neighbours by the cosine of TF-IDF, from an inverted index and at a bounded cost."""

import numpy as np

from erbench.core.kernels import Counts, Flags, Indices, Offsets, Similarities, kernel, prefetch, step
from erbench.model.tfidf import TOKENS, TokenNumbers, TokenSets, product, token_number
from erbench.values.tokens import Entries

_RESCORED = 3
"""For each neighbour wanted, so many of the most promising records get their exact cosine."""


class NeighbourSearch:
    """An inverted index of the sets that are not left out, by the tokens that between 2 and `effort` of them have."""

    def __init__(self, sets: TokenSets, is_left_out: Flags, groups: Indices, k: int, effort: int) -> None:
        self._sets, self._groups, self._k, self._effort = sets, groups, k, effort
        numbers, rows = TokenNumbers.of(sets), np.flatnonzero(~is_left_out)
        counts = numbers.frequencies(sets, (~is_left_out).astype(np.int64))
        is_kept = (counts > 1) & (counts <= effort)
        starts = np.concatenate([np.zeros(1, np.int64), np.cumsum(counts * is_kept)])
        postings = np.empty(starts[-1], np.int32)
        _fill(sets.offsets, sets.entries, numbers, rows, starts.copy(), is_kept, postings)
        # The records that have the token of number t are postings[starts[t] : starts[t + 1]].
        self._index = numbers, starts, postings

    def neighbours(self, records: Indices) -> tuple[Indices, Indices]:
        """Pairs of each of `records` with up to `k` nearest records of another group. Ties go to the smaller record.

        The search is approximate: it visits the postings of the record's rarest tokens, `effort` of them at most.
        """
        nearest = np.full((len(records), self._k), -1, np.int32)
        _search(*self._sets, *self._index, self._groups, records, self._effort, nearest)
        return np.repeat(records, self._k)[nearest.ravel() >= 0], nearest[nearest >= 0]


@kernel
def _fill(
    offsets: Offsets,
    entries: Entries,
    numbers: TokenNumbers,
    rows: Counts,
    places: Offsets,
    is_kept: Flags,
    postings: Indices,
) -> None:
    for row in rows:
        for at in range(offsets[row], offsets[row + 1]):
            token = token_number(numbers, entries[at])
            if is_kept[token]:
                postings[places[token]] = row
                places[token] += 1


@step
def offer(best: Offsets, score: int, record: int) -> None:
    """Insert a record into `best`, which is sorted from the highest score and the smallest record down.

    An entry is the score, and then 31 bits of the record's complement. An empty place is 0.
    """
    key, place = score << 31 | (0x7FFFFFFF - record), len(best) - 1
    if key > best[place]:
        while place and best[place - 1] < key:
            best[place] = best[place - 1]
            place -= 1
        best[place] = key


@kernel
def _search(
    offsets: Offsets,
    entries: Entries,
    norms: Similarities,
    numbers: TokenNumbers,
    starts: Offsets,
    postings: Indices,
    groups: Indices,
    records: Indices,
    effort: int,
    out: Indices,
) -> None:
    sums, seen = np.zeros(len(norms), np.uint16), np.empty(effort + 1, np.int32)
    promising, best = np.empty(_RESCORED * out.shape[1], np.int64), np.empty(out.shape[1], np.int64)
    for query, record in enumerate(records):
        weighted = entries[offsets[record] : offsets[record + 1]]
        by_rarity = np.empty(len(weighted), np.int64)
        for at, entry in enumerate(weighted):
            token = token_number(numbers, entry)
            by_rarity[at] = (starts[token + 1] - starts[token]) << 32 | token << 8 | np.int64(entry & 255)
        by_rarity.sort()
        for key in by_rarity:
            prefetch(postings, starts[key >> 8 & TOKENS - 1])
        count = visited = 0
        for key in by_rarity:
            visited += int(key >> 32)
            if visited > effort:
                break
            first, weight = starts[key >> 8 & TOKENS - 1], key & 255
            for at in range(first, first + (key >> 32)):
                prefetch(sums, postings[min(at + 24, len(postings) - 1)])
                other = seen[count] = postings[at]
                count += sums[other] == 0
                sums[other] = min(sums[other] + (weight * weight >> 8) + 1, 0xFFFF)
        promising[:] = best[:] = 0
        # A short record is rated as if it were longer. So most are ruled out before their length is fetched.
        shortest, needed = 0.75 * norms[record], 0.0
        for other in seen[:count]:
            if sums[other] >= needed and groups[other] != groups[record]:
                offer(promising, int(sums[other] / max(norms[other], shortest) * 2**16) + 1, other)
                needed = ((promising[-1] >> 31) - 1) * shortest / 2**16
            sums[other] = 0
        for key in promising:
            first = offsets[0x7FFFFFFF - (key & 0x7FFFFFFF) if key else 0]
            for line in range(6):
                prefetch(entries, first + 16 * line)
        for key in promising:
            if key:
                other = 0x7FFFFFFF - (key & 0x7FFFFFFF)
                cosine = product(offsets, entries, record, other) / (norms[record] * norms[other])
                offer(best, int(cosine * 2**24) + 1, other)
        for place, key in enumerate(best):
            if key:
                out[query, place] = 0x7FFFFFFF - (key & 0x7FFFFFFF)
