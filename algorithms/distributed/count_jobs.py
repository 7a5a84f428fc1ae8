"""The totals that features need, summed by the workers. The driver gets only those that make a difference."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.core.digests import to_arrow
from erbench.features import Totals
from erbench.rules import Rules
from erbench.runtimes.packets import bucket_of_digests, digests, numbers, received, send
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Notes, Packet, Runtime


def with_totals(reader: PieceReader, runtime: Runtime) -> PieceReader:
    """A copy of the reader whose rules have the totals that they need. That takes two jobs, if any is needed."""
    if not (counting := range(len(reader.rules.counting))):
        return reader
    counted = runtime.scan("count", partial(_count, reader, runtime.partitions))
    records, channels = counted.counts["records"], [f"counts {number}" for number in counting]
    summed = runtime.reduce("sum", partial(_sum, reader.rules, records), [counted], channels)
    totals = [Totals.joining(records, [part for whose, part in summed.facts if whose == number]) for number in counting]
    return replace(reader, rules=reader.rules.given(totals))


def _count(reader: PieceReader, buckets: int, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
    for batch in reader.batches(pieces, notes):
        notes.counts["records"] += len(batch)
        for number, feature in enumerate(reader.rules.counting):
            totals = Totals.summing(len(batch), [feature.count(batch)])
            rows = pa.table({"digest": to_arrow(totals.items), "count": totals.counts})
            yield from send(f"counts {number}", rows, bucket_of_digests(totals.items, buckets))


def _sum(rules: Rules, records: int, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    for number, feature in enumerate(rules.counting):
        if rows := received(packets, f"counts {number}"):
            totals = Totals.adding(records, digests(rows), numbers(rows, "count"))
            notes.facts.append((number, totals.only(rules.worth_keeping(feature, totals))))
    yield from ()
