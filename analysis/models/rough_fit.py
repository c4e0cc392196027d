"""A quick best fit, which tells where to evaluate the error budget and how bright a scene is."""

import numpy as np

from ...config.channels import TOTAL_POWER_CHANNELS
from ..calibration.error_budget import ErrorBudget, best_scale
from ..inference.evidence import Effort, Integral, Region, SceneParameters

_BLUR = 30.0  # in variance: a blurred posterior needs few cells
_LIKELY_Q_STEP, _LIKELY_SHIFT_UM = 0.1, 1.0


def first_brightness(budget: ErrorBudget, signal: np.ndarray, centre_um: float) -> float:
    """From the channels that hardly depend on the scene, or failing those from all."""
    shape = budget.curves.mixture(centre_um, 0.0, 0.5)
    overall = float(np.linalg.norm(signal) / np.linalg.norm(shape))
    steady = [i for i, c in enumerate(budget.channels) if c in ("HG00", *TOTAL_POWER_CHANNELS)]
    ratios = [float(signal[i] / shape[i]) for i in steady if shape[i]]
    return max(*ratios, 0.02 * overall) if ratios else overall


def rough_fit(
    budget: ErrorBudget, signal: np.ndarray, noise: np.ndarray, region: Region
) -> tuple[SceneParameters, float]:
    """The scene and its brightness."""
    centre = SceneParameters((region.centroid_um.low + region.centroid_um.high) / 2, 0.0, 0.5)
    brightness = first_brightness(budget, signal, centre.centroid_um)
    covariance = _BLUR * (noise + budget.systematic(signal, brightness, centre, wider=True))
    likelihood = budget.likelihood(signal, brightness, covariance)
    scene, _ = likelihood.best_fit(Integral(likelihood, region, Effort(1.0, 200)))
    brightness *= min(max(best_scale(likelihood, scene), 0.2), 5.0)
    return _with_finer_q(budget, signal, noise, scene, brightness), brightness


def _with_finer_q(
    budget: ErrorBudget,
    signal: np.ndarray,
    noise: np.ndarray,
    scene: SceneParameters,
    brightness: float,
) -> SceneParameters:
    """One unblurred Newton step. One source's curves can be far less certain than the other's,
    so a rough q would make the error budget hop from window to window."""
    x, d, q = scene
    covariance = noise + budget.systematic(signal, brightness, scene)
    likelihood = budget.likelihood(signal, brightness, covariance)
    curves, whitener = likelihood.curves, likelihood.whitener
    slope = q * curves.slope(1, x - d / 2) + (1 - q) * curves.slope(2, x + d / 2)
    gap = curves.at(1, x - d / 2) - curves.at(2, x + d / 2)
    design = whitener @ np.transpose([gap * _LIKELY_Q_STEP, slope * _LIKELY_SHIFT_UM])
    residual = whitener @ (signal - curves.mixture(*scene))
    step = np.linalg.solve(design.T @ design + np.eye(2), design.T @ residual)[0]
    return SceneParameters(x, d, min(max(q + _LIKELY_Q_STEP * float(step), 0.0), 1.0))
