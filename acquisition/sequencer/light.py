"""Which sources shine, where, how brightly and for how long."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...config.channels import SourceNumber


class Beam(NamedTuple):
    position_um: float | None
    """None leaves the stage where it stands."""
    transmission: float = 1.0
    by_zero: bool = False
    """The position counts from the config's `zero`, and not in the calibration's frame."""


Lit = Mapping[SourceNumber, Beam]
"""The sources that shine; the others are blocked."""


class Exposure(NamedTuple):
    lit: Lit
    duration_s: float
    shining: Collection[SourceNumber] | None = None
    """If only these do, the other beams are placed but blocked."""


def shifted(lit: Lit, by_um: float) -> Lit:
    return {s: b._replace(position_um=(b.position_um or 0.0) + by_um) for s, b in lit.items()}
