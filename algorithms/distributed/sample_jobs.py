"""Jobs that bring the driver a little of the input: its headers and size, or the records that a test picks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.algorithms.request import Request
from erbench.core.kernels import Flags
from erbench.features import Batch
from erbench.runtimes.packets import pack, unpack
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Notes, Packet, Runtime
from erbench.source import TableReport

Pick = Callable[[Batch], Flags]
"""Says which records of a batch are wanted."""


def picked_records(
    runtime: Runtime, request: Request, sources: Sequence[str], pick: Pick | None
) -> tuple[dict[str, pa.Table], list[TableReport]]:
    """Read the whole input on the workers. Returns the rules' columns of each source's picked records, and reports."""
    reader = PieceReader(request.rules, request.options)
    job = reader.starting(runtime, lambda ready: runtime.scan("sample", partial(_send_picked, ready, sources, pick)))
    picked = {source: [pa.table(request.rules.no_records().cells)] for source in sources}
    for packet in runtime.fetched(job, "picked"):
        picked[sources[packet.bucket]].append(unpack(packet.payload))
    return {source: pa.concat_tables(tables) for source, tables in picked.items()}, job.facts


def _send_picked(
    reader: PieceReader, sources: Sequence[str], pick: Pick | None, pieces: Iterator[Piece], notes: Notes
) -> Iterator[Packet]:
    for batch in reader.batches(pieces, notes):
        if pick:
            rows = pa.table(batch.cells.take(np.flatnonzero(pick(batch))))
            yield from pack(sources.index(batch.source), "picked", rows)
