"""`bayes` (Molnár §6): agreement counts for as much as the value is rare.

The prior is 1/n for n entities. The paper prints 1/n², under which no pair could match.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, are_equal, constant, digest_pairs, from_arrow, is_missing, to_arrow
from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.entities.candidates import Side
from erbench.errors import InputError
from erbench.features.batch import Batch
from erbench.features.condition import TOLERANCE, Condition, cross_product
from erbench.features.conditions.measure import Measure, pooled_characters, whole_digests
from erbench.features.equality import Equality
from erbench.features.feature import Keys, OptionalParts, Plan, Values
from erbench.features.fields import Field, Pool, lacking, pooled
from erbench.features.totals import Totals

_FREQUENCY = "holders"
"""The field of a tuple that has its value's frequency. Stores keep tuples, so the name is a part of their format."""


@dataclass(frozen=True, kw_only=True)
class _Model(OptionalParts):
    """What both `bayes` conditions share: the prior, the threshold `least`, and the frequency of each value."""

    entities: float
    is_share: bool
    least: float
    setting: str
    """Where it stands in the rule file. That also sets its items apart from other conditions'."""
    totals: Totals | None = None

    @property
    def needs_totals(self) -> bool:
        return True

    def worth_keeping(self, totals: Totals) -> Flags:
        """Keep only counts above 1, since a value that is looked up is in at least one record."""
        return totals.counts > 1

    def given(self, totals: Totals) -> Self:
        if totals.records > 1:
            self.check_reachable(totals.records)
        return replace(self, totals=Totals(totals.records, *totals.only(totals.counts > 1)))

    def check_reachable(self, records: int) -> None:
        """Raise `InputError` if, among so many records, not even the rarest value could make a match."""
        if (best := self._best_ratio(records) * self.prior(records)) < self.least - TOLERANCE:
            raise InputError(
                f"{self.setting}: no pair could match, since even the rarest value gives a probability of {best:.3g}. "
                "Lower `min` or `entities`."
            )

    def prior(self, records: int) -> float:
        """Return the probability that two random records are of one entity, which is 1 over the number of entities."""
        return 1 / (self.entities * max(records, 1) if self.is_share else self.entities)

    def _best_ratio(self, records: int) -> float:
        return records / 2

    def _items(self, digests: Digests, attribute: int = 0) -> Digests:
        return digest_pairs(constant(f"{self.setting} {attribute}", len(digests)), digests)

    def _frequencies(self, digests: Digests, attribute: int = 0) -> Counts:
        assert self.totals
        return np.maximum(self.totals.of(self._items(digests, attribute)), 1)

    @property
    def _records(self) -> int:
        assert self.totals
        return self.totals.records


@dataclass(frozen=True, kw_only=True)
class Bayes(_Model, Equality):
    """`bayes` on one attribute under equality. A value that too many records hold is dropped; the rest are decisive."""

    @property
    def demand(self) -> str:
        return f"{self.subject} equal, and rare enough for a probability of {self.least:g}"

    def count(self, batch: Batch) -> Digests:
        return self._items(pooled(self.pool, batch, super().digests).digests)

    def worth_keeping(self, totals: Totals) -> Flags:
        return super().worth_keeping(totals) & self._is_too_common(totals.counts, totals.records)

    def digests(self, batch: Batch, field: Field) -> Digests:
        digests = super().digests(batch, field)
        return digests * ~self._is_too_common(self._frequencies(digests), self._records)[:, None]

    def probability(self, values: pa.Array, ones: Indices, others: Indices) -> Scores:
        frequencies = self._frequencies(from_arrow(values)[ones])
        return np.asarray(np.minimum(self._records * self.prior(self._records) / frequencies, 1))

    def _is_too_common(self, frequencies: Counts, records: int) -> Flags:
        return records * self.prior(records) / frequencies < self.least - TOLERANCE


class Attribute(NamedTuple):
    """One attribute of `GeneralBayes`, with its m-probabilities: how two records of one entity compare in it.

    `equal` is the probability that their values are equal. `levels` has measures, each with the probability that it is
    the first to hold for unequal values.
    """

    pool: Pool
    equal: float
    levels: tuple[tuple[Measure, float], ...]

    @property
    def different(self) -> float:
        """The probability that two records of one entity are neither equal here nor similar at any level."""
        return max(1 - self.equal - sum(probability for _, probability in self.levels), 0)


@dataclass(frozen=True, kw_only=True)
class GeneralBayes(_Model, Condition):
    """`bayes` on several attributes, taken as independent: the prior times one likelihood ratio for each.

    On agreement, a ratio is the attribute's probability of such agreement over the share of the records that hold the
    value (the commoner value, if they are only similar), and never below 1. If the values differ, it is the probability
    of a difference. It is 1 if either record lacks the attribute.
    """

    attributes: tuple[Attribute, ...]
    pair_cost = 8

    @property
    def subject(self) -> str:
        return ", ".join(Equality(attribute.pool).subject for attribute in self.attributes)

    @property
    def demand(self) -> str:
        return f"{self.subject} agreeing enough for a probability of {self.least:g}"

    def count(self, batch: Batch) -> Digests:
        held = (pooled(attribute.pool, batch, whole_digests).digests for attribute in self.attributes)
        return np.concatenate([self._items(digests, number) for number, digests in enumerate(held)])

    def values(self, batch: Batch) -> Values:
        """No pair scores more than either tuple does with itself, so those that fail that are dropped."""
        values = cross_product([self._values_of(n, batch) for n in range(len(self.attributes))], batch, self.columns)
        itself = np.arange(len(values.rows), dtype=np.int32)
        return values.only(self.holds(values.tuples, itself, itself))

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        return self.probability(values, ones, others) >= self.least - TOLERANCE

    def probability(self, values: pa.Array, ones: Indices, others: Indices) -> Scores:
        """Return the prior times the attributes' ratios for each pair, capped at 1. It is 0 unless some agrees."""
        ratios, agreements = zip(
            *(self._ratios(n, values.field(n), ones, others) for n in range(len(self.attributes))), strict=True
        )
        return np.asarray(
            np.minimum(self.prior(self._records) * np.prod(ratios, axis=0), 1) * np.any(agreements, axis=0)
        )

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        def plan(number: int, level: int, measure: Measure) -> Plan:
            return measure.plans(None if sample is None else sample.field(number).field(f"level {level}"))[0]

        levels = [
            [plan(n, at, measure) for at, (measure, _) in enumerate(a.levels)] for n, a in enumerate(self.attributes)
        ]
        return [{"levels": levels}]

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """A tuple's commonest attributes cannot make a match by themselves, so it looks for partners by the others.

        Those lead. A level's keys are given twice, so that a leading attribute meets its partner from either side.
        """
        itself = np.arange(len(values), dtype=np.int32)
        ratios = np.stack([self._ratios(n, values.field(n), itself, itself)[0] for n in range(len(self.attributes))])
        order, leads = np.argsort(ratios, axis=0), np.empty(ratios.shape, np.bool_)
        reach = self.prior(self._records) * np.cumprod(np.take_along_axis(ratios, order, axis=0), axis=0)
        np.put_along_axis(leads, order, reach >= self.least - 2 * TOLERANCE, axis=0)

        parts = []
        for number, attribute in enumerate(self.attributes):
            of_field = values.field(number)
            held = np.flatnonzero(of_field.field(_FREQUENCY).to_numpy()).astype(np.int32)
            ways = [(Keys.one_each(from_arrow(of_field.field("digest"))[held]), Side.INDEX)]
            for level, (measure, _) in enumerate(attribute.levels):
                keys = measure.keys(of_field.field(f"level {level}").take(held), plan["levels"][number][level])
                ways += [(keys, Side.INDEX), (keys, Side.PROBE)]
            for way, (keys, side_of_all) in enumerate(ways):
                owners, salt = held[keys.owners], constant(f"{number} {way}", len(keys.owners))
                sides = keys.sides & np.where(leads[number, owners], Side.BOTH, side_of_all).astype(np.uint8)
                parts.append(Keys(owners, digest_pairs(salt, keys.digests), sides))
        return Keys.joining(parts)

    def _best_ratio(self, records: int) -> float:
        return prod(
            max(1, attribute.equal * records / 2, *(probability * records for _, probability in attribute.levels))
            for attribute in self.attributes
        )

    def _values_of(self, number: int, batch: Batch) -> Values:
        """Return one attribute's values. A record that lacks it gets one value, with a frequency of 0."""
        attribute = self.attributes[number]
        rows, digests, characters = pooled_characters(
            attribute.pool, batch, pooled(attribute.pool, batch, whole_digests, or_lacking=True)
        )
        frequencies = self._frequencies(digests, number) * ~is_missing(digests ^ lacking(1))
        fields = {"digest": to_arrow(digests), _FREQUENCY: pa.array(frequencies)}
        fields |= {f"level {at}": measure.prepared(characters) for at, (measure, _) in enumerate(attribute.levels)}
        return Values(rows, digests, pa.StructArray.from_arrays(list(fields.values()), list(fields)))

    def _ratios(self, number: int, values: pa.StructArray, ones: Indices, others: Indices) -> tuple[Scores, Flags]:
        attribute, frequencies = self.attributes[number], values.field(_FREQUENCY).to_numpy()
        is_observed = (frequencies[ones] > 0) & (frequencies[others] > 0)
        probabilities = attribute.equal * (is_observed & are_equal(from_arrow(values.field("digest")), ones, others))
        for level, (measure, probability) in enumerate(attribute.levels):
            left = np.flatnonzero(is_observed & (probabilities == 0))
            probabilities[left] = probability * measure.holds(values.field(f"level {level}"), ones[left], others[left])
        agreeing = np.maximum(
            probabilities * self._records / np.maximum(np.maximum(frequencies[ones], frequencies[others]), 1), 1
        )
        return np.where(is_observed & (probabilities == 0), attribute.different, agreeing), probabilities > 0
