"""How a reference differs from what was foreseen, and whether drift can explain that."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...config.channels import QUAD_X, describe
from ..reasons import Reason
from ..scan import DARK
from .ageing import Reference
from .disturbances import DRIFTING, Disturbances
from .response import FIELD, GAIN, OFFSET

_FREE_BRIGHTNESS = 0.03  # about its estimate
_FREE_POSITION_WIDTHS = 0.03  # the quadrant tells where a beam is, wherever it was sent
_SHUTTER_LEAK = 3e-3  # of a source, in a dark
_DIMMEST = 0.01  # of the scan's brightness; less is a source that is off
_UNREAD = 1e6  # the error of a channel that was not read, in its full scale
_SETTLED_WIDTHS = 1e-4

# What no drift does at once. These are standard deviations, and a rig counts as touched at five.
_TOUCHED_SIGMAS = 5.0
_TOUCHED_NIGHTS = 2.5**2  # in variance, of the allowance for the time since the last look
_TOUCHED_GAIN = 0.006
_TOUCHED_FIELD = 8e-4  # in a port, of the whole field; for the quadrant's zero, in widths
_TOUCHED_OFFSET = 5e-5  # of the full scale
_EVEN_SWAP = 0.1  # by how much the two factors of a swap may fail to cancel


@dataclass(frozen=True)
class Innovation:
    measured: np.ndarray
    residual: np.ndarray  # less the prediction
    shapes: np.ndarray  # channel x state: what a unit of each adds
    noise: np.ndarray  # the covariance of all else: the reading, its brightness and its position
    cross: np.ndarray  # the covariance of the state with the residual
    precision: np.ndarray
    landed_um: float = 0.0  # from where the source was sent, by the quadrant

    @classmethod
    def of(
        cls,
        measured: np.ndarray,
        residual: np.ndarray,
        shapes: np.ndarray,
        noise: np.ndarray,
        covariance: np.ndarray,
    ) -> Self:
        cross = np.vecdot(covariance.reshape(-1, *shapes.shape), shapes)
        foreseen = np.einsum("cm,cmd->cd", shapes, cross.reshape(*shapes.shape, -1))
        return cls(measured, residual, shapes, noise, cross, _inverse(foreseen + noise))

    def under(self, covariance: np.ndarray) -> Self:
        return self.of(self.measured, self.residual, self.shapes, self.noise, covariance)

    @property
    def sigmas(self) -> np.ndarray:
        """How far each channel is from what the others predict."""
        return self.precision @ self.residual / np.sqrt(np.diag(self.precision))


def innovation_of(
    disturbances: Disturbances,
    reference: Reference,
    values: np.ndarray,
    covariance: np.ndarray,
    pace: np.ndarray,
) -> Innovation | None:
    """None for a reference that shows nothing: unlit, or outside the calibrated range."""
    calibration, names, curves = (
        disturbances.calibration,
        disturbances.channels,
        disturbances.curves,
    )
    source, width_um, known = reference.source, calibration.rayleigh_limit_um, values[:, :-DRIFTING]
    x_um = calibration.nulls_um[0] if source == DARK else reference.position_um
    if not curves.range_um[0] <= x_um <= curves.range_um[1]:
        return None
    dark = disturbances.offset + np.vecdot(disturbances.of_dark, known)
    light = curves.at(source or 1, x_um)
    measured = np.array([reference.mean.get(name, math.nan) for name in names])
    brightness = float(source != DARK)
    if reference.mean and source != DARK:
        steady = [describe(name).order == 0 for name in names] & np.isfinite(measured)
        ratios = ((measured - dark) / light)[steady]
        brightness = float(np.median(ratios)) if len(ratios) else 0.0
        if not ratios.max(initial=0.0) > _DIMMEST:
            return None

    usual = calibration.response.pattern(brightness * light, brightness, calibration.columns(names))
    variance = np.array([reference.variance.get(name, 0.0) for name in names])
    variance = np.where(variance > 0, variance, (disturbances.reading_noise * usual).sum(axis=0))
    if reference.mean:
        variance[np.isnan(measured)] = (_UNREAD * disturbances.full_scale[np.isnan(measured)]) ** 2
    free_um = _FREE_POSITION_WIDTHS * width_um
    if QUAD_X not in names:
        free_um = disturbances.position_error_um(reference.age_s)

    found = None
    for _ in range(5):  # Gauss and Newton's steps in position and brightness
        of_light, slope = disturbances.of_light(source or 1, x_um), curves.slope(source or 1, x_um)
        light = curves.at(source or 1, x_um) + np.vecdot(of_light, known)
        shapes = np.zeros_like(values)
        shapes[:, :-DRIFTING] = disturbances.of_dark + brightness * of_light
        own = variance + np.vecdot(pace * disturbances.visit, shapes[:, :DRIFTING] ** 2)
        spread = _SHUTTER_LEAK if source == DARK else _FREE_BRIGHTNESS * brightness
        free = np.array([light * spread, slope * brightness * free_um])
        residual = np.nan_to_num(measured - dark - brightness * light)
        if source != DARK and QUAD_X not in names:
            own += 2 * (brightness * disturbances.full_scale * (free_um / width_um) ** 2) ** 2
        found = Innovation.of(measured, residual, shapes, np.diag(own) + free.T @ free, covariance)
        brighter, moved_um = free @ found.precision @ residual * [spread, free_um]
        settled = abs(moved_um) < _SETTLED_WIDTHS * width_um and abs(brighter) < 1e-3 * brightness
        if source == DARK or QUAD_X not in names or settled:
            break
        brightness = max(brightness + brighter, _DIMMEST)
        x_um = float(np.clip(x_um + moved_um, *curves.range_um))
    return found and replace(found, landed_um=x_um - reference.position_um)


def touched(
    disturbances: Disturbances, reference: Reference, found: Innovation, lag_s: float
) -> Reason | None:
    """What has happened to the rig, if this reference is far beyond any drift."""
    full_scale = disturbances.full_scale
    sudden = _TOUCHED_NIGHTS * (disturbances.slow(lag_s) + disturbances.scan)
    sudden[:, OFFSET] += (_TOUCHED_OFFSET * full_scale) ** 2
    sudden[:, GAIN] += _TOUCHED_GAIN**2
    sudden[:, FIELD] += disturbances.per_field * _TOUCHED_FIELD**2
    room = np.vecdot(sudden, found.shapes[:, :DRIFTING] ** 2)
    precision = _inverse(_inverse(found.precision) + np.diag(room))
    if np.abs(replace(found, precision=precision).sigmas).max() < _TOUCHED_SIGMAS:
        return None
    return _culprit(disturbances, reference, found.measured, room)


def _culprit(
    disturbances: Disturbances,
    reference: Reference,
    measured: np.ndarray,
    room: np.ndarray,
) -> Reason:
    """Judged where the source was sent, since a faulty channel misleads the fit of its place."""
    names, source = disturbances.channels, reference.source
    if source == DARK:
        worst = np.nanargmax((measured - disturbances.offset) ** 2 / room)
        return Reason("dark_changed", channel=names[worst])
    light = disturbances.curves.at(source, reference.position_um)
    slope = disturbances.curves.slope(source, reference.position_um)
    slope = slope * 3 * disturbances.position_error_um(reference.age_s)

    def chi2(readings: np.ndarray, *aside: int) -> float:
        kept = np.isfinite(readings) & ~np.isin(range(len(names)), aside)
        signal = (readings - disturbances.offset)[kept]
        free = np.array([light, slope])[:, kept]
        precision = _inverse(np.diag(room[kept]) + free.T @ free)
        return float((signal - light[kept]) @ precision @ (signal - light[kept]))

    swaps, signal = {}, measured - disturbances.offset
    steady = [describe(name).order == 0 for name in names]
    ratios = signal / light / np.nanmedian((signal / light)[steady])
    for first, second in itertools.combinations(range(len(names)), 2):
        cables = measured.copy()
        cables[[first, second]] = measured[[second, first]]
        # With fibres swapped, one reading is too high by the factor that the other is low.
        even = abs(ratios[first] * ratios[second] - 1) < _EVEN_SWAP < abs(ratios[first] - 1) / 2
        swaps[first, second] = min(chi2(cables), chi2(measured, first, second) if even else np.inf)
    alone = [chi2(measured, aside) for aside in range(len(names))]
    (first, second), worst = min(swaps, key=swaps.__getitem__), int(np.argmin(alone))
    if swaps[first, second] < min(len(names), alone[worst] + 1):
        return Reason("swapped", first=names[first], second=names[second])
    return Reason("touched", source=source, channel=names[worst])


def _inverse(covariance: np.ndarray) -> np.ndarray:
    scale = np.outer(*[np.sqrt(np.diag(covariance))] * 2)
    inverse = np.linalg.inv(covariance / scale) / scale
    return (inverse + inverse.T) / 2
