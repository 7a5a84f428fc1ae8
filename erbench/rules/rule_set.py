"""From a checked rule file to the features that algorithms run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path

from erbench.errors import InputError
from erbench.features import Feature, Form, Markers
from erbench.features.equality import Equality, EqualityFeature, Field, Part, PinnedFeature
from erbench.rules.schema import ConditionRule, FeatureRule, RuleFile

MOST_TUPLES = 256
"""For one record and feature. Pools multiply, and the memory with them."""


@dataclass(frozen=True)
class Rules:
    """Two records match when any feature holds."""

    features: tuple[Feature, ...]
    id: str = "id"
    markers: Markers = field(default_factory=Markers)
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a source, its own names of the rules' columns."""
    path: Path | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that features read."""
        return tuple(dict.fromkeys(column for feature in self.features for column in feature.columns))

    def names_in(self, source: str) -> dict[str, str]:
        """What a source calls the id, and each column that features read."""
        own = self.sources.get(source, {})
        return {column: own.get(column, column) for column in (self.id, *self.columns)}


def build_rules(file: RuleFile, path: Path | None) -> Rules:
    usual = Markers() if file.missing is None else Markers(frozenset(), frozenset())
    own = {marker.strip() for marker in (*(file.missing or ()), *file.also_missing)}
    features = tuple(_feature(name, rule, file) for name, rule in file.features.items())
    return Rules(features, file.id, Markers(usual.any_case, usual.as_written | own), file.sources, path)


def _feature(name: str, rule: FeatureRule, file: RuleFile) -> Feature:
    tuples = prod(sum(_field_count(column, file) for column in condition.columns) for condition in rule.when)
    if tuples > MOST_TUPLES:
        raise InputError(
            f"features.{name}: its pools give each record {tuples:,} tuples, and the limit is {MOST_TUPLES}. "
            "Use fewer or smaller pools."
        )
    key = [_condition(condition, file) for condition in rule.when if condition in (rule.key or rule.when)]
    others = [_condition(condition, file) for condition in rule.when if condition not in (rule.key or rule.when)]
    return PinnedFeature(name, key, others) if others else EqualityFeature(name, key)


def _condition(rule: ConditionRule, file: RuleFile) -> Equality:
    pool = tuple(field for column in rule.columns for field in _fields(column, file))
    return Equality(pool, same_source=True) if rule.kind == "same_source" else Equality(pool, Form(rule.kind))


def _field_count(name: str, file: RuleFile) -> int:
    return prod(len(part.columns) for part in file.combine.get(name, ()))


def _fields(name: str, file: RuleFile) -> list[Field]:
    """A column is one field. A combination is one field for each choice from the pools among its parts."""
    if name not in file.combine:
        return [Field((Part(name),))]
    pools = [[Part(column, part.optional) for column in part.columns] for part in file.combine[name]]
    for column, _ in (part for pool in pools for part in pool):
        if column != name and column in file.combine:
            raise InputError(f"combine.{name}: {column!r} is itself combined. List its columns here instead.")
    return [Field(parts) for parts in product(*pools)]
