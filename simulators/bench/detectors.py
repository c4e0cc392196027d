"""From light to volts: noise, bandwidth, gain, offset, mains pick-up and the converter."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtbtrs  # pyright: ignore[reportAttributeAccessIssue]

from ...config.bench import DetectorSettings
from ...config.channels import CHANNELS, QUAD_SUM, QUADRANT_CHANNELS, describe

# Volts for one source's whole power: nothing clips anywhere on a scan, nor near the axis
# with both sources at full power.
_PORT_GAINS = (4.0, 20.0, 32.0, 40.0)  # by order
_OTHER_GAINS = {"position": 4.0, "quadrant sum": 4.0, "power": 3.0}
_GAINS = {c.name: _OTHER_GAINS.get(c.role) or _PORT_GAINS[c.order] for c in map(describe, CHANNELS)}
_LIT_BY = [CHANNELS.index(QUAD_SUM if name in QUADRANT_CHANNELS else name) for name in CHANNELS]


class Detectors:
    def __init__(self, settings: DetectorSettings, rng: np.random.Generator) -> None:
        self.settings = settings
        self.gains: dict[str, float] = {**_GAINS, **settings.gains}
        self.gains_v = np.array([self.gains[name] for name in CHANNELS])
        self.offsets_v = settings.offset_v * rng.standard_normal(len(CHANNELS))
        self._mains_v = settings.mains_v * rng.uniform(0.5, 1.5, len(CHANNELS))
        self._rng = rng
        self._last_filtered: NDArray | None = None

    def volts(
        self, light: NDArray, times_s: NDArray, rate_hz: float, gains_v: NDArray, dark_v: NDArray
    ) -> NDArray:
        """Digitised volts by `CHANNELS`, for light of sources by times by `CHANNELS`."""
        settings = self.settings
        kept = math.exp(-2 * math.pi * settings.bandwidth_hz / rate_hz)
        # The amplifier averages noise down; the settings give what is left after it.
        boost = math.sqrt((1 + kept) / (1 - kept))
        flicker = self._rng.standard_normal((*light.shape[:2], 1))
        total = (light * (1 + boost * settings.laser_noise * flicker)).sum(axis=0)
        shot_v2 = (settings.shot_noise * gains_v) ** 2 * np.abs(total[:, _LIT_BY])
        noise_v = boost * np.sqrt(settings.noise_v**2 + shot_v2)
        signal_v = total * gains_v + noise_v * self._rng.standard_normal(total.shape)

        volts = self._low_pass(signal_v, kept) + (self.offsets_v + dark_v)
        hum = np.sin(2 * math.pi * settings.mains_frequency_hz * times_s)
        volts += hum[:, None] * self._mains_v
        step_v = 2 * settings.range_v / 2**settings.bits
        return np.clip(np.rint(volts / step_v) * step_v, -settings.range_v, settings.range_v)

    def restart(self) -> None:
        """The next samples do not follow on from the last."""
        self._last_filtered = None

    def _low_pass(self, signal_v: NDArray, kept: float) -> NDArray:
        # y[n] - kept y[n-1] = (1 - kept) x[n] is a banded triangular system. LAPACK solves it
        # without scipy.signal, whose import alone takes most of a second.
        before_v = signal_v.mean(axis=0) if self._last_filtered is None else self._last_filtered
        driven_v = (1 - kept) * signal_v
        driven_v[0] += kept * before_v
        bands = np.repeat([[1.0], [-kept]], len(signal_v), axis=1)
        filtered_v, _ = dtbtrs(bands, driven_v, uplo="L", diag="U")
        self._last_filtered = filtered_v[-1].copy()
        return filtered_v
