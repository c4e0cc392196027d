"""The base of every settings model."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from .errors import suggest
from .spelling import respell
from .units import TYPED, Micrometres

_UNIT_SUFFIX = re.compile(r"_(um_per_s2|um_per_s|um|nm|s|hz|v|w|mb)$")


def yaml_key(field_name: str) -> str:
    """A field's name carries its unit; in YAML the value does, so the key drops it."""
    return _UNIT_SUFFIX.sub("", field_name)


def key_error(key: str, message: str) -> PydanticCustomError:
    """For a model's own validators: an error that is reported at one of its keys."""
    return PydanticCustomError("at_key", "{message}", {"key": key, "message": message})


class Settings(BaseModel):
    """Frozen, and closed to unknown keys. A field's docstring is its help text everywhere."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=yaml_key,
        validate_by_name=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context != TYPED or not isinstance(given, dict | None):
            return given
        fields = {yaml_key(name).casefold(): name for name in cls.model_fields}
        read = {}
        for key, value in (given or {}).items():
            name = fields.get(str(key).casefold())
            if name is None:
                hint = suggest(str(key), map(yaml_key, cls.model_fields))
                raise key_error(str(key), f"unknown key; {hint}")
            try:
                read[yaml_key(name)] = respell(value, cls.model_fields[name].annotation)
            except ValueError as error:
                raise key_error(str(key), str(error)) from None
        return read

    @field_validator("*", mode="before")
    @classmethod
    def _as_whole_characters(cls, value: Any, info: ValidationInfo) -> Any:
        """JSON writes an emoji as two surrogates, which YAML leaves apart and no file can hold."""
        if isinstance(value, str) and cls.model_fields[info.field_name or ""].annotation is str:
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return value

    def as_typed(self) -> dict[str, Any]:
        """These settings as they would stand in a YAML file."""
        return self.model_dump(mode="json", by_alias=True)


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("the first value must be below the second")
    return span


Span = Annotated[tuple[Micrometres, Micrometres], AfterValidator(_ascending)]
