"""A table's timing: as its user states it, and as its column of times shows it."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....config.errors import InputError
from ....config.units import parse_quantity
from .cells import is_number, parse_number
from .columns import fold

HOLE_STEPS = 10.5  # after more than ten lost rows, the scene may have changed
_SKIP_STEPS = 1.5
_RARE = 0.02  # of the steps
_SAME_TIME_S = 1e-3
_RATE_DIGITS = 6
_RATES_HZ = (1e-15, 1e15)  # anything outside is damage
# What instruments and programs call the step and the rate, folded, with any unit after it.
_STEP_KEY = re.compile(
    r"(deltax|(?:sample|sampling|t)interval|(?:x|wf)?increment|[tx]inc|dt)(|[mun]?s)"
)
_RATE_KEY = re.compile(r"(sampl(?:e|ing)(?:rate|frequency)|rate(?=k?hz)|fs)(|k?hz)")


class Pace(NamedTuple):
    rate_hz: float
    tick_s: float  # the usual advance: one sample, or more where times are rounded coarsely

    def holes(self, steps_s: NDArray) -> NDArray:
        return steps_s > HOLE_STEPS * self.tick_s

    def skips(self, steps_s: NDArray) -> NDArray:
        """Steps that leave out a few rows: too short for the scene to have been changed."""
        return (steps_s > _SKIP_STEPS * self.tick_s) & ~self.holes(steps_s)


def measure_pace(time_s: NDArray) -> Pace | None:
    """None if the times do not advance enough to tell."""
    steps_s = np.diff(time_s)
    steps_s = steps_s[steps_s >= 0]  # a clock may start again
    advances = np.flatnonzero(steps_s > 0)
    if len(advances) < min(2, max(len(steps_s), 1)):
        return None
    pace = Pace(0.0, float(np.quantile(steps_s[advances], 0.5, method="lower")))
    if len(advances) < len(steps_s):  # rounded times: count between whole ticks
        steps_s = steps_s[advances[0] + 1 : advances[-1] + 1]
    skips = pace.skips(steps_s)
    # Many long steps come from rounding or jitter, and are part of the pace. A few are lost rows.
    regular = steps_s[~pace.holes(steps_s) & ~(skips & (skips.mean() < _RARE))]
    if not len(regular) or not 1 / _RATES_HZ[1] < regular.mean() < 1 / _RATES_HZ[0]:
        return None
    # Times as large as dates keep few decimals, so take the roundest rate that they allow.
    rate_hz, doubt = 1 / regular.mean(), np.spacing(np.abs(time_s).max()) / regular.sum()
    rounded = [float(f"{rate_hz:.{digits}g}") for digits in range(1, _RATE_DIGITS + 1)]
    allowed = [each for each in rounded if abs(each - rate_hz) <= doubt * rate_hz]
    return pace._replace(rate_hz=[*allowed, rounded[-1]][0])


def stated_rate_hz(settings: Mapping[str, str]) -> float | None:
    """From the first setting that gives the rate or the step."""
    for key, text in settings.items():
        for pattern, base, power in ((_STEP_KEY, "s", -1), (_RATE_KEY, "Hz", 1)):
            if match := pattern.fullmatch(fold(key)):
                if is_number(text):
                    unit = match[2].replace("hz", "Hz") or base
                    text = f"{parse_number(text.replace(',', '.'))!r} {unit}"
                with contextlib.suppress(InputError, ZeroDivisionError, OverflowError):
                    rate_hz = parse_quantity(re.sub("Sa?/s", "Hz", text), base) ** power
                    if _RATES_HZ[0] < rate_hz < _RATES_HZ[1]:
                        return float(f"{rate_hz:.12g}")
    return None


def clock_offset_s(epochs_s: Sequence[float], other_epochs_s: Sequence[float]) -> float | None:
    """What to add to a time on one clock to get the time on another. None if either has no dates.

    A clock's epoch is the Unix time at which it reads zero. It has two if its date can be read
    with the month first or the day first, in that order.
    """
    if not (epochs_s and other_epochs_s):
        return None
    offset_s = epochs_s[0] - other_epochs_s[0]
    if abs(epochs_s[-1] - other_epochs_s[-1] - offset_s) > _SAME_TIME_S:
        raise InputError(
            "a date could have its day or its month first, and that changes the calibration's "
            "age; give the --age, or write dates as in 2027-01-31"
        )
    return offset_s


def positive_quantity(name: str, value: str | float | None, unit: str) -> float | None:
    """Text with its unit, or a number in `unit`."""
    if value is None:
        return None
    try:
        number = parse_quantity(value, unit) if isinstance(value, str) else float(value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not 0 < number < math.inf:
        raise InputError(f"{name}: must be above zero, not {value}")
    return number
