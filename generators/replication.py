"""Replication as in Molnár §7: permuted copies, with a version tag on every value that is not missing.

Within a copy, two values are equal exactly when the originals were. Across copies, none are. So k copies hold
exactly k times the entities.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.digests import is_missing
from erbench.errors import InputError
from erbench.features import Batch, Markers
from erbench.features.equality import is_equality
from erbench.generators.chance import Numbers, permuted
from erbench.rules import Rules
from erbench.tables.cells import as_text, trim

_KEPT_IN_MEMORY = 500_000
_NO_TAG, _LETTER_TAG, _DIGIT_TAG = range(3)


class Records(Protocol):
    """A table, any rows of which can be made on demand."""

    size: int

    def rows(self, numbers: Numbers) -> pa.Table: ...


def check_replicable(rules: Rules) -> None:
    """Refuse a feature whose matches a tag at the end of each cell would not keep as they are."""
    for feature in rules.features:
        if not is_equality(feature):
            cause = "a version tag only keeps equality conditions apart"
        elif any(condition.joins_parts for condition in feature.conditions):
            cause = "it compares a combined value as one text, and tags would stand in the middle of that"
        elif rules.id in feature.columns:
            cause = "it reads the id column, which is tagged even where it looks missing"
        else:
            continue
        raise InputError(f"features.{feature.name} cannot be replicated: {cause}. Drop it, or use one replica.")
    if any("~" in marker for marker in rules.markers.as_written):
        raise InputError("A missing-value marker with `~` could equal a tagged value. Drop it, or use one replica.")


class Replicas:
    """`copies` tagged copies of some records, shuffled together.

    A tag is `~` and the copy's number at a fixed width. On a value with no digit it is spelt in letters, so that
    the value still has nothing for a `digits` condition.
    """

    def __init__(self, original: Records, copies: int, seed: int, markers: Markers, id_column: str = "id") -> None:
        self.size = original.size * copies
        self._original, self._copies, self._seed = original, copies, seed
        self._markers, self._id_column = markers, id_column
        numbers = [f"~{copy:0{len(str(copies - 1))}}" for copy in range(copies)]
        letters = [tag.translate(str.maketrans("0123456789", "abcdefghij")) for tag in numbers]
        self._tags = pa.array([*[""] * copies, *letters, *numbers], pa.large_string())
        self._fetch: Callable[[Numbers], pa.Table] = self._prepared
        if original.size <= _KEPT_IN_MEMORY:
            self._fetch = self._prepared(np.arange(original.size)).take

    def rows(self, numbers: Numbers) -> pa.Table:
        row, copy = np.divmod(permuted(numbers, self.size, self._seed, "replicas"), self._copies)
        prepared, nothing, columns = self._fetch(row), pa.scalar("", pa.large_string()), {}
        for name in prepared.column_names:
            texts, kinds = prepared[name].flatten()
            tags = self._tags.take(kinds.to_numpy().astype(np.int64) * self._copies + copy)
            columns[name] = pc.binary_join_element_wise(texts, tags, nothing)
        return pa.table(columns)

    def _prepared(self, numbers: Numbers) -> pa.Table:
        """For each cell, the text to tag and the kind of tag."""
        table = self._original.rows(numbers)
        cells = pa.record_batch({name: as_text(table[name].combine_chunks()) for name in table.column_names})
        columns = {}
        for name, texts in zip(table.column_names, cells.columns, strict=True):
            kinds = np.full(len(texts), _DIGIT_TAG, np.int8)
            if name != self._id_column:
                has_digit = pc.match_substring_regex(texts, "[0-9]").fill_null(False).to_numpy(zero_copy_only=False)
                kinds[~has_digit] = _LETTER_TAG
                kinds[is_missing(Batch(cells, "", self._markers).digests(name))] = _NO_TAG
                texts = trim(texts)  # or a space at the end would move inside the value
            columns[name] = pa.StructArray.from_arrays([texts, pa.array(kinds)], ["text", "kind"])
        return pa.table(columns)
