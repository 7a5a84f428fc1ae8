"""An example of an approximate algorithm: the multi-pass sorted neighbourhood of Hernández and Stolfo."""

import numpy as np
import polars as pl

from erbench.algorithms import Closure
from erbench.experiments.studies.approximate.candidate_pairs import closure_of, lower_case_texts
from erbench.rules import Rules
from erbench.source import Source


def sorted_neighbourhood(rules: Rules, source: Source, window: int = 5, keys: list[str] | None = None) -> Closure:
    """Sort the records by each of the columns `keys` in turn, and compare those within a `window` of so many records.

    By default, each column that the rules use is a key. A record with no value takes no part in that key's pass. The
    cost is a sort and `window - 1` pairs for each record and key, whatever the data. A match is lost where every key
    sorts its records far apart, as an error in the first letter or a very common value does.
    """
    if window < 2:
        raise ValueError("A window must hold at least 2 records.")
    texts = lower_case_texts(source, keys or list(rules.used))
    ones, others = [], []
    for key in texts.columns:
        ranked = texts.select(record=pl.int_range(pl.len()), key=key).drop_nulls().sort("key", maintain_order=True)
        order = ranked["record"].to_numpy()
        for step in range(1, window):
            ones.append(order[:-step])
            others.append(order[step:])
    return closure_of(source, np.concatenate(ones), np.concatenate(others))
