"""Lists in cells. A cell that is a JSON array of scalars is a list of its items, and any other text is one value."""

from __future__ import annotations

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.core.deferred_imports import pl
from erbench.core.digests import Digests, is_missing
from erbench.core.kernels import Counts, Indices
from erbench.tables.cells import from_polars, trim
from erbench.values.characters import visible_cells

# RFC 8259, without half characters. Raw control characters, NaN and Infinity pass, since programs do write them.
_CODE_POINT = r"(?i:d[89ab][0-9a-f]{2}(?-i:\\u)d[c-f]|[0-9a-ce-f][0-9a-f]|d[0-7])[0-9a-fA-F]{2}"
_STRING = rf'"(?:[^"\\]|\\["\\/bfnrt]|\\u{_CODE_POINT})*"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity)"
_GAP = r"[ \t\n\r]*"
_LIST = rf"^\[{_GAP}(?:{_SCALAR}{_GAP}(?:,{_GAP}{_SCALAR}{_GAP})*)?\]$"


class Lists(NamedTuple):
    """The cells of a column that are lists: their rows, how many items each has, and all those items in order."""

    rows: Indices
    sizes: Counts
    items: pa.LargeStringArray


def read_lists(cells: pa.LargeStringArray, rows: Indices) -> Lists:
    """Return the lists among the cells at these rows. A number stays as it is written, and `null` is a null.

    >>> lists = read_lists(pa.array(['["a", 1.50, null]', "[sic]", "[]"], pa.large_string()), np.arange(3))
    >>> lists.rows.tolist(), lists.sizes.tolist(), lists.items.to_pylist()
    ([0, 2], [3, 0], ['a', '1.50', None])
    """
    texts = pl.Series(trim(visible_cells(cells.take(rows))))
    is_list = texts.str.contains(_LIST).fill_null(False)
    scalars = texts.filter(is_list).str.extract_all(_SCALAR)
    written = pl.Series(scalars.rechunk().to_arrow().flatten())
    items = written.str.strip_prefix('"').str.strip_suffix('"').set(written == "null", None)
    if len(escaped := written.str.contains("\\", literal=True).arg_true()):
        items.scatter(escaped, json.loads(f"[{written.gather(escaped).str.join(',')[0]}]", strict=False))
    return Lists(rows[is_list.to_numpy()], scalars.list.len().to_numpy().astype(np.int64), from_polars(items))


def write_lists(sizes: Counts, items: pa.LargeStringArray) -> pa.LargeStringArray:
    """Return a cell for each of `sizes`, which is a list of the next so many items.

    >>> write_lists(np.array([2, 0]), pa.array(['a "b"', None], pa.large_string())).to_pylist()
    ['["a \\\\"b\\\\"",null]', '[]']
    """
    lists = pl.Series(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), items))
    objects = lists.to_frame("x").to_struct().struct.json_encode()  # Polars encodes nothing but objects
    return from_polars(objects.str.strip_prefix('{"x":').str.strip_suffix("}"))


def first_in_each_row(rows: Indices, digests: Digests) -> Counts:
    """Return the positions of the digests that are neither missing nor a repeat within their row, ordered by row."""
    order = np.lexsort((digests[:, 1], digests[:, 0], rows))
    ordered, is_first = digests.take(order, axis=0), np.ones(len(order), np.bool_)
    is_first[1:] = (np.diff(rows[order]) != 0) | ~is_missing(ordered[1:] ^ ordered[:-1])
    kept = np.sort(order[is_first & ~is_missing(ordered)])
    return np.asarray(kept[np.argsort(rows[kept], kind="stable")])
