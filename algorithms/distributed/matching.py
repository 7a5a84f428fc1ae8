"""Molnár's Algorithm 1, done in batches: from records to the edges of a graph with the match graph's components.

A block is never listed as pairs. Each batch joins the holders of a tuple to its own first holder and sends on only
that one, so a huge block is spread over all the tasks that read it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms.distributed.components import edges
from erbench.algorithms.distributed.packets import (
    Nodes,
    bucket_of_digests,
    bucket_of_nodes,
    digests,
    numbers,
    pack,
    received,
    send,
)
from erbench.algorithms.distributed.reading import Reader
from erbench.digests import digest_texts, to_arrow
from erbench.entities.blocks import first_equal
from erbench.entities.candidates import Candidates
from erbench.errors import repeated_id
from erbench.features import Batch, Side
from erbench.kernels import Counts
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Notes, Packet
from erbench.summary import COMMONEST_KEPT


class Spelling(NamedTuple):
    feature: int
    digest: bytes
    text: str


class Holders(NamedTuple):
    records: int
    feature: int
    digest: bytes


@dataclass(frozen=True)
class Matching:
    reader: Reader
    buckets: int
    pairs_for_a_task: int
    """A block with more is spread over all buckets."""

    def channels(self, kind: str) -> list[str]:
        return [f"{kind} {number}" for number in range(len(self.reader.rules.features))]

    def scan(self, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
        first = notes.number << 36
        for ids, batch in self.reader.batches(pieces, notes):
            nodes = np.arange(first, first + len(batch))
            first += len(batch)
            yield from send("ids", pa.table({"node": nodes, "id": ids}), bucket_of_nodes(nodes, self.buckets))
            yield from send("id check", pa.table({"id": ids}), bucket_of_digests(digest_texts(ids), self.buckets))
            for number in range(len(self.reader.rules.features)):
                yield from self._scan_feature(number, batch, nodes, notes)

    def _scan_feature(self, number: int, batch: Batch, nodes: Nodes, notes: Notes) -> Iterator[Packet]:
        feature = self.reader.rules.features[number]
        values = feature.values(batch)
        holders, firsts = nodes[values.rows], first_equal(values.digests)
        notes.counts["comparisons"] += len(holders)
        yield from edges(holders, holders[firsts], self.buckets, notes, number)

        sizes = np.bincount(firsts, minlength=len(firsts))
        for at in _commonest(sizes):
            record = Batch(batch.cells.slice(values.rows[at], 1), batch.source, batch.markers)
            notes.facts.append(
                Spelling(number, values.digests[at].tobytes(), feature.spell(record, values.digests[at]))
            )
        kept = np.flatnonzero(sizes)
        rows = {"digest": to_arrow(values.digests[kept]), "node": holders[kept], "records": sizes[kept].astype("i4")}
        rows |= {} if feature.decisive else {"tuple": values.tuples.take(kept)}
        yield from send(f"values {number}", pa.table(rows), bucket_of_digests(values.digests[kept], self.buckets))

    def join_equal_tuples(self, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
        """Also checks the ids, and sends each distinct tuple of a feature that is not decisive to its keys."""
        if checked := received(packets, "id check"):
            firsts = first_equal(digest_texts(checked["id"]))
            if repeats := checked["id"].filter(firsts != np.arange(len(firsts))).to_pylist():
                raise repeated_id(min(repeats))
        for number, feature in enumerate(self.reader.rules.features):
            if not (rows := received(packets, f"values {number}")):
                continue
            holders, firsts = numbers(rows, "node"), first_equal(digests(rows))
            yield from edges(holders, holders[firsts], self.buckets, notes, number)
            sizes = np.bincount(firsts, numbers(rows, "records"), len(firsts)).astype(np.int64)
            notes.facts += [Holders(int(sizes[at]), number, rows["digest"][at].as_py()) for at in _commonest(sizes)]
            if not feature.decisive:
                distinct = rows.filter(sizes > 0)
                keys = feature.keys(distinct["tuple"])
                notes.counts["comparisons"] += len(keys.owners)
                notes.counts["keys"] += len(keys.owners)
                keyed = pa.table(distinct.take(keys.owners)).append_column("key", to_arrow(keys.digests))
                keyed = keyed.append_column("sides", pa.array(keys.sides))
                yield from send(f"keys {number}", keyed, bucket_of_digests(keys.digests, self.buckets))

    def compare_small_blocks(self, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
        """Large blocks are only counted, and sent to every bucket."""
        for number in range(len(self.reader.rules.features)):
            if rows := received(packets, f"keys {number}"):
                blocks = first_equal(digests(rows, "key"))
                is_large = np.bincount(blocks)[blocks] ** 2 // 2 > self.pairs_for_a_task
                yield from self._compare(number, rows.filter(~is_large), 0, 1, notes)
                if large := rows.filter(is_large):
                    notes.counts[f"pairs of {number}"] += _candidates(large).pairs
                    notes.counts["large blocks"] += 1
                    for other in range(self.buckets):
                        yield from pack(other, f"large {number}", pa.table(large))

    def compare_large_blocks(self, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
        """Every bucket puts the rows in the same order, and compares its own share of their pairs."""
        for number in range(len(self.reader.rules.features)):
            if rows := received(packets, f"large {number}"):
                ordered = rows.sort_by([(column, "ascending") for column in ("key", "digest", "sides")])
                yield from self._compare(number, ordered, bucket, self.buckets, notes)

    def _compare(self, number: int, rows: pa.RecordBatch, share: int, shares: int, notes: Notes) -> Iterator[Packet]:
        feature, candidates, holders = self.reader.rules.features[number], _candidates(rows), numbers(rows, "node")
        for slab in candidates.slabs(share, shares):
            ones, others = candidates.listed(slab)
            fits = feature.match(rows["tuple"].take(ones), rows["tuple"].take(others))
            notes.counts["comparisons"] += len(ones)
            yield from edges(holders[ones[fits]], holders[others[fits]], self.buckets, notes, number)


def _candidates(rows: pa.RecordBatch) -> Candidates:
    sides = numbers(rows, "sides")
    return Candidates(digests(rows, "key"), sides & Side.INDEX != 0, sides & Side.PROBE != 0)


def _commonest(sizes: Counts) -> list[int]:
    shared = np.flatnonzero(sizes > 1)
    return list(shared[np.argsort(-sizes[shared], kind="stable")[:COMMONEST_KEPT]].tolist())
