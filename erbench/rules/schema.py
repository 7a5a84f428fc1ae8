"""The shape of a rule file. Each model turns the short spellings that people write into its one full form."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from erbench.errors import suggest

Kind = Literal["plain", "exact", "digits", "same_source"]


def _as_list(value: Any) -> Any:
    """One item may stand without brackets."""
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, Field(min_length=1)]
Pool = Annotated[tuple[Name, ...], BeforeValidator(_as_list), Field(min_length=1)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_and_spell_out(cls, value: Any) -> Any:
        spelt = cls.spell_out(value)
        for key in spelt if isinstance(spelt, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"{key!r} is not a setting. {suggest(str(key), cls.model_fields)}")
        return spelt

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        return value


class PartRule(_Model):
    columns: Pool
    optional: bool = False

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"columns": value}
        if set(value) != {"optional"}:
            raise ValueError("a part is a column, a list of columns, or {optional: COLUMN}.")
        return {"columns": value["optional"], "optional": True}


class ConditionRule(_Model):
    kind: Kind
    columns: Pool

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"kind": "plain", "columns": value}
        for key in value:
            if key not in get_args(Kind):
                raise ValueError(f"{key!r} is not a condition. {suggest(str(key), get_args(Kind))}")
        if len(value) != 1:
            raise ValueError("give each condition its own braces, as in [{exact: code}, {digits: phone}].")
        [(kind, columns)] = value.items()
        return {"kind": kind, "columns": columns}


Conditions = Annotated[tuple[ConditionRule, ...], BeforeValidator(_as_list), Field(min_length=1)]


class FeatureRule(_Model):
    when: Conditions
    key: Conditions | None = None

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        return value if isinstance(value, dict) and value.keys() & {"when", "key"} else {"when": value}

    @model_validator(mode="after")
    def _key_loses_no_match(self) -> "FeatureRule":
        if any(condition not in self.when for condition in self.key or ()):
            raise ValueError("write each condition of `key` just as it stands in `when`, or matches would be lost.")
        return self


class RuleFile(_Model):
    id: Name = "id"
    combine: dict[Name, Annotated[tuple[PartRule, ...], BeforeValidator(_as_list), Field(min_length=1)]] = {}
    sources: dict[Name, dict[Name, Name]] = {}
    features: Annotated[dict[Name, FeatureRule], Field(min_length=1)]
    missing: Texts | None = None
    also_missing: Texts = ()
