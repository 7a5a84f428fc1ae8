"""The equality conditions (plain, `exact`, `digits` and `same_source`), and features made of nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests, are_equal, constant, digest_pairs, from_arrow, to_arrow
from erbench.core.kernels import Flags, Indices
from erbench.features.batch import Batch
from erbench.features.condition import TextCondition, cross_product, describe_tuple
from erbench.features.feature import Feature, Keys, Plan, Values
from erbench.features.fields import Field, FieldPart, distinct_in_each_row
from erbench.values.normal_forms import Form, digest_column


@dataclass(frozen=True)
class Equality(TextCondition):
    """The condition that two values have the same normal `form`, and with `same_source` come from one source.

    A value is a digest, and its own key. A subclass overrides `digests` to say which cells count as equal.
    """

    form: Form = Form.PLAIN
    same_source: bool = False

    @property
    def demand(self) -> str:
        manner = {Form.PLAIN: "", Form.EXACT: ", letter case included", Form.DIGITS: " in its digits"}[self.form]
        return f"{self.subject} equal{manner}{' within one source' * self.same_source}"

    @property
    def joins_parts(self) -> bool:
        """Whether combined fields are compared as one text: digits have no borders, nor has a plain column."""
        widths = {len(field.parts) for field in self.pool}
        return widths != {1} and (len(widths) > 1 or self.form is Form.DIGITS)

    def digests(self, batch: Batch, field: Field) -> Digests:
        digests = digest_column(field.texts(batch), self.form) if self.joins_parts else field.digests(batch, self.form)
        return digest_pairs(digests, constant(batch.source, len(batch))) if self.same_source else digests

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        return are_equal(from_arrow(values), ones, others)

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        return Keys.one_each(from_arrow(values))


class EqualityFeature(Feature):
    """A decisive feature of equalities only, all of which must hold.

    The digest of the whole tuple is all that it keeps, and its one key.
    """

    decisive = True

    def __init__(self, name: str, conditions: Sequence[Equality]) -> None:
        self.name = name
        self.conditions = tuple(conditions)
        self.columns = tuple(dict.fromkeys(column for condition in conditions for column in condition.columns))

    def values(self, batch: Batch) -> Values:
        if batch.has_lists(self.columns):
            rows, digests, _ = cross_product([c.values(batch) for c in self.conditions], batch, self.columns)
            return Values(rows, digests, to_arrow(digests))
        # The same digests, for each way to choose one field from every pool, without a copy of any row.
        pools = [[condition.digests(batch, field) for field in condition.pool] for condition in self.conditions]
        return digests_as_values(reduce(lambda ones, others: [digest_pairs(*p) for p in product(ones, others)], pools))

    def keys(self, tuples: pa.Array) -> Keys:
        return Keys.one_each(from_arrow(tuples))

    def match(self, left: pa.Array, right: pa.Array) -> Flags:
        equal: Flags = pc.equal(left, right).to_numpy(zero_copy_only=False)
        return equal

    def describe(self, record: Batch, digest: Digests) -> str:
        return describe_tuple(self.conditions, record, digest)


def sole_column(feature: Feature) -> str | None:
    """The column whose plain value is all that the feature compares, if there is one."""
    if type(feature) is not EqualityFeature or len(feature.columns) != 1:
        return None
    return feature.columns[0] if feature.conditions == (Equality((Field((FieldPart(feature.columns[0]),)),)),) else None


def digests_as_values(choices: list[Digests]) -> Values:
    """Make `Values` whose tuples are their own digests, from arrays that each have a digest for every record.

    Missing digests, and repeats within a record, are left out.
    """
    rows, _, digests = distinct_in_each_row(choices)
    return Values(rows, digests, to_arrow(digests))
