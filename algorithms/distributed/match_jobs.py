"""Molnár's Algorithm 1, done in batches: from records to the edges of a graph with the match graph's components.

A block is never listed as pairs. Each batch joins the records that share a tuple to the first of them and sends on
only that one, so a huge block is spread over all the tasks that read it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms.distributed.block_job import BlockJob, commonest
from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.algorithms.finishing import Finisher
from erbench.core.digests import digest_texts, to_arrow
from erbench.entities.blocks import first_equal
from erbench.features import Batch, Feature, Values
from erbench.features.index_choice import Sample, best_plan
from erbench.runtimes.packets import Nodes, bucket_of_digests, first_node, pack, send
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Job, Notes, Packet
from erbench.tables.table import BATCH_ROWS


class TupleText(NamedTuple):
    """The readable text of a feature's tuple, which a task reports so that the driver can name it."""

    feature: int
    digest: bytes
    text: str


class FeatureSample(NamedTuple):
    """One task's sample of a feature's tuples, from which the driver chooses an index."""

    feature: int
    sample: Sample


@dataclass(frozen=True)
class MatchJobs:
    """The tasks that read the records, and join those of a batch that have equal tuples."""

    reader: PieceReader
    finisher: Finisher
    buckets: int
    features: tuple[Feature, ...]
    """All features. Those under `overlap` fuse here too, so that all that a split must see meets in one task."""

    def channels(self, kind: str) -> list[str]:
        """The names of the channels of one kind, such as `keys`: one for each feature."""
        return [f"{kind} {number}" for number in range(len(self.features))]

    @property
    def blocks(self) -> BlockJob:
        """The reduce task for what `scan` sends."""
        compared = {number: feature for number, feature in enumerate(self.features) if not feature.decisive}
        return BlockJob(self.buckets, len(self.features), compared)

    def scan(self, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
        """The map task: number the records, and send each to its id, with each batch's edges and distinct tuples.

        It also reports a sample of each feature that is not decisive.
        """
        first = first_node(notes.number)
        samples: dict[int, list[Sample]] = {number: [] for number in self.blocks.compared}
        for batch in self.reader.batches(pieces, notes):
            nodes, rows = np.arange(first, first + len(batch)), self.finisher.members(batch)
            first += len(batch)
            checkers = bucket_of_digests(digest_texts(rows["id"].combine_chunks()), self.buckets)
            yield from send("records", rows.append_column("node", [nodes]), checkers)
            for number, feature in enumerate(self.features):
                values = feature.values(batch)
                yield from self._scan_feature(number, batch, values, nodes, notes)
                if number in samples:
                    samples[number] = [Sample.of([*samples[number], (values.digests, values.tuples)])]
        notes.facts += [FeatureSample(number, sample[0]) for number, sample in samples.items() if sample]

    def planned(self, scan: Job) -> "MatchJobs":
        """A copy in which each feature has the index that suits the samples of the scan."""
        features = list(self.features)
        for number, feature in enumerate(features):
            if parts := [
                fact.sample for fact in scan.facts if isinstance(fact, FeatureSample) and fact.feature == number
            ]:
                features[number] = feature.planned(best_plan(feature, Sample.of(parts)))
        return replace(self, features=tuple(features))

    def describe_tuples(
        self, number: int, wanted: list[bytes], pieces: Iterator[Piece], notes: Notes
    ) -> Iterator[Packet]:
        """A map task that only reports the `TupleText` of the `wanted` digests of feature `number`."""
        for batch in self.reader.batches(pieces, notes):
            values = self.features[number].values(batch)
            for digest in wanted:
                holding = np.flatnonzero((values.digests == np.frombuffer(digest, np.uint64)).all(axis=1))
                notes.facts += [self._describe(number, batch, values, at) for at in holding[:1]]
        yield from ()

    def _describe(self, number: int, batch: Batch, values: Values, at: int) -> TupleText:
        text = self.features[number].describe(batch.take([values.rows[at]]), values.digests[at])
        return TupleText(number, values.digests[at].tobytes(), text)

    def _scan_feature(self, number: int, batch: Batch, values: Values, nodes: Nodes, notes: Notes) -> Iterator[Packet]:
        records, firsts = nodes[values.rows], first_equal(values.digests)
        notes.counts["comparisons"] += len(records)
        buckets, later = (
            bucket_of_digests(values.digests, self.buckets),
            np.flatnonzero(firsts != np.arange(len(firsts))),
        )
        # The next job sends these edges on. Any bucket with one of the feature's tuples does, so one packet is enough.
        joined = pa.table({"one": records[later], "other": records[firsts[later]]})
        yield from pack(int(buckets[0]), f"joined {number}", joined) if len(later) else ()

        sizes = np.bincount(firsts, minlength=len(firsts))
        # Texts are slow to make, and in a large input every batch has some pairs, which are never the commonest.
        least = 2 if nodes[0] - first_node(notes.number) < BATCH_ROWS // 2 else 3
        notes.facts += [self._describe(number, batch, values, at) for at in commonest(sizes, least)]
        kept = np.flatnonzero(sizes)
        rows = {"digest": to_arrow(values.digests[kept]), "node": records[kept], "records": sizes[kept].astype("i4")}
        rows |= {} if self.features[number].decisive else {"tuple": values.tuples.take(kept)}
        yield from send(f"values {number}", pa.table(rows), buckets[kept])
