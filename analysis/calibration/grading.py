"""A calibration's opinion of itself."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ...config.channels import SOURCES

if TYPE_CHECKING:
    from .fitted import Calibration

Level = Literal["good", "fair", "poor"]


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


def grade_calibration(calibration: "Calibration") -> Grade:
    return Grade(tuple(_checks(calibration)))


def _check(name: str, value: float, good: float, fair: float, text: str, advice: str) -> Criterion:
    level = "good" if value <= good else "fair" if value <= fair else "poor"
    return Criterion(
        name, float(value), level, f"{text}." if level == "good" else f"{text}; {advice}."
    )


def _checks(calibration: "Calibration") -> Iterator[Criterion]:
    channels, dwells, rig = calibration.channels, calibration.dwells, calibration.response
    telling = [c for c, name in enumerate(channels) if name not in ("HG01", "HG02", "quad_y")]
    worst = max(telling, key=lambda column: calibration.held_out[column])
    error = calibration.held_out[worst]
    yield _check(
        "held-out residuals",
        error,
        0.005,
        0.03,
        f"A point left out is predicted to {error:.2%} of the channel's peak ({channels[worst]}, "
        f"the worst){f', with {rig.outliers} stray points set aside' if rig.outliers else ''}",
        "scan more densely, dwell longer, or let the rig warm up",
    )

    first, second = calibration.widths_um
    if calibration.beams.widths_measured:
        text = f"The beams are {first:.1f} and {second:.1f} µm wide"
        mismatch = abs(first - second) / calibration.rayleigh_limit_um
        yield _check("widths", mismatch, 0.05, 0.2, text, "match their waists and focus")
    else:
        text = f"The scan is too narrow to measure the widths, so {first:g} µm is assumed."
        yield Criterion("widths", 0.0, "fair", text)

    low, high = calibration.range_um
    nulls = calibration.nulls_um
    yield _check(
        "null position",
        max(abs(null - (low + high) / 2) for null in nulls) / ((high - low) / 2),
        0.3,
        0.8,
        f"They are at {nulls[0]:.1f} and {nulls[1]:.1f} µm, of {low:g} to {high:g} scanned",
        "centre the scan on them",
    )

    if "HG10" in channels:
        yield _crosstalk(calibration)

    clipped = [name for name, hit in zip(channels, dwells.clipped.T, strict=True) if hit.any()]
    share = dwells.clipped[dwells.lit].any(axis=1).mean()
    text = f"{', '.join(clipped)} clipped at {share:.0%} of the points" if clipped else "None"
    yield _check("clipping", share, 0, 0.25, text, "those are left out, so lower the gain")

    passes = min(
        len(x) / len(np.unique(x.round(1)))
        for x in (dwells.position_um[dwells.source == source] for source in SOURCES)
    )
    lacking = ["darks"] * (not calibration.has_darks) + ["repeats"] * bool(passes < 1.05)
    text = f"The scan has no {' or '.join(lacking)}" if lacking else "Darks and repeats show it"
    yield _check("drift", len(lacking), 0, 2, text, "drift is assumed, which costs resolution")


def _crosstalk(calibration: "Calibration") -> Criterion:
    """HG10's floor as a share of the light: its curvature, 1/w² of the total, gives the gain."""
    curve = calibration.response.curves.of(calibration.columns(["HG10"]))
    shares = []
    for source, null, width in zip(
        SOURCES, calibration.nulls_um, calibration.widths_um, strict=True
    ):
        x = np.clip(null + width * np.linspace(-0.1, 0.1, 9), *curve.range_um)
        total = np.polyfit(x - null, curve.at(source, x)[:, 0], 2)[0] * width**2
        floor = max(float(curve.at(source, null)[0]), 0.0)
        shares.append(min(floor / total, 1.0) if total > 0 else 1.0)
    text = f"At its null HG10 receives {shares[0]:.1e} and {shares[1]:.1e} of the light"
    return _check("crosstalk floor", max(shares), 5e-3, 2e-2, text, "align the beams' tilt")
