"""What the models of a rule file share. Each turns the short spellings that people write into its one full form."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from erbench.errors import suggest


def as_list(value: Any) -> Any:
    """One item may stand without brackets."""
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
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _expand_and_check(cls, value: Any) -> Any:
        spelt = cls.expand_shorthand(value)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in spelt if isinstance(spelt, dict) else ():
            if key not in known:
                raise ValueError(f"{key!r} is not a setting. {suggest(str(key), known)}")
        return spelt

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value
