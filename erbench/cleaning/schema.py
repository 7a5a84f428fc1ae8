"""The shape of a file of cleaning rules."""

import re
from contextlib import suppress
from datetime import UTC, time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from erbench.core.base_model import Model, Name, Pool, Texts, as_list
from erbench.errors import suggest
from erbench.values.check_digits import NumberScheme, number_scheme, scheme_names
from erbench.values.column_format import DATED, NUMERIC
from erbench.values.dates import as_directives
from erbench.values.times import has_clock, time_in_format, with_time_directives

Severity = Literal["error", "warn"]
_KINDS = {"string": "text", "str": "text", "float": "number", "decimal": "number", "int": "integer", "bool": "boolean"}
_KINDS |= {kind: kind for kind in (*_KINDS.values(), "date", "datetime", "time")} | {"timestamp": "datetime"}


def anchored(pattern: str) -> str:
    """Return a regular expression that matches only where `pattern` matches the whole text."""
    return f"^(?:{pattern})$"


def matcher(pattern: str) -> SchemaValidator:
    """Compile a pattern to a validator whose `isinstance_python` says whether it matches a whole text.

    Pydantic runs Rust's regular expressions, as Polars does, and they take linear time on any cell. A pattern that they
    cannot run raises `ValueError`.
    """
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))
        return SchemaValidator(core_schema.str_schema(pattern=anchored(pattern)))
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"{pattern!r} is not a regular expression that erbench runs ({cause}).") from None


def _kind(name: Any) -> str:
    if (word := str(name).lower()) not in _KINDS and not number_scheme(word):
        known = [*dict.fromkeys(_KINDS.values()), *sorted(scheme_names(), key=lambda scheme: "." in scheme)]
        raise ValueError(f"there is no type {name!r}. {suggest(word, known)}")
    return _KINDS.get(word, word)


def _is_of_a_time(directives: str) -> bool:
    return has_clock(directives) and not re.search("(?i)[yd]|%(?-i:[mbBjcx])", directives)


def _format(format: str) -> str:
    directives = format if "%" in format else with_time_directives(format)
    with suppress(re.error):
        if _is_of_a_time(directives) and time_in_format(time(1, tzinfo=UTC).strftime(directives), directives):
            return directives
    return as_directives(format)


def _span(length: Any) -> Any:
    if isinstance(length, dict) and length.keys() <= {"min", "max"}:
        return length.get("min", 0), length.get("max", 2**31)
    return length if isinstance(length, list | tuple) else (length, length)


def _as_written(value: Any) -> Any:
    return list(map(str, value)) if isinstance(value, list | tuple) else str(value)


Written = Annotated[str, BeforeValidator(_as_written)]


class Master(Model):
    """A column's `lookup`: the file that lists its valid values. A bare file name is short for `{file: NAME}`."""

    file: Name
    column: Name | None = None
    """The column that holds the list. By default, the one of the checked column's name, or else the only one."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str) else value


class OutlierRule(Model):
    """A column's `outliers`: how many robust standard deviations are too far, and whether on a log scale.

    `true` stands for the defaults, and a bare number for `beyond`. The severity is by default the column's.
    """

    beyond: Annotated[float, Field(gt=0)] = 3.5
    log: bool = False
    severity: Severity | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {} if str(value).lower() in ("true", "yes") else {"beyond": value}


class ColumnRule(Model):
    """An entry under `columns`: one column's type, format and element-level checks. A bare word is its `type`."""

    type: Annotated[str, BeforeValidator(_kind)] | None = None
    """A `Kind`, or the name of a `scheme`."""
    format: Annotated[str, AfterValidator(_format)] | None = None
    decimal: Literal[".", ","] | None = None
    unit: Name | None = None
    required: bool = False
    length: Annotated[tuple[int, int], BeforeValidator(_span)] | None = None
    pattern: Name | None = None
    min: Written | None = None
    max: Written | None = None
    allowed: Annotated[Texts, BeforeValidator(_as_written)] | None = None
    lookup: Master | None = None
    unique: bool = False
    outliers: OutlierRule | None = None
    severity: Severity = "error"

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and str(value.get("outliers")).lower() in ("false", "no"):
            return {**value, "outliers": None}
        return {"type": value} if value and isinstance(value, str) else value or {}

    @property
    def scheme(self) -> NumberScheme | None:
        """The kind of number with check digits that the `type` names, such as `iban`, if it names one."""
        return None if self.type in (None, *_KINDS) else number_scheme(str(self.type))

    @property
    def is_time_format(self) -> bool:
        """Whether the `format` is that of a time of day with no date."""
        return _is_of_a_time(self.format or "")

    @model_validator(mode="after")
    def _can_be_met(self) -> "ColumnRule":
        if self.pattern:
            matcher(self.pattern)
        if self.length and not 0 <= self.length[0] <= self.length[1]:
            raise ValueError("length: give a number, or the least and the most, as in [2, 40].")
        needs = {"format": ("time",) if self.is_time_format else DATED}
        needs |= dict.fromkeys(("decimal", "unit", "outliers"), NUMERIC)
        for setting, kinds in (needs | dict.fromkeys(("min", "max"), (*NUMERIC, *DATED, "time"))).items():
            if getattr(self, setting) is not None and self.type not in (None, *kinds):
                advice = " For the size of a text, use `length`." if self.type == "text" else ""
                raise ValueError(f"this `{setting}` is for the type {' or '.join(kinds)}.{advice}")
        return self


class TableRule(Model):
    """An entry under `tables`: a reference file that rules can read, and the key by which it is joined."""

    file: Name
    key: Annotated[dict[Name, Name], Field(min_length=1)]
    """For each key column of the checked file, the table's column that it is joined to."""
    columns: dict[Name, ColumnRule] | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and not isinstance(value.get("key", {}), dict):
            return {**value, "key": {str(name): name for name in as_list(value["key"])}}
        return value


class NamedRule(Model):
    """An entry under `business` or `industry`: an SQL `check` on each row, or a `key` that `determines` columns.

    `when` limits either kind to some rows. A bare text is short for `{check: TEXT}`.
    """

    check: Name | None = None
    when: Name | None = None
    column: Name | None = None
    """The column that an anomaly names, and that `fix` is for. By default the first in `check`."""
    fix: Written | None = None
    key: Pool | None = None
    determines: Pool | None = None
    severity: Severity = "error"

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("fix"), dict) and len(value["fix"]) == 1:
            [(column, fix)] = value["fix"].items()
            return {**value, "column": column, "fix": fix}
        return {"check": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "NamedRule":
        is_dependency = bool(self.key and self.determines and not (self.check or self.fix or self.column))
        if not (is_dependency or (self.check and not (self.key or self.determines))):
            raise ValueError('write a rule as {check: "accident >= start"}, or as {key: zip, determines: city}.')
        return self


def _as_keys(keys: Any) -> Any:
    """A flat list is one key."""
    return [keys] if keys and all(isinstance(key, str) for key in as_list(keys)) else keys


class ChecksFile(Model):
    """A whole file of cleaning rules, with one field for each section."""

    include: Texts = ()
    missing: Texts | None = None
    also_missing: Texts = ()
    columns: dict[Name, ColumnRule] = {}
    unique: Annotated[tuple[Pool, ...], BeforeValidator(_as_keys)] = ()
    tables: dict[Name, TableRule] = {}
    business: dict[Name, NamedRule] = {}
    industry: dict[Name, NamedRule] = {}
