"""Entities in the order of their names: shorter first, then by bytes."""

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.core.kernels import Indices
from erbench.entities.naming import take_texts


def numbered_by_name(entities: Indices, names: pa.LargeStringArray) -> tuple[Indices, pa.LargeStringArray]:
    """Number entities, given as positions in `names`, from 0 in their order. Returns the numbers and their names."""
    numbers = np.zeros(len(names), np.int32)
    numbers[entities] = 1
    used = np.flatnonzero(numbers).astype(np.int32)
    table = pl.DataFrame({"name": take_texts(names, used)})
    used = used[table.select(pl.arg_sort_by(pl.col("name").str.len_chars(), "name")).to_series().to_numpy()]
    numbers[used] = np.arange(len(used))
    return numbers[entities], take_texts(names, used)
