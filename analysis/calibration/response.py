"""What a scan teaches about a rig: its curves, how well they are known, and how it drifts.

A reading of channel c is  brightness × curve_c(position) + offset_c,  disturbed in three ways:
by a constant (a dark level), in proportion to the optical field (crosstalk; for the quadrant, its
zero), and in proportion to the signal (a gain). Each has a part that is new in every dwell and a
part that wanders in time. Errors of brightness and of position are common to all channels.

That is a linear mixed model. Its variances are found by restricted maximum likelihood, under weak
priors that take over where a scan says little, as a single pass does about slow drift.
"""

from dataclasses import dataclass

import numpy as np

from ...config.channels import FIRST_ORDER, MODE_CHANNELS, SOURCES, describe
from ..curves import Curves
from .beams import Beams
from .dwells import Dwells
from .slow_drift import SlowDrift
from .smoothing import CURVE_VARIANCE, Basis, FirstFit, by_source

OFFSET, FIELD, GAIN = range(3)

_ROUNDS = 4
_BRIGHTNESS_ERROR = 0.01
_USUAL_STAGE_ERROR_WIDTHS = 3.05e-4
_USUAL_QUADRANT_DRIFT_WIDTHS = 2.14e-4
_USUAL_DRIFT = 1e-3  # of a gain, or of a crosstalk floor
_USUAL_SPREAD = (1.2, 1.0, 0.7)  # of the logs of those, by kind
_CAUTION = 0.3  # standard errors added to the log of a learnt variance
_UNTIMED_MARGIN = 1.5  # for the part of the drift that has gone into the curves
_LEAST_DRIFT = 0.2  # of the usual: no scan shows drift that is slower than itself
_OUTLIER_CHI2_PER_CHANNEL = 8.0


@dataclass(frozen=True, eq=False)
class Response:
    """In the scan's unit, for the mean brightness of its two sources."""

    curves: Curves  # without offsets
    offset: np.ndarray
    basis: Basis
    covariance: np.ndarray  # of (channel, source 1's terms + source 2's + offset), twice
    drift: np.ndarray  # variances: (OFFSET, FIELD, GAIN) x channel, each times its `pattern`
    dwell_noise: np.ndarray  # likewise, of the part that is new in every dwell
    is_mode: np.ndarray  # per channel
    stage_error_um: float
    pointing_drift_um: float
    outliers: int
    nulls_um: tuple[float, float]  # for each source, where HG10 is darkest

    def pattern(self, signal: np.ndarray, brightness: float, columns: list[int]) -> np.ndarray:
        """How each kind of variance scales in these channels, for a signal without offsets."""
        return _patterns(signal, np.asarray(brightness), self.is_mode[columns])

    def curve_covariance(self, weights: np.ndarray, columns: list[int]) -> np.ndarray:
        """The fitting error of signals that are `weights` (rows x terms) times the coefficients."""
        per_pair = np.einsum("aibr,ri->ab", self.covariance @ weights.T, weights)
        return per_pair[np.ix_(columns, columns)]

    def weights(self, first: float, x1_um: float, second: float, x2_um: float) -> np.ndarray:
        """The weights that give the two sources at these brightnesses and positions, and offset."""
        one, two = self.basis.at([x1_um, x2_um])
        return np.concatenate([first * one, second * two, [1.0]])


def _patterns(signal: np.ndarray, brightness: np.ndarray, is_mode: np.ndarray) -> np.ndarray:
    field = np.where(is_mode, np.abs(signal), brightness) * brightness
    return np.array([np.ones_like(signal), field, signal**2])


class _Fit:
    """The iteration. Signals are in units of each channel's largest, as dwells x channels."""

    def __init__(self, dwells: Dwells, beams: Beams, first: FirstFit) -> None:
        self.read = np.isfinite(dwells.mean)
        self.values = np.where(self.read, (dwells.mean - beams.dark) / first.scale, 0.0)
        self.brightness = beams.brightness[:, None]
        self.is_mode = np.isin(dwells.channels, MODE_CHANNELS)
        self.shapes = by_source(dwells, beams, first.basis.at(dwells.position_um))
        self.slopes = by_source(dwells, beams, first.basis.slope(dwells.position_um))
        self.terms = self.shapes.shape[1]
        self.coefficients = first.coefficients
        self.offset_variance = np.where(beams.has_dark, 1.0, 1e-20)
        self.trust = np.ones((len(self.values), 1))
        self._linearise()

        lit = dwells.lit
        floor = np.abs(self.signal[lit] / self.brightness[lit]).min(axis=0) + 1e-4
        zero_drift = (
            np.abs(self.slope).max(axis=0) * _USUAL_QUADRANT_DRIFT_WIDTHS * beams.width_um + 1e-5
        )
        field = np.where(self.is_mode, _USUAL_DRIFT**2 * floor, zero_drift**2)
        orders = np.array([describe(name).order for name in dwells.channels])
        field[orders == 0] = 1e-10  # same as a gain
        field[orders == 2] *= 16  # they follow the beam's waist
        ones = np.ones_like(field)
        usual = np.array([1e-10 * ones, field, _USUAL_DRIFT**2 * ones])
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
        self.patterns = _patterns(self.signal, self.brightness, self.is_mode)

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
    low, high = dwells.range_um([])
    pieces = int(np.clip(8 * len(basis), 16, 400))
    knots = np.linspace(low, high, pieces + 1)
    terms = fit.coefficients[:, : fit.terms] * scale[:, None]
    per_source = terms.reshape(len(scale), len(SOURCES), -1).transpose(1, 2, 0)
    units = np.array([scale**2, np.where(fit.is_mode, scale, scale**2), np.ones_like(scale)])
    # A variance learnt from a few slow swings is uncertain, and too low is the worse mistake.
    drift = fit.drift.variance * np.exp(_CAUTION * fit.drift.log_error)
    drift = np.maximum(drift, _LEAST_DRIFT**2 * fit.drift.usual)
    # Wander too quick for the knots, or out of order, lands in the dwells' noise. Only in the
    # offsets of a timed scan is that mostly electronic noise, which a window measures for itself.
    unexplained = fit.noise.copy()
    if dwells.timed:
        unexplained[OFFSET] = np.minimum(fit.noise[OFFSET], drift[OFFSET] / 2)
    else:
        unexplained *= _UNTIMED_MARGIN
    shifts = fit.shifts_um[dwells.lit]
    # What successive dwells share of their position error is the beam wandering, not the stage.
    shared = max(float(shifts[1:] @ shifts[:-1] / max(shifts @ shifts, 1e-30)), 0.0)
    curves = Curves.through(knots, basis.at(knots) @ per_source, basis.slope(knots) @ per_source)
    return Response(
        curves=curves,
        offset=beams.dark + fit.coefficients[:, fit.terms] * scale,
        basis=basis,
        covariance=fit.covariance() * np.outer(scale, scale)[:, None, :, None],
        drift=(drift + unexplained) * units,
        dwell_noise=fit.noise * units,
        is_mode=fit.is_mode,
        stage_error_um=float(np.sqrt(fit.stage_variance * (1 - shared))),
        pointing_drift_um=float(np.sqrt(fit.stage_variance * shared)),
        outliers=int((fit.trust < 0.5).sum()),
        nulls_um=(_null_um(curves, dwells, beams, 1), _null_um(curves, dwells, beams, 2)),
    )


def _null_um(curves: Curves, dwells: Dwells, beams: Beams, source: int) -> float:
    centre_um = beams.centres_um[source - 1]
    if FIRST_ORDER not in dwells.channels:
        return centre_um
    ends_um = np.clip(centre_um + beams.width_um * np.array([-0.5, 0.5]), *curves.range_um)
    x_um = np.linspace(*ends_um, 30_001)
    return float(x_um[curves.of([dwells.channels.index(FIRST_ORDER)]).at(source, x_um).argmin()])
