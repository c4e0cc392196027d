"""A quick best fit, which tells where to evaluate the error budget and how bright a scene is."""

import math

import numpy as np

from ...config.channels import describe
from ..curves import SceneParameters
from ..inference.evidence import Effort, Integral, Region
from .robust import RobustModel

_BLUR = 30.0  # in variance: a blurred posterior needs few cells
_LIKELY_Q_STEP, _LIKELY_SHIFT_WIDTHS = 0.1, 0.02  # how far the blurred fit may be off
_LEAST_STEADY_SHARE = 0.02  # of the overall brightness, should the steady channels be dead
_MOST_RESCALING = 5.0


def first_brightness(model: RobustModel, signal: np.ndarray, centre_um: float) -> float:
    """From the channels that hardly depend on the scene, or failing those from all."""
    shape = model.curves.mixture(centre_um, 0.0, 0.5)
    overall = float(np.linalg.norm(signal) / np.linalg.norm(shape))
    steady = [i for i, c in enumerate(model.channels) if describe(c).order == 0]
    ratios = [float(signal[i] / shape[i]) for i in steady if shape[i]]
    return max(*ratios, _LEAST_STEADY_SHARE * overall) if ratios else overall


def rough_fit(
    model: RobustModel, signal: np.ndarray, noise: np.ndarray, region: Region
) -> tuple[SceneParameters, float]:
    """The scene and its brightness."""
    centre = SceneParameters((region.centroid_um.low + region.centroid_um.high) / 2, 0.0, 0.5)
    brightness = first_brightness(model, signal, centre.centroid_um)
    covariance = _BLUR * (noise + model.budget.at(signal, brightness, centre).wider)
    likelihood = model.gaussian(signal, brightness, covariance)
    scene, _ = likelihood.best_fit(Integral(likelihood, region, Effort(1.0, 200)))
    brightness *= min(max(likelihood.best_scale(scene), 1 / _MOST_RESCALING), _MOST_RESCALING)
    # References cancel the curves' errors only for light like their own, so the budget is sharp.
    for _ in range(2 if model.budget.references else 1):
        scene = _refined(model, signal, noise, scene, brightness)
    return scene, brightness


def _refined(
    model: RobustModel,
    signal: np.ndarray,
    noise: np.ndarray,
    scene: SceneParameters,
    brightness: float,
) -> SceneParameters:
    """One unblurred Newton step in q, the centre of light and its second moment. A rough scene
    would make the error budget hop from window to window."""
    (x, d, q), centre_um = scene, scene.centre_of_light_um
    covariance = noise + model.budget.at(signal, brightness, scene).usual
    likelihood = model.gaussian(signal, brightness, covariance)
    curves, whitener = likelihood.curves, likelihood.whitener
    shift_um = _LIKELY_SHIFT_WIDTHS * model.calibration.rayleigh_limit_um
    left, right = (curves.mixture_slope(x + side * shift_um, d, q) for side in (-1, 1))
    gap = curves.at(1, centre_um) - curves.at(2, centre_um)
    steps = [gap * _LIKELY_Q_STEP, (left + right) / 2 * shift_um, (right - left) / 4 * shift_um]
    design = whitener @ np.transpose(steps)
    residual = whitener @ (signal - curves.mixture(*scene))
    of_q, along, wider = np.linalg.solve(
        design.T @ design + np.eye(3), design.T @ residual
    ).tolist()
    q = min(max(q + _LIKELY_Q_STEP * of_q, 0.0), 1.0)
    spread_um2 = max(scene.spread_um**2 + wider * shift_um**2, 0.0)
    widest_um = model.prior.max_separation_um
    d = math.copysign(min(math.sqrt(spread_um2 / (q * (1 - q) + 1e-9)), widest_um), d)
    x = np.clip(centre_um + along * shift_um - (0.5 - q) * d, *model.range_um)
    return SceneParameters(float(x), d, q)
