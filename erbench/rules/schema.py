"""The shape of a rule file."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from erbench.core.base_model import Fraction, Model, Name, Pool, Texts, as_list
from erbench.errors import suggest
from erbench.rules.condition_schema import ConditionRule
from erbench.values.dates import as_directives

Policy = Literal["most_frequent", "longest", "all", "newest"]


class PartRule(Model):
    """One part of a column under `combine`: a column or a pool of columns, which may be `optional`."""

    columns: Pool
    optional: bool = False

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"columns": value}
        if set(value) != {"optional"}:
            raise ValueError("a part is a column, a list of columns, or {optional: COLUMN}.")
        return {"columns": value["optional"], "optional": True}


class StepRule(Model):
    """One step of a column under `derive`, such as `fold_accents` or `{replace: PATTERN, with: TEXT}`."""

    fold_accents: bool = False
    standard: Literal["escapes", "alphabet", "units", "identifier", "mail", "organisation"] | None = None
    digits: bool = False
    last_digits: Annotated[int, Field(ge=1, le=1000)] | None = None
    split: Name | None = None
    extract: Name | None = None
    replace: Name | None = None
    replacement: str | None = Field(None, alias="with")
    lookup: Name | dict[Name, str] | None = None
    value_column: Name | None = Field(None, alias="from")
    new_column: Name | None = Field(None, alias="to")

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {value: True} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_one_step(self) -> "StepRule":
        if (self.replace is None) != (self.replacement is None):
            raise ValueError("write a replacement as in {replace: 'str(eet)?$', with: st}.")
        if (self.value_column or self.new_column) and not (self.value_column and self.new_column and self.lookup):
            raise ValueError("name a file's columns as in {lookup: names.csv, from: nickname, to: name}.")
        if len(self.model_fields_set - {"replacement", "value_column", "new_column"}) != 1:
            raise ValueError("give each step its own braces, in the order in which they are to run.")
        return self


class DerivedRule(Model):
    """An entry under `derive`, written as a list: the column to start from, and then the steps to apply."""

    origin: Name
    steps: tuple[StepRule, ...]

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) < 2:
            raise ValueError("name a column and then the steps, as in [phone, {last_digits: 7}].")
        return {"origin": value[0], "steps": value[1:]}


Conditions = Annotated[tuple[ConditionRule, ...], BeforeValidator(as_list), Field(min_length=1)]


class FeatureRule(Model):
    """An entry under `features`: the conditions that must all hold. A bare list of them is short for `when`.

    `key` pins the conditions that the index is built on, and `weight` is the strength of a match when entities are
    split.
    """

    when: Conditions
    key: Conditions | None = None
    weight: Fraction = 1

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) and value.keys() & cls.model_fields.keys() else {"when": value}

    @model_validator(mode="after")
    def _can_be_indexed(self) -> "FeatureRule":
        if any(condition not in self.when for condition in self.key or ()):
            raise ValueError("write each condition of `key` just as it stands in `when`, or matches would be lost.")
        if all(condition.kind == "not_different" for condition in self.when):
            raise ValueError("`not_different` only narrows a feature. Add a condition that says what must be alike.")
        return self


class SplitRule(Model):
    """The section `split`: part an entity as a `model` clusters it, at weak bridges, or by the user's `python` code."""

    model: Name | None = None
    bridges_below: Fraction | None = None
    python: Name | None = None


class MergeRule(Model):
    """An entry under `merge`: the policy by which a merged record gets its value in one column.

    For `newest`, `by` names the column of dates, and `format` may say how they are written.
    """

    policy: Policy
    by: Name | None = None
    format: Annotated[str, AfterValidator(as_directives)] | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and "newest" in value:
            return {"policy": "newest", **{"by" if key == "newest" else key: item for key, item in value.items()}}
        policy = str(value).replace(" ", "_")
        if policy == "newest":
            raise ValueError("name the column that tells, as in {newest: updated}.")
        if policy not in get_args(Policy):
            raise ValueError(f"{value!r} is not a policy. {suggest(policy, get_args(Policy))}")
        return {"policy": policy}

    def serialise(self) -> Any:
        """Return the rule as a rule file has it: a policy's name, or a mapping such as `{newest: updated}`."""
        return {"newest": self.by} | ({"format": self.format} if self.format else {}) if self.by else self.policy


class RuleFile(Model):
    """A whole rule file for matching, with one field for each section."""

    id: Name = "id"
    derive: dict[Name, DerivedRule] = {}
    combine: dict[Name, Annotated[tuple[PartRule, ...], BeforeValidator(as_list), Field(min_length=1)]] = {}
    sources: dict[Name, dict[Name, str]] = {}
    features: Annotated[dict[Name, FeatureRule], Field(min_length=1)] = {}
    pair: Name | None = None
    missing: Texts | None = None
    also_missing: Texts = ()
    overlap: Texts = ()
    split: SplitRule | None = None
    merge: dict[Name, MergeRule] = {}
    identifiers: Texts | None = None
    keep: Texts = ()

    @model_validator(mode="after")
    def _says_what_matches(self) -> "RuleFile":
        if not (self.features or self.pair):
            raise ValueError("features: this section is needed.")
        if self.pair and (self.features or self.split):
            raise ValueError("pair: it takes the place of `features` and `split`. Keep one or the other.")
        if self.split and self.split.model and self.split.bridges_below:
            raise ValueError("split: `model` and `bridges_below` each weigh the matches in their own way. Keep one.")
        for name in self.overlap:
            if name not in self.features:
                raise ValueError(f"overlap: there is no feature {name!r}. {suggest(name, self.features)}")
        return self
