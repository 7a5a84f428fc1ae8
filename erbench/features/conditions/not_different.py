"""`not_different`: either record lacks the value, or they are equal."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, are_equal, constant, from_arrow
from erbench.core.kernels import Flags, Indices
from erbench.entities.candidates import Side
from erbench.features.batch import Batch
from erbench.features.condition import TextCondition
from erbench.features.equality import Equality
from erbench.features.feature import Keys, Plan
from erbench.features.fields import Field, lacking


@dataclass(frozen=True)
class NotDifferent(TextCondition):
    """The condition that two records do not conflict: they share a value, or at least one has none.

    It only narrows a feature, and cannot be the whole of one.
    """

    pair_cost = 0
    takes_lacking = True

    @property
    def demand(self) -> str:
        return f"{self.subject} not different"

    def digests(self, batch: Batch, field: Field) -> Digests:
        return Equality(self.pool).digests(batch, field)

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        digests, nothing = from_arrow(values), lacking(1)
        either_lacks = (digests[ones] == nothing).all(axis=1) | (digests[others] == nothing).all(axis=1)
        return np.asarray(either_lacks | are_equal(digests, ones, others))

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """Each value is its own key. All are indexed under one more, which only those that lack it probe."""
        equal = Keys.one_each(from_arrow(values))
        lacks = (equal.digests == lacking(1)).all(axis=1)
        anyone = Keys(
            equal.owners, constant("any", len(values)), np.where(lacks, Side.BOTH, Side.INDEX).astype(np.uint8)
        )
        return Keys.joining([equal._replace(sides=equal.sides * ~lacks), anyone])
