"""What the models of a rule file share. Each turns the shorthands that people write into its one full form."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from erbench.errors import suggest


def as_list(value: Any) -> Any:
    """Wrap a lone item in a list, so that a rule file may leave out the brackets around it."""
    return value if isinstance(value, list | tuple) else [value]


def _as_fraction(value: Any) -> Any:
    """People also write 80%, or 0,8 in quotes."""
    if not isinstance(value, str):
        return value
    try:
        number = float(value.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise ValueError(f"{value!r} is not a number. Write one as in 0.8.") from None
    return number / 100 if value.strip().endswith("%") else number


Name = Annotated[str, Field(min_length=1)]
Pool = Annotated[tuple[Name, ...], BeforeValidator(as_list), Field(min_length=1)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Fraction = Annotated[float, BeforeValidator(_as_fraction), Field(ge=1e-6, le=1)]
Share = Annotated[float, BeforeValidator(_as_fraction), Field(ge=0, lt=1)]


class Model(BaseModel):
    """The base of the rule files' models: frozen, open to shorthands, and refusing unknown keys with a hint."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _expand_and_check(cls, value: Any) -> Any:
        expanded = cls.expand_shorthand(value)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in expanded if isinstance(expanded, dict) else ():
            if key not in known:
                raise ValueError(f"{key!r} is not a setting. {suggest(str(key), known)}")
        return expanded

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """Turn what a rule file has for this model into a mapping of its fields. By default nothing is changed."""
        return value
