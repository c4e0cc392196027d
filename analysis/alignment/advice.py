"""How well a beam sits on the sorter, from the mean of each channel."""

import math
from collections.abc import Mapping

from ...config.channels import FUNDAMENTAL, QUADRANT_CHANNELS, port

RATIO_MODES = _X1, _Y1, _X2, _Y2 = port(1), port(0, 1), port(2), port(0, 2)
SMALLEST_RATIO = 1e-7
"""Noise can take a reading below its dark; a log scale shows that as this."""

# A good sorter's crosstalk is about 1e-3, and no adjustment gets below it.
_ALIGNED_RATIO = 3e-3
_LIT_ABOVE_NOISE = 10.0

Levels = Mapping[str, float]


def mode_ratios(
    mean: Levels, dark: Levels, gains: Levels, hg00_uncertainty: float
) -> dict[str, float]:
    """Each mode's light over HG00's. Empty unless HG00 is clearly above its dark."""
    light = {
        name: (mean[name] - dark.get(name, 0.0)) / gains.get(name, 1.0)
        for name in (FUNDAMENTAL, *RATIO_MODES)
        if name in mean and math.isfinite(mean[name])
    }
    dimmest = _LIT_ABOVE_NOISE * hg00_uncertainty / abs(gains.get(FUNDAMENTAL, 1.0))
    if not light.get(FUNDAMENTAL, 0.0) > dimmest:
        return {}
    return {
        name: max(light[name] / light[FUNDAMENTAL], SMALLEST_RATIO)
        for name in RATIO_MODES
        if name in light
    }


def quadrant_spot(mean: Levels, dark: Levels, uncertainty: float) -> tuple[float, float] | None:
    """The differences over the sum, each from -1 to 1. None if the sum is too low to divide by."""
    x, y, total = (mean.get(name, 0.0) - dark.get(name, 0.0) for name in QUADRANT_CHANNELS)
    lit = total > _LIT_ABOVE_NOISE * uncertainty and math.isfinite(x + y)
    return (x / total, y / total) if lit else None


def headroom(peak: float, clip: float) -> float:
    """The share of a channel's range that its largest magnitude leaves unused; 0 is clipped."""
    return max(0.0, 1 - peak / clip) if math.isfinite(peak) else 0.0


def shift_in_waists(first_order: float) -> float:
    """A matched beam x off the axis puts (x / w)² of HG00's light in the first-order mode."""
    return math.sqrt(first_order)


def waist_error(second_order: float, first_order: float) -> float:
    """The relative error of waist that would explain what a shift alone does not."""
    return math.sqrt(2 * max(0.0, second_order - first_order**2 / 2))


def advice(ratios: Levels) -> str:
    """What to adjust next, for one source alone. Shifts and tilts come before the waist."""
    first = {axis: ratios.get(name, 0.0) for axis, name in (("x", _X1), ("y", _Y1))}
    axis = max(first, key=first.__getitem__)
    if first[axis] > _ALIGNED_RATIO:
        off = f"up to {shift_in_waists(first[axis]):.2f} waists off axis in {axis}"
        if axis == "x":
            return f"HG10 is high: the beam is {off}. Centre it; what remains is tilt in x."
        return f"HG01 is high: the beam is {off}. Adjust its height, then its tilt in y."

    in_x = waist_error(ratios.get(_X2, 0.0), first["x"])
    in_y = waist_error(ratios.get(_Y2, 0.0), first["y"])
    larger, smaller = max(in_x, in_y), min(in_x, in_y)
    if larger**2 / 2 <= _ALIGNED_RATIO:
        return f"Aligned: every ratio is under {_ALIGNED_RATIO:g}, near a good sorter's crosstalk."
    # Crosstalk adds to the fields, so it is their difference that must exceed it.
    if _X2 in ratios and _Y2 in ratios and (larger - smaller) ** 2 / 2 > _ALIGNED_RATIO:
        high, low = (_X2, _Y2) if in_x > in_y else (_Y2, _X2)
        return f"{high} is well above {low}: look for astigmatism, such as a tilted lens."
    return f"The second-order modes are high: adjust waist and focus (off by up to {larger:.0%})."
