"""What a model file holds for `{model: FILE}`: all that the verdict on two records depends on. See docs/model.md."""

from typing import Annotated, Self

from pydantic import Field, FiniteFloat, model_validator

from erbench.core.base_model import Fraction, Model, Name, Texts
from erbench.model.blocking_keys import BlockingKey, refuse_unknown_parts
from erbench.model.mixture import Mixture, Shares
from erbench.model.preparation import Preparation
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD, RoleField, fields_of
from erbench.model.roles.field_values import Reading
from erbench.model.roles.role_measures import BY_TOKENS
from erbench.model.tfidf import TOKENS

Count = Annotated[int, Field(ge=1, lt=2**53)]
Rate = Annotated[FiniteFloat, Field(gt=0)]
RatesByPartners = tuple[tuple[Rate, Rate], tuple[Rate, Rate]]


class TokenStatistics(Model):
    """For each token that over two of `records` records had, by its hash, how many did."""

    records: Annotated[int, Field(ge=0, lt=2**53)]
    counts: dict[Annotated[int, Field(ge=0, lt=TOKENS)], Count]
    least_norm: Annotated[FiniteFloat, Field(ge=0)] = 0


class FieldStatistics(Model):
    """What the training data showed of one field."""

    least_chance: Annotated[float, Field(gt=0, le=1)]
    """That two entities have the same value, however rare it is."""
    chances: Shares
    """How often random pairs had each level of agreement."""
    counts: dict[str, Count]
    """For each value that over two records had, how many did. Fewer make no difference."""
    placeholders: tuple[str, ...] = ()
    tokens: TokenStatistics | None = None


class FrozenModel(Model):
    """A trained model with the frequencies of its training data, its blocking keys and its threshold."""

    preparation: list[Preparation]
    reading: Reading
    dates: tuple[Name, ...] = ()
    """The columns that are read as dates. Any other is compared as it is written."""
    missing: Texts | None = None
    also_missing: Texts = ()
    counted: Count
    """The records behind the `statistics`."""
    statistics: list[FieldStatistics]
    mixture: Mixture
    population: Count
    """Among how many records a partner was sought."""
    unrelated: Annotated[list[FiniteFloat], Field(min_length=1)]
    """The logarithm of the unrelated records for each duplicate. Free text has several, for cosines from 0 to 1."""
    sources: tuple[str, ...] = ()
    """The inputs of the training run. Format 2 did not name them."""
    partner_rates: Annotated[list[RatesByPartners], Field(min_length=1)]
    """For each two sources, by whether the one record and the other have another partner."""
    keys: Annotated[list[BlockingKey], Field(max_length=200)]
    threshold: Fraction

    @property
    def fields(self) -> list[RoleField]:
        """The fields that the roles give, in the order of the `statistics` and the mixture."""
        return fields_of(self.reading.roles)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the model reads."""
        return tuple(name for name, role in self.reading.roles.items() if role != "bookkeeping")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        kinds = {field.name: field.kind for field in self.fields}
        if [*kinds.values()] != [field.kind for field in self.mixture.fields] or len(kinds) != len(self.statistics):
            raise ValueError("its roles are not those that it was trained with. Train it again with --role.")
        for kind, statistics in zip(kinds.values(), self.statistics, strict=True):
            if (statistics.tokens is None) == (KINDS[kind].measure in BY_TOKENS or kind == WHOLE_RECORD) or not all(
                statistics.chances
            ):
                raise ValueError(f"the statistics of its {kind} are not whole.")
        if self.sources and len(self.sources) ** 2 != len(self.partner_rates):
            raise ValueError("its sources are not those that it was trained with.")
        refuse_unknown_parts(self.keys, self.fields)
        if not {*self.dates} <= {*self.columns}:
            raise ValueError("it has dates in a column that it does not read.")
        return self
