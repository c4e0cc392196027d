"""A calibration: what each source gives in every channel at each position, and how surely."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ...config.channels import MODE_CHANNELS, QUAD_X, SOURCES
from ...config.errors import InputError
from ..scan import DARK, Scan
from .beams import Beams, measure_beams
from .dwells import Dwells, gather_dwells
from .frame import Frame
from .grading import Grade, criteria
from .response import Response, fit_response
from .smoothing import fit_channels

_LEAST_AXIS_ERROR_WIDTHS = 3e-5


@dataclass(frozen=True)
class CalibrationInfo:
    """Where a calibration came from."""

    gains: Mapping[str, float] = field(default_factory=dict)
    created: str | None = None  # ISO 8601
    epochs_s: tuple[float, ...] = field(default=(), kw_only=True)  # a dated table's zero, Unix time
    simulated: bool = False
    origin: str = ""
    bin_s: float | None = None  # of photon counts: the time that one reading covers
    units: Mapping[str, str] = field(default_factory=dict)  # as the scan's table stated them
    clock: str = ""  # what that table's times count, if not seconds from a start


class Band(NamedTuple):
    """Positions x channels."""

    values: np.ndarray
    errors: np.ndarray  # one standard deviation


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    scan: Scan
    info: CalibrationInfo
    dwells: Dwells
    beams: Beams
    response: Response
    held_out: np.ndarray  # per channel, rms error at a dwell left out, over its largest signal

    @classmethod
    def fit(cls, scan: Scan, info: CalibrationInfo | None = None) -> Self:
        """The same scan always gives the same calibration."""
        dwells = gather_dwells(scan)
        beams = measure_beams(dwells)
        try:
            first = fit_channels(dwells, beams)
            response = fit_response(dwells, beams, first)
        except np.linalg.LinAlgError:
            raise InputError("no smooth curves fit the scan; check its positions") from None
        return cls(scan, info or CalibrationInfo(), dwells, beams, response, first.held_out)

    @property
    def channels(self) -> tuple[str, ...]:
        return self.scan.channels

    @property
    def range_um(self) -> tuple[float, float]:
        """Where both sources were scanned."""
        return self.response.curves.range_um

    @property
    def widths_um(self) -> tuple[float, float]:
        """For each source, w in HG00 = exp(-x²/w²)."""
        return self.beams.widths_um

    @property
    def rayleigh_limit_um(self) -> float:
        return self.beams.width_um

    @property
    def nulls_um(self) -> tuple[float, float]:
        return self.response.nulls_um

    @property
    def axis_error_um(self) -> float:
        """How far each source's calibrated axis may be off, which no scene can reveal."""
        least_um = _LEAST_AXIS_ERROR_WIDTHS * self.rayleigh_limit_um
        # The quadrant ties the beams together wherever they strayed during the scan.
        strayed_um = self.response.pointing_drift_um * (self.frame.landmark != QUAD_X)
        return math.hypot(strayed_um, self.frame.error_um, least_um)

    @property
    def frame(self) -> Frame:
        return self.response.frame

    def light_um(self, source: int, commanded_um: float) -> float:
        return commanded_um + self.frame.shifts_um[source - 1]

    def commanded_um(self, source: int, light_um: float) -> float:
        return light_um - self.frame.shifts_um[source - 1]

    def in_frame(self, scan: Scan) -> Scan:
        """The same readings, with the positions of the light in place of those commanded."""
        shifts_um = np.array([0.0, *self.frame.shifts_um])[scan.source]
        return replace(scan, position_um=scan.position_um + shifts_um)

    @property
    def start_time_s(self) -> float | None:
        """On the scan's own clock."""
        return float(np.min(cast(np.ndarray, self.scan.time_s))) if self.dwells.timed else None

    @property
    def end_time_s(self) -> float | None:
        return float(np.max(cast(np.ndarray, self.scan.time_s))) if self.dwells.timed else None

    @property
    def has_darks(self) -> bool:
        return bool(self.beams.has_dark.any())

    @property
    def offsets(self) -> np.ndarray:
        """Each channel's dark level; zero without darks."""
        return self.response.offset

    def columns(self, channels: Sequence[str]) -> list[int]:
        return [self.channels.index(name) for name in channels]

    def usable_range_um(
        self, channels: Sequence[str], commanded: bool = False
    ) -> tuple[float, float]:
        """Where both sources were read, unclipped, in all these channels."""
        dwells = self.dwells if commanded else self.dwells.shifted(self.frame.shifts_um)
        for name in channels:
            low, high = dwells.range_um(self.columns([name]))
            if low >= high:
                raise InputError(
                    f"{name} is clipped or missing throughout the calibration; calibrate again, "
                    "or list the other channels under analysis.channels"
                )
        return dwells.range_um(self.columns(channels))

    def curve(self, source: int, positions_um: ArrayLike) -> Band:
        """What a source read in the scan, offsets included. NaN outside the scanned range."""
        if source not in SOURCES:
            raise InputError(f"there is no source {source}; the sources are 1 and 2")
        x = np.atleast_1d(np.asarray(positions_um, dtype=float))
        brightness, terms = self.beams.source_brightness[source - 1], len(self.response.basis)
        weights = np.zeros((len(x), 2 * terms + 1))
        weights[:, (source - 1) * terms : source * terms] = brightness * self.response.basis.at(
            x - self.frame.shifts_um[source - 1]
        )
        weights[:, -1] = 1.0
        own = np.einsum("cicj->cij", self.response.covariance)
        errors = np.sqrt(((weights @ own) * weights).sum(axis=2)).T
        values = brightness * self.response.curves.at(source, x) + self.offsets
        inside = ((x >= self.range_um[0] - 1e-9) & (x <= self.range_um[1] + 1e-9))[:, None]
        return Band(np.where(inside, values, np.nan), np.where(inside, errors, np.nan))

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each reading of the scan less its curve, or its dark level: rows x channels."""
        scan = self.in_frame(self.scan)
        residuals = scan.readings - self.offsets
        for source, brightness in zip(SOURCES, self.beams.source_brightness, strict=True):
            rows = scan.source == source
            residuals[rows] -= brightness * self.response.curves.at(source, scan.position_um[rows])
        low, high = self.range_um
        outside = (scan.position_um < low - 1e-9) | (scan.position_um > high + 1e-9)
        residuals[outside & (scan.source != DARK)] = np.nan
        return residuals

    @cached_property
    def grade(self) -> Grade:
        return Grade(tuple(criteria(self.dwells, self.beams, self.response, self.held_out)))

    def for_bins(self, bin_s: float) -> Self:
        """As if its photons had been counted in bins of this length: background is per bin."""
        scan, info = self.scan, self.info
        if info.bin_s is None or math.isclose(info.bin_s, bin_s, rel_tol=1e-3):
            return self
        ratio = bin_s / info.bin_s
        factors = np.where(np.isin(scan.channels, MODE_CHANNELS), ratio, 1.0)
        rebinned = replace(
            scan,
            readings=scan.readings * factors,
            variance=None if scan.variance is None else scan.variance * factors,
            samples=None if scan.samples is None else np.ceil(scan.samples / ratio),
        )
        return self.fit(rebinned, replace(info, bin_s=bin_s))

    def check_gains(self, gains: Mapping[str, float]) -> None:
        """Refuse data taken with other amplifier gains: a changed gain can mimic a pair."""
        changes = [
            f"{name} had gain {then:g} and now has {gains[name]:g}"
            for name, then in self.info.gains.items()
            if name in gains and not math.isclose(then, gains[name], rel_tol=1e-6)
        ]
        if changes:
            raise InputError(
                f"the calibration was taken with other gains: {'; '.join(changes)}. "
                "Restore them or calibrate again"
            )

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><td>{each.name}<td>{each.level}<td align=left>{html.escape(each.text)}"
            for each in self.grade.checks
        )
        return f"<p>{html.escape(repr(self))}</p><table>{rows}</table>"

    def __repr__(self) -> str:
        return (
            f"{'Simulated calibration' if self.info.simulated else 'Calibration'} of "
            f"{', '.join(self.channels)} from {self.range_um[0]:g} to {self.range_um[1]:g} µm; "
            f"widths {self.widths_um[0]:.1f} and {self.widths_um[1]:.1f} µm; {self.grade.level}"
        )
