"""Smooth functions of position, and a first fit of them to each channel alone."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from ...config.channels import SOURCES
from ..curves import Curves
from .beams import Beams
from .dwells import Dwells

CURVE_VARIANCE = 9.0  # of each term beforehand, in units of its size and the largest signal
_REACH = 1.02  # of the scanned half range, since a common frame may end just outside it
_MAX_TERMS = 48
_SMALLEST_TERM = 1e-5
_LENGTHS_OVER_WIDTH = (0.45, 0.22, 0.11)


@dataclass(frozen=True, eq=False)
class Basis:
    """Chebyshev polynomials, each with the size it has in functions that vary over a length."""

    middle_um: float
    half_um: float
    sizes: np.ndarray

    @classmethod
    def covering(cls, positions_um: np.ndarray, length_um: float) -> "Basis":
        half = float(np.ptp(positions_um)) / 2
        nodes = chebyshev.chebpts1(2 * _MAX_TERMS)
        kernel = np.exp(-0.5 * (np.subtract.outer(nodes, nodes) * half / length_um) ** 2)
        transform = chebyshev.chebvander(nodes, _MAX_TERMS - 1) / _MAX_TERMS
        sizes = np.sqrt(np.abs(((kernel @ transform) * transform).sum(axis=0)))
        return cls(float(positions_um.min()) + half, half, sizes[: (sizes > _SMALLEST_TERM).sum()])

    def __len__(self) -> int:
        return len(self.sizes)

    def at(self, positions_um: ArrayLike) -> np.ndarray:
        return chebyshev.chebvander(self._scaled(positions_um), len(self) - 1) * self.sizes

    def slope(self, positions_um: ArrayLike) -> np.ndarray:
        lower = chebyshev.chebvander(self._scaled(positions_um), len(self) - 2)
        return lower @ chebyshev.chebder(np.diag(self.sizes / self.half_um))

    def _scaled(self, positions_um: ArrayLike) -> np.ndarray:
        return np.clip((np.asarray(positions_um) - self.middle_um) / self.half_um, -_REACH, _REACH)


@dataclass(frozen=True, eq=False)
class FirstFit:
    basis: Basis
    scale: np.ndarray  # per channel, its largest signal
    coefficients: np.ndarray  # channel x (source 1's terms, source 2's), in units of `scale`
    held_out: np.ndarray  # per channel, the rms error at a dwell left out, in units of `scale`
    curves: Curves


def curves_of(basis: Basis, dwells: Dwells, coefficients: np.ndarray) -> Curves:
    """From channel x (source 1's terms, source 2's), where both sources were scanned."""
    knots = np.linspace(*dwells.range_um([]), int(np.clip(8 * len(basis), 16, 400)) + 1)
    per_source = coefficients.reshape(len(coefficients), len(SOURCES), -1).transpose(1, 2, 0)
    commanded_um = knots - np.array(dwells.shifts_um)[:, None]
    values, slopes = (terms(commanded_um) @ per_source for terms in (basis.at, basis.slope))
    return Curves.through(knots, values, slopes)


def by_source(dwells: Dwells, beams: Beams, functions: np.ndarray) -> np.ndarray:
    """A design matrix with one block of columns for each source's curve."""
    lit = [beams.brightness * (dwells.source == source) for source in SOURCES]
    return np.hstack([functions * brightness[:, None] for brightness in lit])


def fit_channels(dwells: Dwells, beams: Beams) -> FirstFit:
    """Curves are smooth over a beam's width, unless a shorter length predicts far better."""
    read = np.isfinite(dwells.mean)
    signal = np.where(read, dwells.mean - beams.dark, 0.0)
    scale = np.abs(signal).max(axis=0)
    scale[scale == 0] = 1.0
    values = (signal / scale).T
    weights = (read & dwells.lit[:, None]).T / (3e-4 * (np.abs(values) + 0.02)) ** 2

    best = None
    for ratio in _LENGTHS_OVER_WIDTH:
        basis = Basis.covering(dwells.position_um[dwells.lit], ratio * min(beams.widths_um))
        design = by_source(dwells, beams, basis.at(dwells.position_um))
        weighted = design.T * weights[:, None, :]
        solver = np.linalg.solve(
            weighted @ design + np.eye(design.shape[1]) / CURVE_VARIANCE, weighted
        )
        coefficients = (solver @ values[:, :, None])[:, :, 0]
        leverage = (solver * design.T).sum(axis=1)
        errors = (values - coefficients @ design.T) / np.maximum(1 - leverage, 1e-9)
        inner = (weights > 0) & (np.abs(dwells.position_um - basis.middle_um) < 0.9 * basis.half_um)
        held_out = np.sqrt((errors**2 * inner).sum(axis=1) / np.maximum(inner.sum(axis=1), 1))
        if best is not None and not (held_out < best.held_out / 3).any():
            break
        curves = curves_of(basis, dwells, coefficients * scale[:, None])
        best = FirstFit(basis, scale, coefficients, held_out, curves)
    assert best is not None
    return best
