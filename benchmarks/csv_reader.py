"""Whether `tables/plain_rows.py` earns its place: the same CSV blocks, cut by it and by the libraries, on one core.

Run it as `python benchmarks/csv_reader.py [RECORDS]`.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

import erbench
from erbench.tables.delimited import BLOCK_BYTES
from erbench.tables.plain_rows import PADDING, PlainRows

Reader = Callable[[bytes, list[str], Sequence[int]], list[pa.Array]]
REPEATS = 7


def plain_rows(block: bytes, names: list[str], wanted: Sequence[int]) -> list[pa.Array]:
    """erbench's own cutter."""
    padded = np.empty(len(block) + PADDING, np.uint8)
    padded[: len(block)] = np.frombuffer(block, np.uint8)
    rows = PlainRows.of(padded, len(block), ",", len(names))
    assert rows
    return rows.columns(wanted)


def arrow(block: bytes, names: list[str], wanted: Sequence[int]) -> list[pa.Array]:
    """Arrow's parser, told that there are no quotes, which is its fastest."""
    table = pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        pyarrow.csv.ParseOptions(quote_char=False),
        pyarrow.csv.ConvertOptions(
            include_columns=[names[at] for at in wanted], column_types=dict.fromkeys(names, pa.large_string())
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def polars(block: bytes, names: list[str], wanted: Sequence[int]) -> list[pa.Array]:
    """Polars' parser, told the same, and then the step to the buffers that the kernels read."""
    frame = pl.read_csv(block, has_header=False, columns=list(wanted), infer_schema=False, quote_char=None)
    return [column.rechunk().to_arrow().cast(pa.large_string()) for column in frame]


def main(records: int = 1_000_000) -> None:
    """Print each reader's median CPU seconds, for half of the columns and for all."""
    with tempfile.TemporaryDirectory() as folder:
        erbench.generate("clients", records, out=(path := Path(folder, "clients.csv")))
        with path.open("rb") as file:
            names = file.readline().decode().strip().split(",")
            blocks = list(iter(lambda: file.read(BLOCK_BYTES) + file.readline(), b""))
    readers: list[Reader] = [plain_rows, arrow, polars]
    for wanted in (range(0, len(names), 2), range(len(names))):
        first, *others = ([cells.fill_null("") for cells in read(blocks[0], names, wanted)] for read in readers)
        assert all(first == other for other in others)
        seconds: dict[Reader, list[float]] = {read: [] for read in readers}
        for read in readers * REPEATS:
            start = time.process_time()
            for block in blocks:
                read(block, names, wanted)
            seconds[read].append(time.process_time() - start)
        medians = {read.__name__: statistics.median(times) for read, times in seconds.items()}
        shown = (f"{name} {median:.2f} s ({median / medians['plain_rows']:.1f}x)" for name, median in medians.items())
        print(f"{len(wanted)} of {len(names)} columns:", ", ".join(shown))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
