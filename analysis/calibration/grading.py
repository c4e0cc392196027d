"""A calibration's opinion of itself."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

import numpy as np

from ...config.channels import FIRST_ORDER, SOURCES, describe
from .beams import Beams
from .dwells import Dwells
from .response import Response

Level = Literal["good", "fair", "poor"]

# The largest values that are still good, and still fair.
_LIMITS = {
    "held-out residuals": (0.005, 0.03),  # of a channel's peak
    "widths": (0.05, 0.2),  # their difference over their mean
    "null position": (0.3, 0.8),  # off the scan's middle, over half its range
    "frame": (0.01, 0.1),  # the offset between the stages' zeros, in widths
    "crosstalk floor": (5e-3, 2e-2),  # of the light
    "clipping": (0, 0.25),  # of the points
    "drift": (0, 2),  # how many of darks and repeats are lacking
}


@dataclass(frozen=True)
class Criterion:
    name: str
    value: float
    level: Level
    text: str


@dataclass(frozen=True)
class Grade:
    checks: tuple[Criterion, ...]

    @property
    def level(self) -> Level:
        """That of the worst check."""
        return max(self.checks, key=lambda check: get_args(Level).index(check.level)).level

    def to_json(self) -> dict[str, Any]:
        return {"level": self.level, "checks": [asdict(check) for check in self.checks]}

    def __str__(self) -> str:
        return "\n".join(f"{check.level:4}  {check.name}: {check.text}" for check in self.checks)


def _criterion(name: str, value: float, text: str, advice: str) -> Criterion:
    good, fair = _LIMITS[name]
    level = "good" if value <= good else "fair" if value <= fair else "poor"
    return Criterion(
        name, float(value), level, f"{text}." if level == "good" else f"{text}; {advice}."
    )


def criteria(
    dwells: Dwells, beams: Beams, response: Response, held_out: np.ndarray
) -> Iterator[Criterion]:
    channels = dwells.channels
    telling = [column for column, name in enumerate(channels) if describe(name).follows_x]
    worst = max(telling, key=lambda column: held_out[column])
    error, stray = held_out[worst], response.outliers
    yield _criterion(
        "held-out residuals",
        error,
        f"A point left out is predicted to {error:.2%} of the channel's peak ({channels[worst]}, "
        f"the worst){f', with {stray} stray points set aside' if stray else ''}",
        "scan more densely, dwell longer, or let the rig warm up",
    )

    first, second = beams.widths_um
    if beams.widths_measured:
        text = f"The beams are {first:.1f} and {second:.1f} µm wide"
        mismatch = abs(first - second) / beams.width_um
        yield _criterion("widths", mismatch, text, "match their waists and focus")
    else:
        text = f"The scan is too narrow to measure the widths, so {first:g} µm is assumed."
        yield Criterion("widths", 0.0, "fair", text)

    low, high = response.curves.range_um
    nulls = response.nulls_um
    yield _criterion(
        "null position",
        max(abs(null - (low + high) / 2) for null in nulls) / ((high - low) / 2),
        f"They are at {nulls[0]:.1f} and {nulls[1]:.1f} µm, of {low:g} to {high:g} scanned",
        "centre the scan on them",
    )

    if (frame := response.frame).landmark:
        offset_um = frame.offset_um
        text = (
            f"Sent to the same place, source 2 lands {offset_um:+.2f} µm from source 1, by "
            f"{frame.landmark}, and positions allow for that"
        )
        yield _criterion("frame", abs(offset_um) / beams.width_um, text, "check each `zero`")

    if FIRST_ORDER in channels:
        yield _crosstalk(beams, response, channels.index(FIRST_ORDER))

    clipped = [name for name, hit in zip(channels, dwells.clipped.T, strict=True) if hit.any()]
    share = dwells.clipped[dwells.lit].any(axis=1).mean()
    text = f"{', '.join(clipped)} clipped at {share:.0%} of the points" if clipped else "None"
    yield _criterion("clipping", share, text, "those are left out, so lower the gain")

    passes = min(
        len(x) / len(np.unique(x.round(1)))
        for x in (dwells.position_um[dwells.source == source] for source in SOURCES)
    )
    lacking = ["darks"] * (not beams.has_dark.any()) + ["repeats"] * bool(passes < 1.05)
    text = f"The scan has no {' or '.join(lacking)}" if lacking else "Darks and repeats show it"
    yield _criterion("drift", len(lacking), text, "drift is assumed, which costs resolution")


def _crosstalk(beams: Beams, response: Response, column: int) -> Criterion:
    """HG10's floor as a share of the light: its curvature, 1/w² of the total, gives the gain."""
    curve = response.curves.of([column])
    shares = []
    for source, null, width in zip(SOURCES, response.nulls_um, beams.widths_um, strict=True):
        x = np.clip(null + width * np.linspace(-0.1, 0.1, 9), *curve.range_um)
        total = np.polyfit(x - null, curve.at(source, x)[:, 0], 2)[0] * width**2
        floor = max(float(curve.at(source, null)[0]), 0.0)
        shares.append(min(floor / total, 1.0) if total > 0 else 1.0)
    text = f"At its null HG10 receives {shares[0]:.1e} and {shares[1]:.1e} of the light"
    return _criterion("crosstalk floor", max(shares), text, "align the beams' tilt")
