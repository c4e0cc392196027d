"""A quick best fit, which tells where to evaluate the error budget and how bright a scene is."""

import numpy as np

from ...config.channels import describe
from ..curves import SceneParameters
from ..inference.evidence import Effort, Integral, Region
from .robust import RobustModel

_BLUR = 30.0  # in variance: a blurred posterior needs few cells
_LIKELY_Q_STEP, _LIKELY_SHIFT_WIDTHS = 0.1, 3e-3  # how far the blurred fit may be off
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
    return _with_finer_q(model, signal, noise, scene, brightness), brightness


def _with_finer_q(
    model: RobustModel,
    signal: np.ndarray,
    noise: np.ndarray,
    scene: SceneParameters,
    brightness: float,
) -> SceneParameters:
    """One unblurred Newton step. One source's curves can be far less certain than the other's,
    so a rough q would make the error budget hop from window to window."""
    x, d, q = scene
    covariance = noise + model.budget.at(signal, brightness, scene).usual
    likelihood = model.gaussian(signal, brightness, covariance)
    curves, whitener = likelihood.curves, likelihood.whitener
    slope = curves.mixture_slope(*scene) * model.calibration.rayleigh_limit_um
    gap = curves.at(1, x - d / 2) - curves.at(2, x + d / 2)
    design = whitener @ np.transpose([gap * _LIKELY_Q_STEP, slope * _LIKELY_SHIFT_WIDTHS])
    residual = whitener @ (signal - curves.mixture(*scene))
    step = np.linalg.solve(design.T @ design + np.eye(2), design.T @ residual)[0]
    return SceneParameters(x, d, min(max(q + _LIKELY_Q_STEP * float(step), 0.0), 1.0))
