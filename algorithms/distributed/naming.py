"""From stars of nodes to rows of id and entity."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.algorithms.distributed.packets import bucket_of_nodes, numbers, pack, received, send
from erbench.entities.components import size_counts
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import entity_names
from erbench.runtimes.tasks import Notes, Packet


class Named(NamedTuple):
    sizes: Counter[int]
    fingerprint: str


def send_ids_to_centres(buckets: int, bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    ids = received(packets, "ids")
    assert ids is not None
    centres = ids["node"]
    if stars := received(packets, *{packet.channel for packet in packets} - {"ids"}):
        centres = pc.coalesce(stars["smaller"].take(pc.index_in(centres, stars["larger"])), centres)
    members = pa.table({"centre": centres, "id": ids["id"]})
    yield from send("members", members, bucket_of_nodes(centres.to_numpy(), buckets))


def name_entities(sources: list[str], bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
    members = received(packets, "members")
    assert members is not None
    components = np.unique(numbers(members, "centre"), return_inverse=True)[1].astype(np.int32)
    table = entity_names(pa.chunked_array([members["id"]]), components)
    notes.facts.append(Named(Counter(size_counts(components)), fingerprint(table)))
    yield from pack(bucket, "rows", with_sources(table, sources).to_arrow())


def with_sources(table: pl.DataFrame, sources: list[str]) -> pl.DataFrame:
    """Split ids that are spelt `source:id`."""
    if len(sources) == 1:
        return table
    starts = (pl.when(pl.col("id").str.starts_with(f"{source}:")).then(pl.lit(source)) for source in sources)
    table = table.with_columns(source=pl.coalesce(starts))
    return table.with_columns(pl.col("id").str.slice(pl.col("source").str.len_chars() + 1))
