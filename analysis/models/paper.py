"""The likelihood as published: exact curves, and noise that averages down for ever."""

from dataclasses import replace

import numpy as np

from ...config.analysis import AnalysisSettings
from ...config.channels import SOURCES
from ...config.errors import InputError
from ..calibration import Calibration
from ..curves import Curves
from ..inference.estimation import known_region
from ..inference.evidence import Effort, GaussianLikelihood
from ..inference.hypotheses import Comparison
from ..inference.prior import fit_prior
from ..moments import Moments
from ..scan import DARK
from ..verdict.assessment import Assessment, Intensity, conclude

EFFORT = Effort(tolerance=0.02, max_cells=30_000)


class PaperModel:
    def __init__(
        self,
        calibration: Calibration,
        settings: AnalysisSettings,
        channels: tuple[str, ...],
        has_power: bool,
    ) -> None:
        self.calibration, self.settings = calibration, settings
        self.channels = tuple(name for name in channels if name != "power")
        self._range_um = calibration.usable_range_um(self.channels)
        self.prior = fit_prior(settings.prior, self._range_um, either_side=False)
        self._known = known_region(self.prior.pair, settings.estimation, self._range_um)
        darks = calibration.scan.readings[calibration.scan.source == DARK]
        read = np.isfinite(darks)
        self._dark = np.where(read, darks, 0).sum(axis=0) / np.maximum(read.sum(axis=0), 1)
        self._divides = has_power and "power" in calibration.channels
        self._curves = {each: self._splines(each) for each in {False, self._divides}}

    def _splines(self, divided: bool) -> Curves:
        scan, columns = self.calibration.scan, self.calibration.columns(self.channels)
        signal = scan.readings - self._dark
        with np.errstate(divide="ignore", invalid="ignore"):
            values = signal[:, columns] / (
                signal[:, [scan.channels.index("power")]] if divided else 1
            )
        points = []
        for source in SOURCES:
            rows = (scan.source == source) & np.isfinite(values).all(axis=1)
            x, index, counts = np.unique(
                scan.position_um[rows], return_inverse=True, return_counts=True
            )
            if len(x) < 4:
                raise InputError(f"source {source} has too few complete readings for a spline")
            sums = [np.bincount(index, column) for column in values[rows].T]
            points.append((x, np.transpose(sums) / counts[:, None]))
        return Curves.interpolating(points)

    @np.errstate(all="ignore")
    def likelihood(self, moments: Moments) -> GaussianLikelihood:
        divided = self._divides and "power" in moments.channels
        names = [*self.channels, *["power"] * divided]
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

    def assess(self, moments: Moments) -> Assessment:
        absent = [name for name in self.channels if name not in moments.channels]
        if absent or not moments.count:
            reason = f"No readings of {', '.join(absent or self.channels)}."
            return Assessment("misfit", reason, moments.count)
        likelihood = self.likelihood(moments)
        errors = np.sqrt(np.maximum(np.diag(likelihood.covariance), 0))
        for fault, where in (
            ("not finite", ~(np.abs(likelihood.mean) + errors < 1e30)),
            ("without variance", errors <= 1e-14 * np.abs(likelihood.mean) + 1e-30),
        ):
            if where.any():
                names = ", ".join(np.array(self.channels)[where])
                return Assessment("misfit", f"The samples of {names} are {fault}.", moments.count)
        comparison = Comparison(likelihood, self.prior, EFFORT)
        assessment = conclude(
            comparison, moments.count, self.settings.decision_posterior, self._known
        )
        predicted = likelihood.curves.mixture(*likelihood.best_fit(comparison.best)[0])
        rows = np.transpose([likelihood.mean, predicted, errors]).tolist()
        intensities = {name: Intensity(*row) for name, row in zip(self.channels, rows, strict=True)}
        return replace(assessment, intensities=intensities)
