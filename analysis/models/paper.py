"""The likelihood as published: exact curves, and noise that averages down for ever."""

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import POWER, SOURCES
from ...config.errors import InputError
from ..calibration import Calibration
from ..curves import Curves, SceneParameters
from ..inference.evidence import Effort, GaussianLikelihood
from ..inference.prior import fit_prior
from ..moments import Moments
from ..reasons import Reason
from ..scan import DARK
from .counts import CountModel
from .robust import RobustModel

_SPLINE_POINTS = 4  # the fewest that fix a cubic


class PaperModel:
    guarded = either_side = False
    effort = Effort(tolerance=0.02, max_cells=30_000)
    extra_channels: tuple[str, ...] = ()
    least_channels = 1

    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings,
        channels: tuple[str, ...],
        present: tuple[str, ...],
    ) -> None:
        self.calibration, self.settings = calibration, settings
        self.channels = tuple(name for name in channels if name != POWER)
        unclipped = calibration.usable_range_um(self.channels, commanded=True)
        darks = calibration.scan.readings[calibration.scan.source == DARK]
        read = np.isfinite(darks)
        self._dark = np.where(read, darks, 0).sum(axis=0) / np.maximum(read.sum(axis=0), 1)
        self._divides = POWER in present and POWER in calibration.channels
        self._curves = {each: self._splines(each) for each in {False, self._divides}}
        # As published, positions are those commanded, with no common frame.
        low, high = self._curves[self._divides].range_um
        self.range_um = max(low, unclipped[0]), min(high, unclipped[1])
        self.prior = fit_prior(settings.prior, self.range_um, self.either_side)

    @property
    def robust(self) -> RobustModel:
        kind = CountModel if self.calibration.scan.unit == "counts" else RobustModel
        return kind(self.calibration, self.settings, self.channels)

    def _splines(self, divided: bool) -> Curves:
        scan, columns = self.calibration.scan, self.calibration.columns(self.channels)
        signal = scan.readings - self._dark
        with np.errstate(divide="ignore", invalid="ignore"):
            values = signal[:, columns] / (
                signal[:, [scan.channels.index(POWER)]] if divided else 1
            )
        points = []
        for source in SOURCES:
            rows = (scan.source == source) & np.isfinite(values).all(axis=1)
            x, index, counts = np.unique(
                scan.position_um[rows], return_inverse=True, return_counts=True
            )
            if len(x) < _SPLINE_POINTS:
                raise InputError(f"source {source} has too few complete readings for a spline")
            sums = [np.bincount(index, column) for column in values[rows].T]
            points.append((x, np.transpose(sums) / counts[:, None]))
        return Curves.interpolating(points)

    @np.errstate(all="ignore")
    def likelihood(self, moments: Moments) -> GaussianLikelihood:
        divided = self._divides and POWER in moments.channels
        names = [*self.channels, *[POWER] * divided]
        columns = moments.columns(names)
        mean = moments.mean[columns] - self._dark[self.calibration.columns(names)]
        scatter = moments.sample_covariance[np.ix_(columns, columns)]
        variance = np.diag(scatter)
        if divided:
            # The mean and variance of each row's ratio, to second order in the power's noise.
            ratio, power = mean[:-1] / mean[-1], mean[-1]
            shared, own = scatter[:-1, -1], scatter[-1, -1]
            variance = (variance[:-1] - 2 * ratio * shared + ratio**2 * own) / power**2
            mean = ratio + (ratio * own - shared) / power**2 * (1 - 1 / moments.count)
        counts = [moments.slow_counts.get(name, moments.count) for name in self.channels]
        return GaussianLikelihood(self._curves[divided], mean, np.diag(variance / counts))

    def unusable(self, moments: Moments) -> Reason | None:
        absent = [name for name in self.channels if name not in moments.channels]
        if absent or not moments.count:
            return Reason("not_read", channels=", ".join(absent or self.channels))
        likelihood = self.likelihood(moments)
        errors = np.sqrt(np.maximum(np.diag(likelihood.covariance), 0))
        for code, where in (
            ("not_finite", ~(np.abs(likelihood.mean) + errors < 1e30)),
            ("constant", errors <= 1e-14 * np.abs(likelihood.mean) + 1e-30),
        ):
            if where.any():
                return Reason(code, channels=", ".join(np.array(self.channels)[where]))
        return None

    def intensities(self, likelihood: GaussianLikelihood, scene: SceneParameters) -> np.ndarray:
        errors = np.sqrt(np.diag(likelihood.covariance))
        return np.array([likelihood.mean, likelihood.curves.mixture(*scene), errors])
