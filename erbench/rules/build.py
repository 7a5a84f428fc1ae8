"""From a checked rule file to the rules that algorithms run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erbench.core.base_model import naming_the_setting
from erbench.errors import InputError
from erbench.features import Feature, derived_columns
from erbench.features.condition import Condition
from erbench.features.conditions.edit_indexes import INDEXES
from erbench.features.conditions.jaccard import Jaccard
from erbench.features.conditions.jaro_winkler import JaroWinkler
from erbench.features.conditions.levenshtein import Levenshtein
from erbench.features.conditions.measure import Measure
from erbench.features.conditions.not_different import NotDifferent
from erbench.features.conditions.python import Python
from erbench.features.conditions.soundex import Soundex
from erbench.features.conjunction import Conjunction
from erbench.features.equality import Equality, EqualityFeature
from erbench.features.fields import Field, FieldPart, Pool
from erbench.features.user_code import UserCode
from erbench.rules.condition_schema import PLACES, AttributeRule, ConditionRule, LevelRule
from erbench.rules.lookups import checked_entries, read_entries
from erbench.rules.rule_set import Rules
from erbench.rules.schema import FeatureRule, RuleFile, StepRule
from erbench.values.folding import digits_of, without_accents
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form

if TYPE_CHECKING:  # the larger conditions are imported only for rules that have them, which starts a run sooner
    from erbench.features.conditions.bayes import Attribute
    from erbench.model.saved_model import SavedModel

MOST_TUPLES = 256
"""The most tuples that one feature may give a record. Pools multiply, and the memory with them."""


def build_rules(content: Mapping[str, Any], path: Path | None, folder: Path) -> Rules:
    """Validate the content of a rule file, and build its features, derived columns and settings.

    `path` is the file, if there is one. Lookup tables and the user's code are looked for in `folder`.
    """
    file = RuleFile.model_validate(content)
    builder = _Builder(file, folder)
    features = {name: builder.feature(name, rule) for name, rule in file.features.items()}
    if undecided := [name for name in file.overlap if not features[name].decisive]:
        raise InputError(f"{undecided[0]!r} is not decisive.", "Use equalities only, and no `key`.", setting="overlap")

    definition, derived, tables = deepcopy(dict(content)), [], []
    for name, rule in file.derive.items():
        with _naming(f"derive.{name}"):
            if name == file.id or {name, rule.origin} & file.combine.keys():
                raise InputError("the id cannot be derived, and a derived column neither is nor reads a combined one.")
            steps = list(rule.steps)
            for number, step in enumerate(steps):
                if isinstance(step.lookup, str):
                    tables.append(folder / step.lookup)
                    columns = [name for name in (step.value_column, step.new_column) if name]
                    steps[number] = step.model_copy(update={"lookup": read_entries(tables[-1], columns)})
                    written = definition["derive"][name] = list(definition["derive"][name])
                    written[number + 1] = {"lookup": steps[number].lookup}
            derived.append(derived_columns.Derived(name, rule.origin, _steps(steps)))

    with _naming("pair"):
        pair = builder.code(file.pair, "record", "match", "merge") if file.pair else None
        if pair:
            pair.columns()
    with _naming("split"):
        split = builder.code(file.split.python) if file.split and file.split.python else None
        if (split_model := file.split and file.split.model) and split_model not in builder.models:
            raise InputError(f"no feature has the condition {{model: {split_model}}}, whose matches it would part.")
    # `bridges_below` weighs a model's matches in its own way, so it takes the place of the model's clustering.
    clusters_again = bool(builder.models) and not (file.split and file.split.bridges_below)
    same = [feature for saved in builder.models.values() if clusters_again for feature in saved.same_features()]
    return Rules(
        (*(feature for name, feature in features.items() if name not in file.overlap), *same),
        file.id,
        Markers.of(file.missing, file.also_missing),
        file.sources,
        tuple(derived),
        pair,
        id_is_named="id" in file.model_fields_set,
        overlap=tuple(feature for name, feature in features.items() if name in file.overlap),
        weights={name: rule.weight for name, rule in file.features.items()},
        models=tuple(builder.models.values()),
        clusters_again=clusters_again,
        bridges_below=file.split.bridges_below if file.split else None,
        split=split,
        identifiers=_identifiers(file) if file.identifiers is None else file.identifiers,
        merge=file.merge,
        keep=file.keep,
        path=path,
        tables=(*tables, *(folder / name for name in builder.models)),
        definition=definition,
    )


@dataclass(frozen=True)
class _Builder:
    file: RuleFile
    folder: Path
    models: "dict[str, SavedModel]" = field(default_factory=dict)

    def feature(self, name: str, rule: FeatureRule) -> Feature:
        with _naming(f"features.{name}"):
            pools = [c.columns for c in rule.when if c.columns] + [a.of for c in rule.when for a in c.attributes]
            if (tuples := prod(sum(map(self._field_count, pool)) for pool in pools)) > MOST_TUPLES:
                raise InputError(
                    f"its pools give each record {tuples:,} tuples, and the limit is {MOST_TUPLES}. "
                    "Use fewer or smaller pools."
                )
            conditions = [self._condition(c, f"features.{name}, condition {n}") for n, c in enumerate(rule.when, 1)]
        key = {number for number, condition in enumerate(rule.when) if condition in (rule.key or rule.when)}
        if chosen := {number for number in key if rule.when[number].index or rule.when[number].kind == "model"}:
            key = chosen | {number for number in key if isinstance(conditions[number], Equality)}
        equalities = [condition for condition in conditions if type(condition) is Equality]
        if len(equalities) == len(key) == len(conditions):
            return EqualityFeature(name, equalities)
        weighs_matches = self.file.split and (self.file.split.bridges_below or self.file.split.python)
        only_connects = not weighs_matches and any(condition.kind == "model" for condition in rule.when)
        return Conjunction(name, conditions, key if rule.key or chosen else None, only_connects)

    def code(self, name: str, *functions: str) -> UserCode:
        code = UserCode(name, self.folder)
        code.load(functions)
        return code

    def _condition(self, rule: ConditionRule, setting: str) -> Condition:
        if rule.kind == "python":
            code = self.code(", ".join(rule.columns or ()), "values", "keys", "match")
            return Python(tuple(Field((FieldPart(column),)) for column in code.columns()), code)
        if rule.kind == "model":
            return self._model(", ".join(rule.columns or ()), rule, setting)
        pool = self._pool(rule.columns or ())
        match rule.kind:
            case "same_source":
                return Equality(pool, same_source=True)
            case "date":
                from erbench.features.conditions.date import Date

                return Date(pool, format=rule.format, salt=setting)
            case "within":
                from erbench.features.conditions.distances.within import Within

                return Within(pool, rule.distance, rule.format, rule.decimal, salt=setting)
            case "near":
                from erbench.features.conditions.distances.near import Near

                return Near(_places(pool), float(rule.distance), salt=setting)
            case "soundex":
                return Soundex(pool)
            case "levenshtein":
                if rule.index and rule.max > (most := INDEXES[rule.index].most_edits):
                    raise InputError(f"the index `{rule.index}` is for at most {most} edits. Drop `index`.")
                return Levenshtein(pool, rule.max, rule.index)
            case "jaccard":
                return Jaccard(pool, rule.min, rule.tokens)
            case "jaro_winkler":
                return JaroWinkler(pool, rule.min)
            case "not_different":
                return NotDifferent(pool)
            case "bayes":
                return self._bayes(rule, pool, setting)
        return Equality(pool, Form(rule.kind))

    def _model(self, name: str, rule: ConditionRule, setting: str) -> Condition:
        from erbench.model.model_condition import ModelCondition
        from erbench.model.saved_model import SavedModel, read_model_file

        if name not in self.models:
            content = read_model_file(self.folder / name)
            with naming_the_setting(name):
                self.models[name] = SavedModel.of(content, name, self.folder)
        return ModelCondition.of(self.models[name], rule.min if "min" in rule.model_fields_set else None, salt=setting)

    def _bayes(self, rule: ConditionRule, pool: Pool, setting: str) -> Condition:
        from erbench.features.conditions.bayes import Bayes, GeneralBayes

        assert rule.entities
        model: dict[str, Any] = {"entities": rule.entities.number, "is_share": rule.entities.is_share}
        model |= {"least": rule.min, "setting": setting}
        if attributes := tuple(map(self._attribute, rule.attributes)):
            return GeneralBayes(tuple(f for one in attributes for f in one.pool), attributes=attributes, **model)
        bayes = Bayes(pool, **model)
        if bayes.is_share:  # then the number of records makes no difference
            bayes.check_reachable(2)
        return bayes

    def _attribute(self, rule: AttributeRule) -> "Attribute":
        from erbench.features.conditions.bayes import Attribute

        pool = self._pool(rule.of)
        return Attribute(pool, rule.equal_probability, tuple((_measure(one, pool), one.chance) for one in rule.levels))

    def _pool(self, names: tuple[str, ...]) -> Pool:
        return tuple(field for name in names for field in self._fields(name))

    def _field_count(self, name: str) -> int:
        return prod(len(part.columns) for part in self.file.combine.get(name, ()))

    def _fields(self, name: str) -> list[Field]:
        """A column is one field. A combination is one field for each choice from the pools among its parts."""
        combine = self.file.combine
        if name not in combine:
            return [Field((FieldPart(name),))]
        pools = [[FieldPart(column, part.optional) for column in part.columns] for part in combine[name]]
        for column, _ in (part for pool in pools for part in pool):
            if column != name and column in combine:
                raise InputError(
                    f"{column!r} is itself combined.", "List its columns here instead.", setting=f"combine.{name}"
                )
        return [Field(parts) for parts in product(*pools)]


def _places(pool: Pool) -> Pool:
    """Two plain columns are one place, and so is each combination of two."""
    widths = [len(field.parts) for field in pool]
    if widths == [1, 1]:
        return (Field(pool[0].parts + pool[1].parts),)
    if set(widths) != {2}:
        raise InputError(PLACES)
    return pool


def _measure(level: LevelRule, pool: Pool) -> Measure:
    if level.levenshtein is not None:
        return Levenshtein(pool, level.levenshtein)
    return Jaccard(pool, level.jaccard, level.tokens) if level.jaccard else JaroWinkler(pool, level.jaro_winkler or 1)


def _steps(rules: list[StepRule]) -> tuple[derived_columns.Step | derived_columns.Split, ...]:
    steps = tuple(derived_columns.Split(rule.split) if rule.split else _step(rule) for rule in rules)
    if any(isinstance(step, derived_columns.Split) and step.needs_spacing for step in steps[1:]):
        raise InputError("a step leaves single spaces for all white space, so this `split` must be the first.")
    return steps


def _step(rule: StepRule) -> derived_columns.Step:
    if rule.standard:
        from erbench.values.knowledge.standard_forms import STANDARD_FORMS

        return STANDARD_FORMS[rule.standard]
    if rule.extract:
        return derived_columns.Extract(rule.extract)
    if rule.replace:
        return derived_columns.Replace(rule.replace, rule.replacement or "")
    if isinstance(rule.lookup, dict):
        return derived_columns.LookUp(checked_entries(rule.lookup.items()))
    if rule.last_digits:
        return partial(derived_columns.last_digits, rule.last_digits)
    return without_accents if rule.fold_accents else digits_of


def _identifiers(file: RuleFile) -> tuple[str, ...]:
    """A column looks like an id if its plain value makes a match by itself, or if it must be `not_different`.

    A pool does not, nor does a column that is split into one.
    """
    several = set(file.combine)
    for name, derived in file.derive.items():
        if derived.origin in several or any(step.split for step in derived.steps):
            several.add(name)
    pools = [
        condition.columns or ()
        for name, rule in file.features.items()
        for condition in rule.when
        if condition.kind == "not_different"
        or (condition.kind in ("plain", "exact") and len(rule.when) == 1 and name not in file.overlap)
    ]
    return tuple(dict.fromkeys(pool[0] for pool in pools if len(pool) == 1 and pool[0] not in several))


@contextmanager
def _naming(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not isinstance(error, InputError) or error.path:  # a fault in another file has a place of its own
            raise InputError(str(error), setting=setting) from None
        error.setting = error.setting or setting
        raise
