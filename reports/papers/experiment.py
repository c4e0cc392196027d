"""The first paper's experiment, on the simulated rig with its default settings."""

from dataclasses import dataclass, replace
from typing import Self, cast

from numpy.typing import NDArray

from ...analysis.calibration import Calibration, CalibrationInfo
from ...analysis.calibration.ageing import Timing
from ...analysis.curves import Curves
from ...analysis.discrimination import Discriminator
from ...analysis.inference.evidence import GaussianLikelihood
from ...analysis.models.paper import PaperModel
from ...analysis.moments import Moments
from ...analysis.planning.known_scene import KnownScene
from ...analysis.scan import Scan
from ...config.analysis import AnalysisSettings
from ...config.bench import BenchSettings
from ...config.channels import X_MODE_CHANNELS
from ...simulators.synthetic import SyntheticRig, SyntheticScene

_SEPARATION_UM, _CENTROID_UM, _Q = 19.63, -1.06, 0.501
JUST_AFTER = Timing.at(0.0)  # the scenes follow the scan at once


@dataclass(frozen=True, eq=False)
class Experiment:
    """A calibration, then one second of each illumination."""

    calibration: Calibration
    scenes: dict[str, SyntheticScene]
    rate_hz: float

    @classmethod
    def simulate(cls, seed: int, dwell_s: float = 1.0) -> Self:
        rig = SyntheticRig(BenchSettings(seed=seed))
        scan = Scan(**rig.scan(dwell_s=dwell_s)._asdict())
        scenes = {
            "source_1": rig.single(1, _CENTROID_UM - _SEPARATION_UM / 2, duration_s=1.0),
            "source_2": rig.single(2, _CENTROID_UM + _SEPARATION_UM / 2, duration_s=1.0),
            "both": rig.pair(_CENTROID_UM, _SEPARATION_UM, duration_s=1.0),
        }
        return cls(Calibration.fit(scan, CalibrationInfo(simulated=True)), scenes, rig.rate_hz)

    def moments(self, samples: NDArray) -> Moments:
        return Moments.from_samples(self.calibration.channels, samples, self.rate_hz)

    def likelihood(self, samples: NDArray) -> GaussianLikelihood:
        model = PaperModel(
            self.calibration,
            AnalysisSettings(model="paper"),
            X_MODE_CHANNELS,
            self.calibration.channels,
        )
        return model.likelihood(self.moments(samples))

    def robust_likelihood(self, samples: NDArray) -> GaussianLikelihood | None:
        """None if the robust model finds that nothing fits."""
        posterior = (
            Discriminator(self.calibration).assess(self.moments(samples), JUST_AFTER).posterior
        )
        return posterior and cast(GaussianLikelihood, posterior.integral.likelihood)

    def known_scene(self) -> KnownScene:
        """With the noise of one sample, which is what the paper's 6 µm seems to be for."""
        columns = self.calibration.columns(X_MODE_CHANNELS)
        variance = self.scenes["both"].samples[:, columns].var(axis=0, ddof=1)
        return KnownScene(self.calibration.response.curves.of(columns), variance, _CENTROID_UM, _Q)


def second_for_both(curves: Curves) -> Curves:
    return replace(curves, coefficients=curves.coefficients[[1, 1]])
