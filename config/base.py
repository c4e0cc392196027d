"""The base of every settings model."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from .units import Micrometres

_UNIT_SUFFIX = re.compile(r"_(um_per_s2|um_per_s|um|nm|s|hz|v|w|mb)$")


def yaml_key(field_name: str) -> str:
    """A field's name carries its unit; in YAML the value does, so the key drops it."""
    return _UNIT_SUFFIX.sub("", field_name)


class Settings(BaseModel):
    """Frozen, and closed to unknown keys. A field's docstring is its help text everywhere."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=yaml_key,
        validate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def as_typed(self) -> dict[str, Any]:
        """These settings as they would stand in a YAML file."""
        return self.model_dump(mode="json", by_alias=True)


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("the first value must be below the second")
    return span


Span = Annotated[tuple[Micrometres, Micrometres], AfterValidator(_ascending)]
