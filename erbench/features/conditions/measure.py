"""What the string measures share: they see a value's normal form, as a list of characters."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erbench.core.digests import Digests
from erbench.errors import InputError
from erbench.features.batch import Batch
from erbench.features.condition import Condition
from erbench.features.feature import Values
from erbench.features.fields import Pool, distinct_in_each_row
from erbench.values.normal_forms import Form, digest_column, normal_characters

LONGEST_MEASURED = 10_000
"""The most characters of a text that a measure takes. The time for a pair can grow with the square of this."""


@dataclass(frozen=True)
class Measure(Condition):
    """A condition that compares the normal forms of two texts by a string similarity, with a threshold."""

    def values(self, batch: Batch) -> Values:
        rows, digests, characters = pooled_characters(self.pool, batch, whole_digests(self.pool, batch))
        return Values(rows, digests, self.prepared(characters))

    def prepared(self, characters: pa.LargeListArray) -> pa.Array:
        """Turn lists of characters into the values that `holds` and `keys` take. By default they stay as they are."""
        return characters

    @abstractmethod
    def could_match_by_spaces(self, characters: NDArray[Any], spaces: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether a text of so many characters and spaces might match one that shares nothing else with it.

        If two texts match so, it is true of at least one of them.
        """


def whole_digests(pool: Pool, batch: Batch) -> list[Digests]:
    """Return, for each field of a pool, the digests of its values as one plain text, with their parts joined."""
    return [
        digest_column(field.texts(batch), Form.PLAIN) if len(field.parts) > 1 else field.digests(batch, Form.PLAIN)
        for field in pool
    ]


def pooled_characters(pool: Pool, batch: Batch, choices: list[Digests]) -> Values:
    """Return each record's distinct values in a pool, each as the list of the characters of its normal form.

    `choices` has the digests of each field. A text of over `LONGEST_MEASURED` characters raises `InputError`.
    """
    rows, chosen, digests = distinct_in_each_row(choices)
    texts = pa.concat_arrays([field.texts(batch) for field in pool]).take(chosen * np.int64(len(batch)) + rows)
    if (longest := pc.max(pc.utf8_length(texts)).as_py() or 0) > LONGEST_MEASURED:
        raise InputError(
            f"{' or '.join(repr(field.label) for field in pool)} holds a text of {longest:,} characters, and the limit "
            f"for a measure is {LONGEST_MEASURED:,}. Compare its start, which `derive` can extract."
        )
    return Values(rows, digests, normal_characters(texts.fill_null("")))
