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
from erbench.features.condition import TextCondition
from erbench.features.feature import Values
from erbench.features.fields import Field, Pool, Pooled, pool_texts
from erbench.values.normal_forms import Form, digest_column, normal_characters

LONGEST_MEASURED = 10_000
"""The most characters of a text that a measure takes. The time for a pair can grow with the square of this."""


@dataclass(frozen=True)
class Measure(TextCondition):
    """A condition that compares the normal forms of two texts by a string similarity, with a threshold."""

    def digests(self, batch: Batch, field: Field) -> Digests:
        return whole_digests(batch, field)

    def values(self, batch: Batch) -> Values:
        rows, digests, characters = pooled_characters(self.pool, batch, self.distinct(batch))
        return Values(rows, digests, self.prepared(characters))

    def prepared(self, characters: pa.LargeListArray) -> pa.Array:
        """Turn lists of characters into the values that `holds` and `keys` take. By default they stay as they are."""
        return characters

    @abstractmethod
    def could_match_by_spaces(self, characters: NDArray[Any], spaces: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether a text of so many characters and spaces might match one that shares nothing else with it.

        If two texts match so, it is true of at least one of them.
        """


def whole_digests(batch: Batch, field: Field) -> Digests:
    """Return the digests of a field's values as one plain text, with their parts joined, in a batch without lists."""
    return digest_column(field.texts(batch), Form.PLAIN) if len(field.parts) > 1 else field.digests(batch, Form.PLAIN)


def pooled_characters(pool: Pool, batch: Batch, distinct: Pooled) -> Values:
    """Return each record's `distinct` values in a pool, each as the list of the characters of its normal form.

    A text of over `LONGEST_MEASURED` characters raises `InputError`.
    """
    rows, digests, places = distinct
    texts = pool_texts(pool, batch).take(places)
    if (longest := pc.max(pc.utf8_length(texts)).as_py() or 0) > LONGEST_MEASURED:
        raise InputError(
            f"{' or '.join(repr(field.label) for field in pool)} holds a text of {longest:,} characters, and the limit "
            f"for a measure is {LONGEST_MEASURED:,}. Compare its start, which `derive` can extract."
        )
    return Values(rows, digests, normal_characters(texts.fill_null("")))
