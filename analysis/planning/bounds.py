"""The least error that an unbiased estimate of a pair's separation can have."""

import math
from typing import NamedTuple

import numpy as np
from scipy.constants import Planck, speed_of_light

from ...config.analysis import AnalysisSettings
from ...config.channels import FUNDAMENTAL, MODE_CHANNELS, POWER, SOURCES
from ..calibration import Calibration
from ..curves import SceneParameters
from ..inference.estimation import known_region
from ..models.robust import CONDITIONING, RobustModel
from ..photons.fisher import ONE_SOURCE_SPREAD, direct_imaging_information
from ..photons.measurement import MAX_SEPARATION, Pair
from .noise import SampleNoise

NO_PHOTON_NUMBER = (
    "The quantum bound and ideal direct imaging need the number of photons. For voltages, set "
    "analysis.wavelength, and either use a power meter or set analysis.volts_per_watt."
)


class Bounds(NamedTuple):
    """Standard deviations. The last three are NaN if the number of photons is unknown."""

    rig_um: float  # Cramér and Rao's, from the calibration's slopes and the noise alone
    with_drift_um: float  # and with drift and the calibration's own error
    photons: float
    quantum_um: float  # both of these know the centroid and q
    direct_imaging_um: float


def bounds(
    model: RobustModel,
    noise: SampleNoise,
    settings: AnalysisSettings,
    scene: SceneParameters,
    power: float,
    samples: float,
    photons: float = math.nan,
) -> Bounds:
    """The brightness is unknown, and the centroid and q are as known as `settings` say."""
    (x_um, d_um, q), curves = scene, model.curves.scaled(power)
    signal, places_um = curves.mixture(*scene), (x_um - d_um / 2, x_um + d_um / 2)
    first, second = map(curves.at, SOURCES, places_um)
    left, right = map(curves.slope, SOURCES, places_um)
    by_separation = ((1 - q) * right - q * left) / 2

    # What is unknown disturbs the signal as noise would, as far as its prior allows.
    region = known_region(model.prior.pair, settings.estimation, model.range_um)
    covariance = np.outer(signal, signal)
    for prior, slope in (
        (region.centroid_um, q * left + (1 - q) * right),
        (region.q, first - second),
    ):
        variance = min((prior.high - prior.low) ** 2 / 12, prior.sigma**2)
        covariance += variance * np.outer(slope, slope)
    own = noise.variance(*scene, power) / samples + (CONDITIONING * signal) ** 2
    covariance += np.diag(own)
    rig_um, with_drift_um = (
        _error(float(by_separation @ np.linalg.solve(each, by_separation)))
        for each in (covariance, covariance + model.budget.at(signal, power, scene).usual)
    )

    # No scene can show by how much each source's axis is off.
    with_drift_um = math.hypot(with_drift_um, *[model.calibration.axis_error_um] * len(SOURCES))

    sigma_um = model.calibration.rayleigh_limit_um / 2
    camera = direct_imaging_information(Pair(min(abs(d_um) / sigma_um, MAX_SEPARATION), 1 - q))
    ideal_um = (sigma_um * _error(photons * each) for each in (ONE_SOURCE_SPREAD, camera))
    return Bounds(rig_um, with_drift_um, photons, *ideal_um)


def photons_per_sample(
    calibration: Calibration, settings: AnalysisSettings, rate_hz: float, power_meter: bool = False
) -> float:
    """From one source as bright as in the calibration; NaN if nothing tells."""
    curves = calibration.response.curves
    on_axis = curves.mixture(float(np.mean(calibration.nulls_um)), 0.0, 0.5)
    light = dict(zip(calibration.channels, on_axis.tolist(), strict=True))
    if calibration.scan.unit == "counts":
        return sum(light.get(name, 0.0) for name in MODE_CHANNELS)
    if settings.volts_per_watt:
        power_w = light[FUNDAMENTAL] / settings.volts_per_watt
    else:
        power_w = light.get(POWER, math.nan) if power_meter else math.nan
    photon_j = Planck * speed_of_light / (1e-9 * (settings.wavelength_nm or math.nan))
    return power_w / photon_j / rate_hz


def _error(information: float) -> float:
    return math.inf if information <= 0 else 1 / math.sqrt(information)
