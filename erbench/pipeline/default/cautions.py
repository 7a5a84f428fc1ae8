"""What in the data keeps the model from doing its work, in words for the summary."""

import numpy as np

from erbench.model.assumptions import LARGE
from erbench.model.roles.role import DATED
from erbench.model.roles.role_measures import by_edits
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.prepare.read_fields import read_fields
from erbench.pipeline.stages import Clusters

_PAIRS, _CHARACTERS = 400, 100
"""The random pairs that are looked at, and how much of each cell."""
_ALIKE, _OF_ALL_PAIRS = 0.7, 0.2
"""The similarity that a few typos leave, and the share of all pairs that an entity of nearly half the records has."""


def cautions(result: Clusters) -> list[str]:
    """Notes on a result whose records were compared by their roles: open dates, and a file of near copies."""
    if not isinstance(comparison := result.scored.vectors.comparison, CompareByRole):
        return []
    notes = [
        f"Column {name!r} does not show whether the day or the month comes first, so its dates are compared as they "
        "are written. Write them as 1970-03-02."
        for name, role in comparison.roles.items()
        if role in DATED and name not in read_fields(result.corpus, comparison.roles).dates
    ]
    if len(result.corpus) >= LARGE and _parted_near_copies(result, comparison) > _OF_ALL_PAIRS:
        notes.append(
            "Much of the input is near copies of one record, and they were left in several entities, since values that "
            "so many records share are no evidence. If they are one entity, use --same, or rules with `resolve`."
        )
    return notes


def _parted_near_copies(result: Clusters, comparison: CompareByRole) -> float:
    """The share of all pairs that are spelt alike in each column which both records have, and are in two entities."""
    drawn = np.random.default_rng(0).integers(len(result.corpus), size=2 * _PAIRS)
    (ones, others), least = np.arange(len(drawn), dtype=np.int32).reshape(2, -1), np.full(_PAIRS, np.nan)
    for name in comparison.columns_read():
        cells = result.corpus.column(name).gather(drawn)
        alike = by_edits(cells.fill_null("-"), longest=_CHARACTERS)(ones, others)
        least = np.fmin(least, np.where(cells.is_null().to_numpy().reshape(2, -1).any(axis=0), np.nan, alike))
    return float(np.mean((least >= _ALIKE) & (result.components[drawn[ones]] != result.components[drawn[others]])))
