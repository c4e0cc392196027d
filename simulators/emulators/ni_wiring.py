"""What is connected to an emulated NI card, and the signals that its pins therefore carry."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from nidaqmx.constants import TerminalConfiguration
from numpy.typing import NDArray

from ...config.channels import CHANNELS, ChannelName, SourceNumber
from ..bench.world import Bench
from ..photon_counter import CountingOptions, count_photons

NEGATIVE_PIN_OFFSET = 8
_GROUND_LOOP_V = 0.002  # assumed, between the card's ground and that of mains-powered amplifiers


class Input(NamedTuple):
    pin: int
    terminal: TerminalConfiguration
    range_v: float


class TtlWire(NamedTuple):
    source: SourceNumber
    open_when_high: bool = True


class Wiring:
    def __init__(self, bench: Bench, pins: Mapping[int, ChannelName]) -> None:
        self.bench, self._pins = bench, pins
        self.shutters: dict[str, TtlWire] = {}
        """By digital line."""
        self.outputs: dict[str, Callable[[float], object]] = {}
        """What each analog output's voltage does."""
        self.detectors: dict[str, ChannelName] = {}
        """Whose photons each PFI pin receives."""
        self.counting = CountingOptions()
        self.settling_s = 0.5e-6
        """The converter's time constant with these sources; more for a high impedance."""

    def set_line(self, line: str, high: bool) -> None:
        if wire := self.shutters.get(line):
            self.bench.set_shutter(wire.source, high == wire.open_when_high)

    def set_output(self, output: str, level_v: float) -> None:
        if drive := self.outputs.get(output):
            drive(level_v)

    def lose_power(self) -> None:
        """The lines float, which lets the shutters fall shut, and the outputs go to 0 V."""
        for line, wire in self.shutters.items():
            self.set_line(line, not wire.open_when_high)
        for output in self.outputs:
            self.set_output(output, 0.0)

    def volts(
        self, inputs: Sequence[Input], start_s: float, rows: int, rate_hz: float, spacing_s: float
    ) -> NDArray:
        """Rows by inputs, which are converted in turn, `spacing_s` apart."""
        signals_v = self.bench.sample(start_s, rows, rate_hz)
        mains_hz = self.bench.detectors.settings.mains_frequency_hz
        hum = np.sin(2 * math.pi * mains_hz * (start_s + np.arange(rows) / rate_hz))

        def on_pin(pin: int) -> NDArray | float:
            return signals_v[:, CHANNELS.index(self._pins[pin])] if pin in self._pins else 0.0

        volts = np.empty((rows, len(inputs)))
        for column, (pin, terminal, _) in enumerate(inputs):
            volts[:, column] = on_pin(pin)
            if terminal == TerminalConfiguration.DIFF:
                volts[:, column] -= on_pin(pin + NEGATIVE_PIN_OFFSET)
            elif terminal == TerminalConfiguration.RSE:
                volts[:, column] += _GROUND_LOOP_V * hum
        # The scan wraps round, so the first input keeps a ghost of the last.
        waits_s = np.full(len(inputs), spacing_s)
        waits_s[0] = 1 / rate_hz - waits_s[1:].sum()
        return volts + np.exp(-waits_s / self.settling_s) * (np.roll(volts, 1, axis=1) - volts)

    def counts(self, pin: str, start_s: float, rows: int, rate_hz: float) -> NDArray:
        if pin not in self.detectors:
            return np.zeros(rows)
        one = {"channels": (self.detectors[pin],), "rate_hz": rate_hz}
        return count_photons(self.bench, self.counting.model_copy(update=one), start_s, rows)[:, 0]
