"""The gold on the workers. One task reads it, since which of its columns are which depends on all the ids."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import quote

import numpy as np
import polars as pl

from erbench.algorithms.distributed_pipes.record_ranges import GOLD, IDS, RECORDS, RecordRanges, frame_in, send_frame
from erbench.algorithms.finishing import ROWS
from erbench.core.kernels import Indices
from erbench.errors import InputError
from erbench.metrics.gold import number_texts
from erbench.metrics.scores import pairs_among
from erbench.pipeline.analysers import shared_pairs
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.labels import read_labels
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Job, Notes, Packet, Runtime

_FILES = "gold files"
_PACKET_BYTES = 400_000


def send_gold_files(pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
    """The scan of the gold, which sends its files on as they are."""
    for piece in (piece for piece in pieces if not piece.share):
        with piece.content() as path, path.open("rb") as file:
            cells = (f"{quote(key, '')}={quote(value or '', '')}" for key, value in piece.folder_cells)
            names = {"label": piece.label, "copy": str(PurePath(*cells, f"gold{path.suffix}"))}
            for number, content in enumerate(iter(partial(file.read, _PACKET_BYTES), b"")):
                yield from send_frame(_FILES, pl.DataFrame({**names, "at": number, "bytes": [content]}), 0)


def with_gold(runtime: Runtime, records: RecordRanges, files: Job) -> RecordRanges:
    """The records with their clusters in the gold, whose `files` a scan has sent."""

    def clusters(bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
        rows = records.rows(packets, [RECORDS, IDS])
        if len(rows):
            gold = _clusters(packets, records.corpus(rows))
            notes.counts["true pairs"] = pairs_among(np.bincount(gold))
            yield from send_frame(GOLD, rows.select("record", gold=gold), records.bucket_of(rows["record"]))

    job = runtime.reduce("gold", clusters, [records.job, files], [RECORDS, IDS, _FILES], gather=True)
    return replace(records, job=Job.together([records.job, job]), true_pairs=job.counts["true pairs"])


def send_result(buckets: int, pieces: Iterator[Piece], notes: Notes) -> Iterator[Packet]:
    """The scan of a result that Spark holds as a DataFrame. It sends and counts the `ROWS`."""
    for piece in pieces:
        with piece.content() as rows:
            notes.counts[ROWS] += len(rows)
            yield from send_frame(ROWS, pl.DataFrame(rows), notes.number % buckets)


def score_result(runtime: Runtime, sources: Sequence[str], result: Job, files: Job) -> tuple[int, int]:
    """The number of the result's pairs that the gold has too, and of all the gold's. Scans have sent both."""

    def score(bucket: int, packets: list[Packet], notes: Notes) -> Iterator[Packet]:
        rows = frame_in(packets, ROWS, id=pl.String, entity=pl.String, source=pl.String)
        ids = rows["source"] + ":" + rows["id"] if len(sources) > 1 else rows["id"]
        gold = _clusters(packets, Corpus(ids, pl.DataFrame(), tuple(sources), np.zeros(len(rows), np.int32)))
        notes.counts.update(right=shared_pairs(number_texts(rows["entity"]), gold), true=pairs_among(np.bincount(gold)))
        yield from ()

    counts = runtime.reduce("score", score, [result, files], [ROWS, _FILES], gather=True).counts
    return counts["right"], counts["true"]


def _clusters(packets: list[Packet], corpus: Corpus) -> Indices:
    with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
        labels = {}
        for number, parts in enumerate(frame_in(packets, _FILES).sort("label", "at").partition_by("label")):
            (copy := Path(folder, f"{number:09}", parts["copy"][0])).parent.mkdir(parents=True)
            copy.write_bytes(b"".join(parts["bytes"]))
            labels[str(copy)] = parts["label"][0]
        try:
            return read_labels([folder], corpus).clusters
        except InputError as error:
            message = str(error)
            for name, label in labels.items():
                message = message.replace(name, label)
            raise InputError(message) from None
