"""A data set's version tag: what made it, and a digest of what it holds. It is kept in a Parquet file's footer."""

import json
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from erbench.core.digests import Digests, constant, digest_pairs, digest_texts
from erbench.core.provenance import code_digest, digest_of
from erbench.core.threads import on_all_cores
from erbench.tables.cells import as_text

KEY = "erbench"


def makers() -> dict[str, str]:
    """What generated data depends on beside its settings: a digest of the generators' code, and Faker's version."""
    return {"generator": code_digest("erbench.generators", "erbench.api.generate"), "faker": metadata.version("faker")}


def subtotal(rows: pa.Table, first: int) -> Digests:
    """One batch's part of the content digest, where `first` is the position of its first row.

    It covers the column names, the cells as text and their places, and depends on no file format, row group or library.
    """
    numbers = np.arange(first + 1, first + len(rows) + 1, dtype=np.uint64)
    digests = digest_pairs(constant(json.dumps(rows.column_names), len(rows)), np.stack([numbers, numbers], axis=1))
    for column in rows.columns:
        digests = digest_pairs(digests, digest_texts(as_text(column.combine_chunks()).fill_null("")))
    return np.asarray(digests.sum(axis=0, dtype=np.uint64))


def content_digest(subtotals: Iterable[Digests]) -> str:
    """The digest of a whole data set, from the subtotals of its batches in any order."""
    return digest_of(sum(subtotals, np.zeros(2, np.uint64)).tolist())


def read_tag(path: Path) -> dict[str, Any]:
    """The tag in a Parquet file's footer, unchecked. A file with none raises `KeyError`."""
    return dict(json.loads((pq.read_metadata(path).metadata or {})[KEY.encode()]))


def verified_tag(path: Path) -> dict[str, Any] | None:
    """The file's tag, or None if it has none or its content no longer fits it. This reads the whole file."""
    try:
        facts, tag = pq.read_metadata(path), read_tag(path)
        firsts = np.cumsum([0, *(facts.row_group(n).num_rows for n in range(facts.num_row_groups))]).tolist()

        def read(group: int) -> Digests:
            with pq.ParquetFile(path) as file:
                return subtotal(file.read_row_group(group, use_threads=False), firsts[group])

        return tag if content_digest(on_all_cores(read, range(facts.num_row_groups))) == tag["content"] else None
    except (OSError, ValueError, KeyError):
        return None
