"""Faults that show in the samples themselves, before or beside any fit."""

import math

import numpy as np

from ..calibration.error_budget import ErrorBudget
from ..inference.evidence import SceneParameters
from ..moments import Moments


def unusable(budget: ErrorBudget, moments: Moments) -> str | None:
    """The reason why these samples cannot be judged at all, if there is one."""
    least = budget.least_samples
    if moments.count < least and math.isfinite(moments.degrees_of_freedom):
        return f"Too few samples to tell their noise: {moments.count}, of {least} needed."

    def among(names: list[str] | tuple[str, ...]) -> str:
        return ", ".join(name for name in budget.channels if name in names)

    absurd = np.array(moments.channels)[np.abs(moments.mean) + moments.variance > 1e30].tolist()
    if names := among([*moments.not_finite, *absurd]):
        return f"Samples of {names} are not finite numbers."
    if names := among(moments.clipped):
        return f"The signal is clipped in {names}; lower the gain or the power."
    if budget.is_dark(moments):
        return "No light: every channel is at its dark level. Check the lasers and shutters."
    still = np.array(moments.channels)[moments.variance <= (1e-13 * moments.mean) ** 2].tolist()
    names = among([name for name in still if name not in moments.slow_counts])
    if names and budget.calibration.scan.unit == "V":
        return f"The samples of {names} do not vary at all: clipped, stuck or disconnected."
    return None


def movement(
    budget: ErrorBudget, moments: Moments, scene: SceneParameters, least_um: float
) -> str | None:
    """Says so if the light moved by more than `least_um` (rms): the average then mimics a pair."""
    if moments.course is None or len(moments.course) < 16:
        return None
    sampled = [i for i, name in enumerate(budget.channels) if name not in moments.slow_counts]
    course = moments.course[:, moments.columns([budget.channels[i] for i in sampled])]
    (x, d, q), curves = scene, budget.curves
    signal = budget.signal(moments)[sampled]
    slope = (q * curves.slope(1, x - d / 2) + (1 - q) * curves.slope(2, x + d / 2))[sampled]
    slope *= np.linalg.norm(signal) / np.linalg.norm(curves.mixture(*scene)[sampled])

    # The position in each stretch, with its brightness left free.
    steps = np.abs(np.diff(course, axis=0))
    sigma = np.quantile(steps, 0.8, axis=0) + 1e-3 * np.abs(signal) + 1e-30
    weights = np.linalg.pinv(np.transpose([slope, signal]) / sigma[:, None])[0] / sigma
    path_um = (course - course.mean(axis=0)) @ weights
    lag = len(path_um) // 128 + 1  # products of neighbours leave out most of the noise
    wander = float(path_um[lag:] @ path_um[:-lag]) / len(path_um)
    if wander > least_um**2 and wander > 0.5 * path_um.var():
        return (
            "The light moved or changed within the window, and its average can look like a pair. "
            "Analyse shorter windows."
        )
    return None
