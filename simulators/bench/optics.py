"""Field-level optics: what share of a beam's power reaches each detector."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite import hermgauss, hermvander
from numpy.typing import NDArray

from ...config.bench import BeamSettings, BenchSettings
from ...config.channels import CHANNELS, MODE_CHANNELS, QUAD_X, QUAD_Y, describe

_HIGHEST_ORDER = 3
_PORTS = [(m, n) for m in range(_HIGHEST_ORDER + 1) for n in range(_HIGHEST_ORDER + 1 - m)]
_X_ORDERS, _Y_ORDERS = np.array(_PORTS).T
_READ_PORTS = [_PORTS.index(describe(name).mode) for name in MODE_CHANNELS]
_NODES, _WEIGHTS = hermgauss(24)
_MODE_NORMS = np.array([(2**n * math.factorial(n)) ** -0.5 for n in range(_HIGHEST_ORDER + 1)])


class Strayed(NamedTuple):
    """How a beam differs from its settings."""

    waist_scale: float = 1.0
    tilt_urad: float = 0.0
    height_um: float = 0.0


_AS_SET = Strayed()


def _unitary_crosstalk(leak: float, rng: np.random.Generator) -> NDArray:
    shape = (len(_PORTS), len(_PORTS))
    random = rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    phases, vectors = np.linalg.eigh(math.sqrt(leak) * (random + random.conj().T) / 2)
    return (vectors * np.exp(1j * phases)) @ vectors.conj().T


class Optics:
    """A ten-port mode sorter whose crosstalk mixes fields, a quadrant detector and a power tap."""

    def __init__(self, settings: BenchSettings, rng: np.random.Generator) -> None:
        self._sorter_waist_um = settings.sorter_waist_um
        self._wavenumber_per_um = 2 * math.pi / (settings.wavelength_nm * 1e-3)
        self._mixing = _unitary_crosstalk(settings.crosstalk, rng)[_READ_PORTS]

    def response(
        self,
        beam: BeamSettings,
        x_um: NDArray,
        strayed: Strayed = _AS_SET,
        quadrant_zero_um: NDArray | tuple[float, float] = (0.0, 0.0),
    ) -> NDArray:
        """Positions by `CHANNELS`, for a beam of unit power at each of `x_um`."""
        waist_um = beam.waist_um * strayed.waist_scale
        tilt = self._wavenumber_per_um * (beam.tilt_urad + strayed.tilt_urad) * 1e-6 * waist_um
        # The last row is the y direction, which has defocus but neither tilt nor coma.
        centres_um = np.append(x_um, beam.height_um + strayed.height_um)
        is_x = np.append(np.ones(len(x_um)), 0.0)[:, None]
        amplitudes = self._overlaps(
            centres_um, waist_um, tilt * is_x, beam.defocus, beam.coma * is_x
        )
        fields = amplitudes[:-1, _X_ORDERS] * amplitudes[-1, _Y_ORDERS]
        seen_um = centres_um - np.where(is_x[:, 0], *quadrant_zero_um)
        imbalance = [math.erf(math.sqrt(2) * at_um / waist_um) for at_um in seen_um.tolist()]

        shares = np.ones((len(x_um), len(CHANNELS)))
        shares[:, : len(MODE_CHANNELS)] = np.abs(fields @ self._mixing.T) ** 2
        shares[:, CHANNELS.index(QUAD_X)] = imbalance[:-1]
        shares[:, CHANNELS.index(QUAD_Y)] = imbalance[-1]
        return shares

    def _overlaps(
        self, centres_um: NDArray, waist_um: float, tilt: NDArray, defocus: float, coma: NDArray
    ) -> NDArray:
        """Overlaps of one-dimensional beams with each order, by Gauss-Hermite quadrature."""
        sorter_um = self._sorter_waist_um
        squares_um2 = sorter_um**2 + waist_um**2
        spread_um = sorter_um * waist_um / math.sqrt(squares_um2)
        centres_um = centres_um[:, None]
        at_um = centres_um * sorter_um**2 / squares_um2 + spread_um * _NODES
        across = (at_um - centres_um) / waist_um
        weighted = _WEIGHTS * np.exp(
            1j * across * (tilt + across * (defocus + across * coma)) - centres_um**2 / squares_um2
        )
        modes = hermvander(math.sqrt(2) * at_um / sorter_um, _HIGHEST_ORDER)
        scale = spread_um * math.sqrt(2 / (math.pi * sorter_um * waist_um))
        return scale * _MODE_NORMS * np.einsum("pk,pkn->pn", weighted, modes)
