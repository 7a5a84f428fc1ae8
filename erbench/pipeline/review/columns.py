"""What each column was taken for, and how well it agrees inside the entities."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from erbench.core.digests import Digests
from erbench.core.kernels import Bytes, Indices, kernel
from erbench.core.threads import on_all_cores
from erbench.pipeline.corpus import Corpus, word_digests


class ColumnSummary(NamedTuple):
    """One column of a deduplication."""

    name: str
    role: str
    entities: int
    """Those in which two or more records have a value here."""
    disagreeing: int
    """How many of those have values that differ in more than letter case, accents and punctuation."""


def summarise_columns(
    corpus: Corpus, prepared: Corpus, roles: Mapping[str, str], clusters: Indices
) -> list[ColumnSummary]:
    """A summary of each column that has a role. Dates are taken from the `prepared` corpus, which spells them alike."""

    def summarise(name: str) -> ColumnSummary:
        column = (prepared if roles[name].endswith("date") else corpus).coded(name)
        firsts, states = np.full(len(clusters), -1, np.int32), np.zeros(len(clusters), np.uint8)
        _compare_with_firsts(clusters, column.codes, word_digests(column), firsts, states)
        return ColumnSummary(name, roles[name], int(np.count_nonzero(states)), int(np.count_nonzero(states > 1)))

    return list(on_all_cores(summarise, roles))


@kernel
def _compare_with_firsts(clusters: Indices, codes: Indices, words: Digests, firsts: Indices, states: Bytes) -> None:
    """An entity's state becomes 1 at a second value, and 3 once a value's words differ from those of its first."""
    for record, code in enumerate(codes):
        entity = clusters[record]
        first = firsts[entity]
        if code >= 0 and first >= 0:
            differs = code != first and words[code, 0] != words[first, 0]
            states[entity] |= 3 if differs else 1
        elif code >= 0:
            firsts[entity] = code
