"""Comparing records field by field, each in the way that its role calls for, beside what chance would give."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from erbench.core.base_model import Name
from erbench.core.kernels import Similarities
from erbench.core.threads import on_all_cores
from erbench.model import assumptions
from erbench.model.pairs import Pairs
from erbench.model.roles.field_comparison import FieldComparison
from erbench.model.roles.field_kinds import KINDS, RoleField, fields_of
from erbench.model.roles.field_table import FieldTable
from erbench.model.roles.role import Role
from erbench.model.roles.role_measures import BY_TOKENS, Operands
from erbench.model.tfidf import token_sets
from erbench.pipeline.compare.vectors import Comparing
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import map_chunks
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.prepare.read_fields import read_fields
from erbench.pipeline.prepare.role_detection import find_roles
from erbench.pipeline.stages import Candidates

_RANDOM_PAIRS = 50_000
"""The random pairs that show how often unrelated records reach each level of agreement by chance."""


class CompareByRole(Comparing):
    """Compares each column as its role calls for. `roles` maps columns to their roles.

    Each field gives two features: how alike the two values are, and how likely two unrelated records are to be that
    alike. That chance is 1 where only one of them has a value, and missing where neither has.
    """

    kind = "compare_by_role"

    roles: dict[Name, Role] = Field(default_factory=dict)
    """With none, they are found as `dedupe` first proposes them."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) and isinstance(value.get("roles"), dict) else {"roles": value}

    def settled(self, stage: Candidates, context: RunContext) -> Self:
        return self if self.roles else self.model_copy(update={"roles": find_roles(stage.corpus, {})})

    @property
    def fields(self) -> list[RoleField]:
        """The fields that the roles give, in the order of their features."""
        return fields_of(self.roles)

    @property
    def features(self) -> list[tuple[str, str]]:
        """The field's name and "similarity" or "chance", for each dimension of a vector."""
        return features_of(self.fields)

    def columns_read(self) -> Sequence[str]:
        return [name for name, role in self.roles.items() if role != "bookkeeping"]

    def serialise(self) -> dict[str, Any]:
        return {self.kind: dict(self.roles)}

    def values(self, corpus: Corpus, pairs: Pairs) -> Similarities:
        values = np.empty((len(self.features), len(pairs.ones)), np.float32)
        for number, (field, compared) in enumerate(zip(self.fields, self.prepared(corpus), strict=True)):
            for span, chunk in map_chunks(f"Comparing {field.name}", compared.features, pairs, 1 << 16):
                values[2 * number : 2 * number + 2, span] = chunk
        return values

    def field_table(self, corpus: Corpus) -> FieldTable:
        """The records' fields in the form in which they are compared, without placeholders."""
        return read_fields(corpus, self.roles).table

    def prepared(self, corpus: Corpus) -> list[FieldComparison]:
        """The comparison of each field, with the frequencies and the chances that this corpus has. It is kept."""
        if (read := read_fields(corpus, self.roles)).comparisons:
            return read.comparisons
        ends = np.random.default_rng(0).integers(max(len(corpus), 1), size=(2, _RANDOM_PAIRS), dtype=np.int32)
        at_random = Pairs.distinct((ends[0], ends[1]))
        at_random = at_random.take(corpus.originals[at_random.ones] != corpus.originals[at_random.others])

        def prepare(field: RoleField) -> FieldComparison:
            coded, frequencies = read.table.fields[field], read.frequencies[field]
            kind = KINDS[field.kind]
            tokens = token_sets(coded.values.to_frame(), frequencies) if kind.measure in BY_TOKENS else None
            measure = kind.measure(Operands(coded.values, tokens, read.table.tokens, read.reading.lists))
            compared = FieldComparison(coded, frequencies, read.records, assumptions.CHANCE[kind.spread], measure)
            return compared.with_chances(at_random)

        read.comparisons[:] = list(on_all_cores(prepare, self.fields))
        return read.comparisons


def features_of(fields: Sequence[RoleField]) -> list[tuple[str, str]]:
    """The field's name and "similarity" or "chance", for each dimension of a vector."""
    return [(field.name, feature) for field in fields for feature in ("similarity", "chance")]
