"""A quick best fit, which tells where to evaluate the error budget and how bright a scene is."""

import numpy as np

from .beams import TOTAL_POWER_CHANNELS
from .error_budget import ErrorBudget, best_scale
from .evidence import Effort, Integral, Region, Scene

_BLUR = 30.0  # in variance: a blurred posterior needs few cells


def first_brightness(budget: ErrorBudget, signal: np.ndarray, centre_um: float) -> float:
    """From the channels that hardly depend on the scene, or failing those from all."""
    shape = budget.curves.mixture(centre_um, 0.0, 0.5)
    overall = float(np.linalg.norm(signal) / np.linalg.norm(shape))
    steady = [i for i, c in enumerate(budget.channels) if c in ("HG00", *TOTAL_POWER_CHANNELS)]
    ratios = [float(signal[i] / shape[i]) for i in steady if shape[i]]
    return max(*ratios, 0.02 * overall) if ratios else overall


def rough_fit(
    budget: ErrorBudget, signal: np.ndarray, noise: np.ndarray, region: Region
) -> tuple[Scene, float]:
    """The scene and its brightness."""
    centre = Scene((region.centroid_um.low + region.centroid_um.high) / 2, 0.0, 0.5)
    brightness = first_brightness(budget, signal, centre.centroid_um)
    covariance = _BLUR * (noise + budget.systematic(signal, brightness, centre, wider=True))
    likelihood = budget.likelihood(signal, brightness, covariance)
    scene, _ = likelihood.best_fit(Integral(likelihood, region, Effort(1.0, 200)))
    return scene, brightness * min(max(best_scale(likelihood, scene), 0.2), 5.0)
