"""From stars of nodes to rows of id and entity."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from erbench.algorithms.finishing import Finisher
from erbench.runtimes.packets import bucket_of_nodes, pack, received, send
from erbench.runtimes.tasks import Notes, Packet


def send_ids_to_centres(buckets: int, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    """A reduce task that joins ids with the final stars, and sends each to the bucket of its component's centre."""
    ids = received(packets, "ids")
    assert ids is not None
    centres = ids["node"]
    if stars := received(packets, *{packet.channel for packet in packets} - {"ids"}):
        centres = pc.coalesce(stars["smaller"].take(pc.index_in(centres, stars["larger"])), centres)
    members = pa.table(ids).drop_columns("node").append_column("centre", centres)
    yield from send("members", members, bucket_of_nodes(centres.to_numpy(), buckets))


def name_entities(finisher: Finisher, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    """A reduce task that splits and names a bucket's components. It emits the result's rows and reports a `Tally`."""
    members = received(packets, "members")
    assert members is not None
    rows, tally = finisher.finish(members, members["centre"])
    notes.facts.append(tally)
    notes.counts.update(records=len(members), rows=len(rows))
    yield from pack(bucket, "rows", rows)
