"""A root finder. scipy.optimize has one, but takes longer to import than `power` to answer."""

from collections.abc import Callable


def rising_root(
    function: Callable[[float], float], low: float, high: float, tolerance: float
) -> float:
    """The first place, within `tolerance` above, where a function that is negative at `low`
    and not at `high` stops being negative. By the Illinois form of false position."""
    below, above, last_side = function(low), function(high), 0
    while high - low > tolerance:
        step = min(tolerance, (high - low) / 2)
        at = min(max(low + (high - low) * below / (below - above), low + step), high - step)
        if (value := function(at)) < 0:
            low, below, above = at, value, above / 2 if last_side < 0 else above
        else:
            high, above, below = at, value, below / 2 if last_side > 0 else below
        last_side = -1 if value < 0 else 1
    return high
