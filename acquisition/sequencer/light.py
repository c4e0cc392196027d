"""Which sources shine, where, how brightly and for how long."""

from collections.abc import Mapping
from typing import NamedTuple

from ...config.channels import SourceNumber


class Beam(NamedTuple):
    position_um: float | None
    """None leaves the stage where it stands."""
    transmission: float = 1.0


Lit = Mapping[SourceNumber, Beam]
"""The sources that shine; the others are blocked."""


class Exposure(NamedTuple):
    lit: Lit
    duration_s: float
