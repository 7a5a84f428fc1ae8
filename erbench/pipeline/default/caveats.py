"""What a result should be checked for, where the data alone cannot settle it."""

import numpy as np
import polars as pl

from erbench.pipeline.stages import Clusters

_FEWEST_JOINED = 10


def sole_differences(clusters: Clusters) -> list[str]:
    """A note on a column of common values, if it is all that most joined records differ in.

    The houses of a street look just like one client in many systems, so only the user can tell which they are.
    """
    cells = clusters.corpus.cells
    joined = np.flatnonzero(clusters.components != np.arange(len(cells)))
    if len(joined) < _FEWEST_JOINED or cells.width < 2:
        return []
    firsts = clusters.components[joined]
    differs = pl.DataFrame([(column.gather(joined) != column.gather(firsts)).fill_null(False) for column in cells])
    return [
        f"Most records that were joined differ only in {column.name!r}. If that tells things apart, as a house number "
        "or a size does, they are no duplicates: use `erbench label`, or `erbench resolve` with rules."
        for column in differs.filter(differs.sum_horizontal() == 1)
        if 2 * column.sum() > len(joined) and 2 * cells[column.name].n_unique() < cells[column.name].count()
    ]
