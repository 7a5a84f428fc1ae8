"""The shape of a condition in a rule file."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from erbench.core.base_model import Fraction, Model, Pool
from erbench.errors import suggest
from erbench.values.dates import as_directives
from erbench.values.numbers import number_readings

# For each kind, the settings that it needs and those that it may have.
_SETTINGS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "exact": ((), ()),
    "digits": ((), ()),
    "same_source": ((), ()),
    "date": ((), ("format",)),
    "soundex": ((), ()),
    "levenshtein": (("max",), ("index",)),
    "jaccard": (("min",), ("tokens",)),
    "jaro_winkler": (("min",), ()),
    "within": (("max",), ("format", "decimal")),
    "near": (("km",), ()),
    "bayes": (("entities", "min"), ()),
    "not_different": ((), ()),
    "python": ((), ()),
    "model": ((), ("min",)),
}

PLACES = (
    "`near` takes a latitude and a longitude, as in {near: [lat, lon], km: 1}. For several places, make each a pair "
    "under `combine`, as in {home: [lat, lon]}, and list their names."
)
"""The advice for a `near` whose columns are no places."""


class EntityCount(NamedTuple):
    """The `entities` of a `bayes` condition: a count, or with `is_share` a fraction of the number of records."""

    number: float
    is_share: bool


def _as_entities(value: Any) -> EntityCount:
    if match := re.fullmatch(r"([0-9]*\.?[0-9]+) *%", str(value).strip()):
        if 0 < float(match[1]) <= 100:
            return EntityCount(float(match[1]) / 100, True)
    elif re.fullmatch(r"[1-9][0-9]*(\.0|e[0-9])?|[1-9][0-9]{0,2}([,_ ][0-9]{3})+", str(value).strip()):
        return EntityCount(float(re.sub("[,_ ]", "", str(value))), False)
    raise ValueError(f"{value!r} is neither a count, such as 50000, nor a share of the records, such as 40%.")


def _as_gram(value: Any) -> Any:
    if value != "words" and not re.fullmatch("[1-9][0-9]?", str(value)):
        raise ValueError("write `words`, or the length of an n-gram, such as 3.")
    return 0 if value == "words" else int(value)


def _as_distance(setting: str, value: Any) -> Decimal:
    """Exactly as it is written. People also write 0,5 in quotes, but 1,500 could be either of two numbers."""
    readings = number_readings(text := str(value).strip())
    if not readings or min(readings.values()) < 0 or ("," in text and len(readings) > 1):
        raise ValueError(f"`{setting}` is {text!r}. Write a plain number from 0 up, such as 1500 or 0.5.")
    return next(iter(readings.values()))


Edits = Annotated[int, Field(ge=0, le=100)]
Gram = Annotated[int, BeforeValidator(_as_gram)]


class LevelRule(Model):
    """A level of similarity of a `bayes` attribute: one string measure, with its threshold and its probability."""

    chance: Fraction
    """The probability that two records of one entity agree at this level and at no closer one."""
    levenshtein: Edits | None = None
    jaccard: Fraction | None = None
    jaro_winkler: Fraction | None = None
    tokens: Gram = 0

    @model_validator(mode="after")
    def _has_one_measure(self) -> "LevelRule":
        if [self.levenshtein, self.jaccard, self.jaro_winkler].count(None) != 2:
            raise ValueError("a level has one measure and its chance, as in {levenshtein: 2, chance: 0.05}.")
        return self


class AttributeRule(Model):
    """An attribute of a general `bayes` condition: its columns, and how two records of one entity agree in them."""

    of: Pool
    equal: Fraction | None = None
    levels: tuple[LevelRule, ...] = ()

    @property
    def equal_probability(self) -> float:
        """The probability that two records of one entity are equal here: `equal`, or else what the levels leave."""
        return self.equal or 1 - sum(level.chance for level in self.levels)

    @model_validator(mode="after")
    def _probabilities_fit(self) -> "AttributeRule":
        probabilities = [self.equal_probability, *(level.chance for level in self.levels)]
        if sum(probabilities) > 1 + 1e-9:
            raise ValueError("the chances of `equal` and of the levels add up to more than 1.")
        if probabilities != sorted(probabilities, reverse=True):
            raise ValueError("no level may have a higher chance than `equal`, or than the level before it.")
        return self


class ConditionRule(Model):
    """One condition of a feature: its kind, the columns that it compares, and the settings of that kind.

    A file has `{levenshtein: name, max: 2}`, or for plain equality just a column or a list of columns.
    """

    kind: str
    columns: Pool | None = None
    attributes: tuple[AttributeRule, ...] = ()
    max: Edits = 0
    distance: Decimal = Decimal(0)
    """The `max` of `within`, or the `km` of `near`."""
    decimal: Literal[".", ","] | None = None
    min: Fraction = 1
    tokens: Gram = 0
    index: Literal["partition", "deletion", "ngram"] | None = None
    format: Annotated[str, AfterValidator(as_directives)] | None = None
    entities: Annotated[EntityCount, BeforeValidator(_as_entities)] | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"kind": "plain", "columns": value}
        kinds = [key for key in value if key in _SETTINGS]
        if not kinds:
            name = next((str(key) for key in value if key not in (*cls.model_fields, "km")), "{}")
            raise ValueError(f"{name!r} is not a condition. {suggest(name, _SETTINGS)}")
        if len(kinds) > 1:
            raise ValueError("give each condition its own braces, as in [{exact: code}, {digits: phone}].")
        settings = dict(value)
        kind, subject = kinds[0], settings.pop(kinds[0])
        needed, optional = _SETTINGS[kind]
        for key, given in settings.items():
            if key not in (*needed, *optional):
                hint = suggest(str(key), (*needed, *optional))
                hint = hint if given else "Put several columns in brackets, and a text with a comma in quotes."
                raise ValueError(f"{key!r} is not a setting of `{kind}`. {hint}")
        if lacking := [key for key in needed if key not in settings]:
            raise ValueError(f"`{kind}` needs `{lacking[0]}`.")
        if kind in ("within", "near"):
            settings["distance"] = _as_distance(needed[0], settings.pop(needed[0]))
        if {"format", "decimal"} <= settings.keys():
            raise ValueError("`format` is for dates and `decimal` for numbers. Keep one.")
        if kind == "near" and isinstance(subject, list) and any(isinstance(item, list) for item in subject):
            raise ValueError(PLACES)
        is_general = kind == "bayes" and isinstance(subject, list) and any(isinstance(item, dict) for item in subject)
        return {"kind": kind, "attributes" if is_general else "columns": subject, **settings}
