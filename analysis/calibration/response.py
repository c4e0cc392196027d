"""What a scan teaches about a rig: its curves, how well they are known, and how it drifts.

A reading of channel c is  brightness × curve_c(position) + offset_c,  disturbed in three ways:
by a constant (a dark level), in proportion to the optical field (crosstalk; for the quadrant, its
zero), and in proportion to the signal (a gain). Each has a part that is new in every dwell and a
part that wanders in time. Errors of brightness and of position are common to all channels.

That is a linear mixed model. Its variances are found by restricted maximum likelihood, under weak
priors that take over where a scan says little, as a single pass does about slow drift.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...config.channels import SOURCES, Channel, describe
from ..curves import Curves
from .beams import Beams
from .dwells import Dwells
from .frame import Frame, common_frame, nulls_um
from .slow_drift import SlowDrift
from .smoothing import CURVE_VARIANCE, Basis, FirstFit, by_source, curves_of

OFFSET, FIELD, GAIN = range(3)

_ROUNDS = 4
_BRIGHTNESS_ERROR = 0.01
_USUAL_STAGE_ERROR_WIDTHS = 3.05e-4
# The rms changes over a night on a usual rig: 0.0015 rad of tilt across a waist, 0.03 % of waist,
# 0.001 waists of pointing, and what crosstalk passes on. Those of a port are fields, by its order.
_NIGHT_GAIN = 0.005
_NIGHT_FIELDS = (0.0, 7.5e-4, 2.5e-4, 6e-5)
_NIGHT_QUADRANT_WIDTHS = 1e-3
_NIGHT_OVER_SCAN = 25.0  # that change's variance, over the variance within a scan
_USUAL_FLOOR, _LEAST_FLOOR = 1e-3, 1e-4  # a dim port's share of the light
_LEAST_RISE = 2e-3  # of the light, for a port's rise over the scan to show its gain
_USUAL_SPREAD = (1.2, 1.0, 0.7)  # of the logs of those, by kind
_CAUTION = 0.3  # standard errors added to the log of a learnt variance
_UNTIMED_MARGIN = 1.5  # for the part of the drift that has gone into the curves
_LEAST_DRIFT = 0.2  # of the usual: no scan shows drift that is slower than itself
_LEAST_VISIT = 0.1  # of the dwells' noise, whatever wander seems to explain
_OUTLIER_CHI2_PER_CHANNEL = 8.0


@dataclass(frozen=True, eq=False)
class Response:
    """In the scan's unit, for the mean brightness of its two sources."""

    curves: Curves  # without offsets
    offset: np.ndarray
    frame: Frame
    basis: Basis  # of commanded positions
    covariance: np.ndarray  # of (channel, source 1's terms + source 2's + offset), twice
    drift: np.ndarray  # variances: (OFFSET, FIELD, GAIN) x channel, each times its `pattern`
    dwell_noise: np.ndarray  # likewise, of the part that is new in every dwell
    visit_noise: np.ndarray  # of that part, less the noise that a window measures for itself
    usual_night: np.ndarray  # of the change over a night, on a usual rig
    memory_s: float  # of the drift
    span_s: float  # of the scan
    full_scale: np.ndarray  # roughly what each channel would read of all the light
    per_field: np.ndarray  # the FIELD variance from a unit field; for a position, from a width
    interferes: np.ndarray  # whether a channel's FIELD grows with its own field
    stage_error_um: float
    pointing_drift_um: float
    outliers: int
    nulls_um: tuple[float, float]  # for each source, where HG10 is darkest

    def pattern(self, signal: np.ndarray, brightness: float, columns: list[int]) -> np.ndarray:
        """How each kind of variance scales in these channels, for a signal without offsets."""
        return _patterns(signal, np.asarray(brightness), self.interferes[columns])


def _patterns(signal: np.ndarray, brightness: np.ndarray, interferes: np.ndarray) -> np.ndarray:
    field = np.where(interferes, np.abs(signal), brightness) * brightness
    return np.array([np.ones_like(signal), field, signal**2])


def _scales(curve: Curves, beams: Beams, channel: Channel) -> tuple[float, float]:
    """A channel's `full_scale` and `per_field`."""
    width_um, centre_um = beams.width_um, beams.centres_um[0]
    x_um = np.clip(centre_um + width_um * np.array([-1, 0, 1]), *curve.range_um)
    left, middle, right = np.mean([curve.at(source, x_um)[:, 0] for source in SOURCES], axis=0)
    if channel.role == "position":
        full_scale = max(abs(curve.slope(1, x_um[1])[0]) * width_um, 1.0)
        return full_scale, full_scale**2
    if not channel.order:
        return 1.0, 0.0  # a change of field is one of gain
    order, t = channel.mode[0], ((x_um[[0, 2]] - centre_um) / width_um) ** 2
    ideal, rise = (
        float(np.sum(np.exp(-t) * t**order)) / math.factorial(order),
        left + right - 2 * middle,
    )
    shown = order and ideal > _LEAST_RISE and rise > 0
    full_scale = max(rise / ideal if shown else abs(middle) / _USUAL_FLOOR, 1.0)
    floor = max(curve.coefficients[:, :, 0].min(), _LEAST_FLOOR * full_scale)
    return full_scale, 4 * full_scale * (floor if channel.mode == (1, 0) else 1.0)


class _Fit:
    """The iteration. Signals are in units of each channel's largest, as dwells x channels."""

    def __init__(self, dwells: Dwells, beams: Beams, first: FirstFit) -> None:
        self.read = np.isfinite(dwells.mean)
        self.values = np.where(self.read, (dwells.mean - beams.dark) / first.scale, 0.0)
        self.brightness = beams.brightness[:, None]
        channels = [describe(name) for name in dwells.channels]
        # A shift is in phase with HG10's field and a tilt is not, so that one adds a constant.
        self.interferes = np.array([c.role == "port" and c.mode != (1, 0) for c in channels])
        self.shapes = by_source(dwells, beams, first.basis.at(dwells.position_um))
        self.slopes = by_source(dwells, beams, first.basis.slope(dwells.position_um))
        self.terms = self.shapes.shape[1]
        self.coefficients = first.coefficients
        self.offset_variance = np.where(beams.has_dark, 1.0, 1e-20)
        self.trust = np.ones((len(self.values), 1))
        self._linearise()

        curves = first.curves.scaled(1 / first.scale)
        scales = [_scales(curves.of([column]), beams, c) for column, c in enumerate(channels)]
        self.full_scale, self.per_field = np.transpose(scales)
        night = [
            _NIGHT_QUADRANT_WIDTHS if c.role == "position" else _NIGHT_FIELDS[c.order]
            for c in channels
        ]
        field, ones = self.per_field * np.square(night), np.ones(len(channels))
        self.usual_night = np.array([0 * ones, field, _NIGHT_GAIN**2 * ones])
        usual = np.maximum(self.usual_night / _NIGHT_OVER_SCAN, 1e-10 * (self.usual_night == 0))
        self.drift = SlowDrift(dwells.time_s, usual, np.outer(_USUAL_SPREAD, ones))
        self.usual_noise = usual * [[1.0], [0.1], [0.03]]
        self.noise = usual * 3
        self.usual_stage_variance = (_USUAL_STAGE_ERROR_WIDTHS * beams.width_um) ** 2
        self.stage_variance = self.usual_stage_variance
        self.residuals = np.where(self.read, self.values - self.signal, 0.0)
        self.freedom = np.full(len(field), max(1 - self.terms / len(self.values), 0.05))

    def _linearise(self) -> None:
        curves = self.coefficients[:, : self.terms].T
        self.signal, self.slope = self.shapes @ curves, self.slopes @ curves
        self.patterns = _patterns(self.signal, self.brightness, self.interferes)

    def _weights(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each dwell's inverse covariance, as diag(own) - common' common."""
        own = self.read * self.trust / np.einsum("kc,kic->ic", noise, self.patterns)
        common = []
        for error in (self.signal * _BRIGHTNESS_ERROR, self.slope * self.stage_variance**0.5):
            weighted = own * error - sum(u * (u * error).sum(1, keepdims=True) for u in common)
            common.append(weighted / np.sqrt(1 + (weighted * error).sum(1, keepdims=True)))
        return own, np.array(common)

    @staticmethod
    def _weigh(own: np.ndarray, common: np.ndarray, values: np.ndarray) -> np.ndarray:
        return own * values - (common * (common * values).sum(axis=2, keepdims=True)).sum(axis=0)

    def learn_noise(self, steps: int) -> None:
        """Scale each variance by the ratio of the scatter it should explain to that expected."""
        for step in range(steps):
            own, common = self._weights(self.noise)
            pull = self._weigh(own, common, self.residuals)
            expected = (own - (common**2).sum(axis=0)) * self.freedom
            seen = self.noise**2 * (self.patterns * pull**2 / self.trust).sum(axis=1)
            count = self.noise * (self.patterns * expected / self.trust).sum(axis=1)
            self.noise = (seen + 0.5 * self.usual_noise) / (count + 0.5)

            shift = (pull * self.slope).sum(axis=1)
            information = (self._weigh(own, common, self.slope) * self.slope).sum()
            self.shifts_um = self.stage_variance * shift
            count = self.stage_variance * information * self.freedom.mean()
            self.stage_variance = ((self.shifts_um**2).sum() + self.usual_stage_variance) / (
                count + 1
            )
            if step % 3 == 2:
                chi2 = (pull * self.residuals).sum(axis=1, keepdims=True) / self.trust
                limit = _OUTLIER_CHI2_PER_CHANNEL * (len(self.freedom) + 1)
                self.trust = np.minimum(limit / np.maximum(chi2, 1e-9), 1.0) ** 1.5
        self.drift.usual[OFFSET] = self.noise[OFFSET].clip(1e-12, 1e-8)

    def solve(self) -> None:
        """Fit curves, offsets and wander together, and learn how large the wander is."""
        rows, channels = self.values.shape
        knots, fixed = self.drift.hats.shape[1], self.terms + 1
        amplitudes = np.sqrt(self.patterns)
        amplitudes[GAIN] = self.signal
        design = np.empty((rows, channels, fixed + 3 * knots))
        design[:, :, : self.terms], design[:, :, self.terms] = self.shapes[:, None], 1.0
        design[:, :, fixed:] = np.einsum("kic,it->ickt", amplitudes, self.drift.hats).reshape(
            rows, channels, -1
        )
        size = design.shape[2]
        own, common = self._weights(self.noise + self.drift.unresolved())
        shared = (common[..., None] * design).reshape(2 * rows, -1)
        normal = -(shared.T @ shared)
        for c in range(channels):
            block = slice(c * size, (c + 1) * size)
            normal[block, block] += (design[:, c].T * own[:, c]) @ design[:, c]
        right = np.einsum("icp,ic->cp", design, self._weigh(own, common, self.values)).ravel()

        prior = np.zeros((channels, size))
        # Too tight a prior would shrink a curve and let a false drift of its gain make up for it.
        spread = 4 * np.mean(self.coefficients[:, : self.terms] ** 2, axis=1, keepdims=True)
        prior[:, : self.terms] = 1 / np.maximum(spread, CURVE_VARIANCE)
        prior[:, self.terms] = 1 / self.offset_variance
        normal.flat[:: len(normal) + 1] = np.diag(normal) * (1 + 1e-13) + prior.ravel()
        processes = np.arange(channels * size).reshape(channels, size)[:, fixed:]
        processes = processes.reshape(channels, 3, knots).swapaxes(0, 1)
        for _ in range(2):
            self._solve_once(normal, right, prior, processes)
        fitted = np.einsum("icp,cp->ic", design, self.coefficients)
        self.residuals = np.where(self.read, self.values - fitted, 0.0)
        self._linearise()

    def _solve_once(
        self, normal: np.ndarray, right: np.ndarray, prior: np.ndarray, processes: np.ndarray
    ) -> None:
        """`processes` indexes each wander's values at its knots among all the coefficients."""
        from scipy.linalg.lapack import dpotrf, dtrtri  # pyright: ignore

        precision, of_wander = normal.copy(), self.drift.precision()
        precision[processes[..., None], processes[..., None, :]] += of_wander
        factor, failed = dpotrf(precision.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        self.root = dtrtri(factor, lower=True, overwrite_c=True)[0]
        solution = self.root.T @ (self.root @ right)
        self.coefficients = solution.reshape(prior.shape)
        columns = self.root.T[processes]
        covariance = columns @ columns.swapaxes(-1, -2)
        self.drift.learn(solution[processes], covariance)

        # The share of the readings that the coefficients have not used up.
        variance = np.einsum("ij,ij->j", self.root, self.root).reshape(prior.shape)
        used = (1 - variance * prior).sum(axis=1) - (covariance * of_wander).sum(axis=(0, 2, 3))
        self.freedom = (1 - used / np.maximum(self.read.sum(axis=0), 1)).clip(0.02, 1)

    def covariance(self) -> np.ndarray:
        channels, fixed = len(self.freedom), self.terms + 1
        kept = self.root.reshape(len(self.root), channels, -1)[:, :, :fixed]
        kept = kept.reshape(len(self.root), -1)
        return (kept.T @ kept).reshape(channels, fixed, channels, fixed)


def fit_response(dwells: Dwells, beams: Beams, first: FirstFit) -> Response:
    fit = _Fit(dwells, beams, first)
    for _ in range(_ROUNDS):
        fit.learn_noise(steps=6)
        fit.solve()

    basis, scale = first.basis, first.scale
    terms = fit.coefficients[:, : fit.terms] * scale[:, None]
    frame = common_frame(curves_of(basis, dwells, terms), dwells.channels, beams)
    curves = curves_of(basis, dwells.shifted(frame.shifts_um), terms)
    units = np.array([scale**2, np.where(fit.interferes, scale, scale**2), np.ones_like(scale)])
    # A variance learnt from a few slow swings is uncertain, and too low is the worse mistake.
    drift = fit.drift.variance * np.exp(_CAUTION * fit.drift.log_error)
    drift = np.maximum(drift, _LEAST_DRIFT**2 * fit.drift.usual)
    # Wander too quick for the knots, or out of order, lands in the dwells' noise. Only in the
    # offsets of a timed scan is that mostly electronic noise, which a window measures for itself.
    unexplained = fit.noise.copy()
    if dwells.timed:
        unexplained = np.maximum(
            unexplained - fit.drift.between_knots(), _LEAST_VISIT * unexplained
        )
        unexplained[OFFSET] = np.minimum(unexplained[OFFSET], drift[OFFSET] / 2)
    else:
        unexplained *= _UNTIMED_MARGIN
    shifts = fit.shifts_um[dwells.lit]
    # What successive dwells share of their position error is the beam wandering, not the stage.
    shared = max(float(shifts[1:] @ shifts[:-1] / max(shifts @ shifts, 1e-30)), 0.0)
    return Response(
        curves=curves,
        offset=beams.dark + fit.coefficients[:, fit.terms] * scale,
        frame=frame,
        basis=basis,
        covariance=fit.covariance() * np.outer(scale, scale)[:, None, :, None],
        drift=drift * units,
        dwell_noise=fit.noise * units,
        visit_noise=unexplained * units,
        usual_night=fit.usual_night * units,
        memory_s=fit.drift.memory_s,
        span_s=float(np.ptp(dwells.time_s)),
        full_scale=fit.full_scale * scale,
        per_field=fit.per_field * units[FIELD],
        interferes=fit.interferes,
        stage_error_um=float(np.sqrt(fit.stage_variance * (1 - shared))),
        pointing_drift_um=float(np.sqrt(fit.stage_variance * shared)),
        outliers=int((fit.trust < 0.5).sum()),
        nulls_um=nulls_um(curves, dwells.channels, beams),
    )
