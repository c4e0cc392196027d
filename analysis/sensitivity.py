"""How the verdict on one set of samples moves with the choices that an analyst is free to make."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..config.analysis import AnalysisSettings
from ..config.channels import QUAD_SUM, QUAD_X, QUADRANT_CHANNELS
from ..config.errors import InputError
from .calibration import Calibration
from .calibration.ageing import Timing
from .discrimination import Discriminator
from .moments import Moments
from .verdict.assessment import Assessment

SENSITIVITY_ROWS = 1_000_000  # shorter windows are tried on this many of a scene's first samples
_MAX_WINDOWS = 20
_LEAST_WINDOW = 50


@dataclass(frozen=True)
class Variation:
    """One choice changed. There are several assessments where the window is shortened."""

    setting: str
    value: str
    assessments: tuple[Assessment, ...] = ()
    refused: str = ""  # why there is none

    @property
    def verdicts(self) -> dict[str, int]:
        return dict(Counter(each.verdict for each in self.assessments).most_common())

    @property
    def log_bayes_factor(self) -> float | None:
        """The median over the windows."""
        return _median([each.log_bayes_factor for each in self.assessments])

    @property
    def separation_um(self) -> float | None:
        return _median([a.separation_um and a.separation_um.estimate for a in self.assessments])

    def to_json(self) -> dict[str, Any]:
        names = ("setting", "value", "verdicts", "log_bayes_factor", "separation_um", "refused")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        counts = [f"{verdict} ({count})" for verdict, count in self.verdicts.items()]
        outcome = self.assessments[0].verdict if len(self.assessments) == 1 else ", ".join(counts)
        if self.log_bayes_factor is not None:
            outcome += f"; log Bayes factor {self.log_bayes_factor:.1f}"
        return f"{self.setting:15} {self.value:22} {outcome or self.refused}"


@dataclass(frozen=True, repr=False)
class SensitivityReport:
    baseline: Assessment
    variations: tuple[Variation, ...]

    @property
    def stable(self) -> bool:
        """Whether every variation, in most of its windows, gives the baseline's verdict."""
        usual = (next(iter(each.verdicts)) for each in self.variations if each.assessments)
        return all(verdict == self.baseline.verdict for verdict in usual)

    def to_json(self) -> dict[str, Any]:
        return {"stable": self.stable, "variations": [each.to_json() for each in self.variations]}

    def __repr__(self) -> str:
        return "\n".join(map(str, [Variation("as set", "", (self.baseline,)), *self.variations]))


def sensitivity_report(
    calibration: Calibration,
    settings: AnalysisSettings,
    channels: Sequence[str],
    samples: np.ndarray,
    rate_hz: float,
    clip_v: Mapping[str, float] | None = None,
    whole: Moments | None = None,
    timing: Timing | None = None,
) -> SensitivityReport:
    """`samples` is rows x channels. Give their moments as `whole` if they include slow readings."""
    whole = whole or Moments.from_samples(channels, samples, rate_hz, clip_v)
    baseline = Discriminator(calibration, settings, whole.channels)
    variations = []
    for setting, value, changed in _other_settings(baseline):
        try:
            assessment = baseline.with_settings(changed).assess(whole, timing)
            variations.append(Variation(setting, value, (assessment,)))
        except InputError as error:
            variations.append(Variation(setting, value, refused=str(error)))

    for length in (len(samples) // parts for parts in (2, 10, 100)):
        if length >= _LEAST_WINDOW:
            count = len(samples) // length
            starts = length * np.unique(np.linspace(0, count - 1, _MAX_WINDOWS).astype(int))
            assessments = tuple(
                baseline.assess(
                    Moments.from_samples(
                        channels, samples[start : start + length], rate_hz, clip_v
                    ),
                    timing and _part_of(timing, start / rate_hz, length / rate_hz),
                )
                for start in starts
            )
            variations.append(Variation("window", f"{length / rate_hz:.3g} s", assessments))
    return SensitivityReport(baseline.assess(whole, timing), tuple(variations))


def _part_of(timing: Timing, skipped_s: float, duration_s: float) -> Timing:
    """The timing of some of its samples, counted without the breaks between them."""
    spans_s = []
    for start_s, end_s in timing.spans_s:
        first_s = start_s + skipped_s
        spans_s.append((max(first_s, start_s), min(first_s + duration_s, end_s)))
        skipped_s -= end_s - start_s
    return timing._replace(spans_s=[(a, b) for a, b in spans_s if b > a] or timing.spans_s)


def _other_settings(baseline: Discriminator) -> Iterator[tuple[str, str, AnalysisSettings]]:
    settings, prior = baseline.settings, baseline.prior

    def with_prior(**changes: Any) -> AnalysisSettings:
        used = {"centroid_um": prior.centroid_um, "max_separation_um": prior.max_separation_um}
        return settings.model_copy(
            update={"prior": settings.prior.model_copy(update=used | changes)}
        )

    low, high = prior.centroid_um
    for factor in (0.5, 2.0):
        middle, half = (low + high) / 2, factor * (high - low) / 2
        span = (middle - half, middle + half)
        yield "centroid", f"{span[0]:.4g} to {span[1]:.4g} um", with_prior(centroid_um=span)
    for widest in (prior.max_separation_um * factor for factor in (0.5, 2.0)):
        yield "max_separation", f"{widest:.4g} um", with_prior(max_separation_um=widest)
    for q0 in (0.002, 0.01, 0.05, 0.2):
        if q0 != prior.q0:
            yield "q0", f"{q0:g}", with_prior(q0=q0)

    shared = set(baseline.calibration.channels) & set(baseline.data_channels)
    quadrant = tuple(name for name in (QUAD_X, QUAD_SUM) if name in shared)
    if any(name in QUADRANT_CHANNELS for name in baseline.channels):
        yield "quadrant", "left out", settings.model_copy(update={"use_quadrant": False})
    elif quadrant:
        changes = {"use_quadrant": True, "channels": (*baseline.channels, *quadrant)}
        yield "quadrant", "included", settings.model_copy(update=changes)


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None
