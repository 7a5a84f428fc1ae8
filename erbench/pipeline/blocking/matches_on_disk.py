"""The matches of a saved model among more records than fit in memory.

One scan writes each record's fields to a scratch file, and its blocking keys to buckets in another. The buckets are
then read one at a time, and the pairs of their blocks are weighed unless other matches have connected them already.
"""

import mmap
import threading
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Flags, Indices, as_texts, text_buffers
from erbench.core.memory import nameless_file
from erbench.core.progress import track
from erbench.entities.candidates import BlockPairs, Side
from erbench.entities.components import Components, count_marks, no_marks
from erbench.entities.crowded_blocks import connecting_pairs
from erbench.entities.spill import BUCKETS, ROWS_AT_ONCE, Bucketed, Spill
from erbench.features import Batch
from erbench.model.blocking_keys import KeyMaker, Words
from erbench.model.model_condition import ModelCondition
from erbench.model.pairs import Pairs
from erbench.pipeline.blocking.blockers import refuse_many_pairs
from erbench.source import Source


class MatchCounts(NamedTuple):
    """The counts of `join_matches`: records with a match, joins of two components, and pairs that were weighed."""

    records: int
    merges: int
    comparisons: int


def join_matches(condition: ModelCondition, source: Source, components: Components) -> MatchCounts:
    """Join the records of a source that a model matches. The scratch files go where the source's budget says.

    A key takes one word: the first bits of its hash, and then its record. The few more pairs that the shorter hashes
    give are no matches, since the condition asks for a key in common.
    """
    bits, linked = np.uint64(len(source).bit_length()), no_marks(len(source))
    fields, keys = _written(condition, source, bits)
    marking = threading.Lock()

    def join(bucket: pa.RecordBatch) -> tuple[int, int]:
        records, candidates = _blocks(np.sort(bucket["key"].to_numpy()), bits)

        def match(ones: Indices, others: Indices) -> Flags:
            return condition.holds(fields, records[ones], records[others])

        candidates, merges, comparisons = connecting_pairs(candidates, match), 0, 0
        refuse_many_pairs("A few of the model's keys leave", candidates.pairs, "Train it on this data.")
        for chunk in candidates.chunks():
            pairs = Pairs(*components.unsettled_pairs(*candidates.listed(chunk), records, linked))
            ones, others = pairs.take(match(*pairs))
            with marking:
                merges += components.join(records[ones], records[others], linked)
            comparisons += len(pairs.ones)
        return merges, comparisons

    waves = len(keys.stretches(ROWS_AT_ONCE)) if len(source) else 0
    merges, comparisons = np.sum([(0, 0), *track(keys.map(join), "Comparing", waves)], axis=0).tolist()
    return MatchCounts(count_marks(linked), merges, comparisons)


def _written(condition: ModelCondition, source: Source, bits: np.uint64) -> tuple[pa.LargeStringArray, Spill]:
    """Each record's fields as one text in a mapped file, and the keys of the records that can match at all."""
    matcher, budget = condition.matcher, source.budget

    def read(batch: Batch) -> tuple[pa.LargeStringArray, Words]:
        table = matcher.table(texts := matcher.texts(condition.cells(batch, condition.columns)))
        is_used, parts = matcher.match_themselves(table, condition.least), list[Words]([np.empty(0, np.uint64)])
        for owners, words in map(KeyMaker(table).key, matcher.model.keys):
            packed: Words = np.bitwise_or(words >> bits << bits, owners.astype(np.uint64))
            parts.append(packed[is_used[owners]])
        return matcher.pack(texts), np.sort(np.concatenate(parts))

    keys, offsets = Spill(budget.scratch), budget.array(len(source) + 1, np.int64)
    file, offsets[0] = nameless_file(offsets, budget.scratch), 0
    for start, (packed, words) in source.scan(read):
        bounds, data = text_buffers(packed)
        offsets[start + 1 : start + len(bounds)] = offsets[start] + bounds[1:] - bounds[0]
        buckets = np.append(np.searchsorted(words, np.arange(BUCKETS, dtype=np.uint64) << np.uint64(56)), len(words))
        with budget.writing(words.nbytes + bounds[-1] - bounds[0]):
            file.write(data[bounds[0] : bounds[-1]].data)
            keys.write(Bucketed(pa.record_batch({"key": words + np.uint64(start)}), buckets))
    with budget.writing(1):
        file.write(b"\0")  # an empty file cannot be mapped
        file.flush()
    return as_texts(offsets, np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)), keys


def _blocks(keys: Words, bits: np.uint64) -> tuple[Indices, BlockPairs]:
    """The records of the sorted keys that another key equals, and the pairs of places among those records."""
    hashes = keys >> bits
    is_later = np.append(False, hashes[1:] == hashes[:-1])
    shared = np.flatnonzero(is_later | np.append(is_later[1:], False))
    records, places = (keys[shared] ^ hashes[shared] << bits).astype(np.int32), np.arange(len(shared), dtype=np.int32)
    firsts = np.maximum.accumulate(np.where(is_later[shared], 0, places))
    return records, BlockPairs(firsts, places, np.full(len(places), Side.BOTH, np.uint8))
