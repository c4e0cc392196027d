"""A multiplexed NI card on the bench: its tasks, reservations, buffer and errors."""

import itertools
import math
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from nidaqmx.constants import TerminalConfiguration
from nidaqmx.error_codes import DAQmxErrors as Code
from numpy.typing import NDArray

from ...config.channels import CHANNELS, ChannelName, SourceNumber
from ...drivers.links import EMULATOR_MARK
from ..bench.world import Bench
from .faults import Faults

# The figures are those of a USB-6363.
_RANGES_V = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
_INPUTS, _AGGREGATE_RATE_HZ = 32, 1e6
_NEGATIVE_PIN_OFFSET = 8
_BEYOND_RANGE = 1.05
_TIMEBASE_HZ = 100e6
_FASTEST_CONVERSION_S, _SETTLING_PAD_S = 1e-6, 10e-6
_DISTURBED_S, _DISTURBANCE_V = 0.002, 0.05
_WAIT_S = 0.02


class CardError(Exception):
    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.code = code


class Input(NamedTuple):
    pin: int
    differential: bool
    range_v: float


class TtlWire(NamedTuple):
    source: SourceNumber
    open_when_high: bool = True


@dataclass(eq=False)
class Task:
    name: str
    client: str
    inputs: dict[str, Input] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    rate_hz: float = 1000.0
    buffer_rows: int = 1000
    reserved: bool = False
    started_s: float | None = None
    rows_read: int = 0
    failure: CardError | None = None
    """What every further read, and after an unplugging everything, fails with."""

    @property
    def convert_rate_hz(self) -> float:
        spread_s = 1 / (self.rate_hz * max(1, len(self.inputs)))
        return 1 / min(_FASTEST_CONVERSION_S + _SETTLING_PAD_S, spread_s)


_UNPLUGGED = CardError(Code.RUNTIME_ABORTED_ROUTING, "The device was removed.")


class Card:
    """`pins` says which signal is wired to each analog input."""

    name, serial = "Dev1", 0x1000001

    def __init__(self, bench: Bench, faults: Faults, pins: Mapping[int, ChannelName]) -> None:
        self._bench, self._faults, self._pins = bench, faults, pins
        self.shutters: dict[str, TtlWire] = {}
        """By digital line."""
        self.levels: dict[str, bool] = {}
        self.model = f"USB-6363 ({EMULATOR_MARK})"
        self.answers_device_queries = True
        self.tasks: dict[str, Task] = {}
        self.lock = threading.RLock()
        self._numbers = itertools.count()

    @property
    def present(self) -> bool:
        return not self._faults.active("disconnect")

    def tick(self) -> None:
        """Unplugging kills every task, and the lines float, which lets the shutters fall shut."""
        if not self.present:
            with self.lock:
                for task in self.tasks.values():
                    task.failure, task.reserved = _UNPLUGGED, False
            self.levels.clear()
            for wire in self.shutters.values():
                if self._bench.shutter_is_open(wire.source):
                    self._bench.set_shutter(wire.source, False)

    def create_task(self, name: str, client: str) -> Task:
        with self.lock:
            name = name or f"_unnamedTask<{next(self._numbers)}>"
            return self.tasks.setdefault(name, Task(name, client))

    def task(self, name: str) -> Task:
        self.tick()
        if (task := self.tasks.get(name)) is None:
            raise CardError(Code.INVALID_TASK, "Task specified is invalid or does not exist.")
        if task.failure is _UNPLUGGED:
            raise CardError(_UNPLUGGED.code, str(_UNPLUGGED))
        return task

    def clear(self, name: str) -> None:
        with self.lock:
            if task := self.tasks.pop(name, None):
                task.started_s = None

    def clear_tasks_of(self, client: str) -> None:
        with self.lock:
            for task in [task for task in self.tasks.values() if task.client == client]:
                self.clear(task.name)

    def add_input(self, task: Task, physical: str, terminal: int, limit_v: float) -> None:
        match = re.fullmatch(r"ai(\d+)", self.terminal_name(physical))
        if match is None or (pin := int(match[1])) >= _INPUTS:
            raise CardError(Code.PHYSICAL_CHAN_DOES_NOT_EXIST, f"There is no {physical}.")
        has_a_partner = pin // _NEGATIVE_PIN_OFFSET % 2 == 0
        by_default = has_a_partner and terminal == TerminalConfiguration.DEFAULT.value
        differential = by_default or terminal == TerminalConfiguration.DIFF.value
        if limit_v > _RANGES_V[-1] or (differential and not has_a_partner):
            raise CardError(Code.INVALID_ATTRIBUTE_VALUE, f"Not supported on {physical}.")
        task.inputs[physical] = Input(pin, differential, next(r for r in _RANGES_V if r >= limit_v))

    def add_line(self, task: Task, physical: str) -> None:
        line = self.terminal_name(physical)
        if not re.fullmatch(r"port0/line([12]?\d|3[01])|port[12]/line[0-7]", line):
            raise CardError(Code.PHYSICAL_CHAN_DOES_NOT_EXIST, f"There is no {physical}.")
        task.lines.append(line)

    def set_clock(self, task: Task, rate_hz: float, least_rows: int) -> None:
        if not 0 < rate_hz * max(1, len(task.inputs)) <= _AGGREGATE_RATE_HZ:
            raise CardError(Code.SAMPLE_RATE_NUM_CHANS_CONVERT_PERIOD_COMBO, "Too fast.")
        task.rate_hz = _TIMEBASE_HZ / math.floor(_TIMEBASE_HZ / rate_hz)
        default_rows = 10 ** (3 + sum(rate_hz > above for above in (100, 1e4, 1e6)))
        task.buffer_rows = max(default_rows, least_rows)

    def reserve(self, task: Task) -> None:
        with self.lock:
            for other in self.tasks.values():
                shared = (task.inputs and other.inputs) or set(task.lines) & set(other.lines)
                if other is not task and other.reserved and shared:
                    raise CardError(
                        Code.PAL_RESOURCE_RESERVED, "The specified resource is reserved."
                    )
            task.reserved = True

    def start(self, task: Task) -> None:
        self.reserve(task)
        if task.inputs:
            self._bench.detectors.restart()
        task.started_s, task.rows_read, task.failure = self._bench.clock.now_s(), 0, None

    def write(self, task: Task, levels: bytes) -> None:
        self.reserve(task)
        for line, level in zip(task.lines, levels, strict=False):
            self.levels[line] = bool(level)
            if wire := self.shutters.get(line):
                self._bench.set_shutter(wire.source, bool(level) == wire.open_when_high)

    def available(self, task: Task) -> int:
        if task.started_s is None:
            return 0
        return int((self._bench.clock.now_s() - task.started_s) * task.rate_hz) - task.rows_read

    def read(self, task: Task, rows: int, timeout_s: float) -> NDArray:
        """Rows by inputs; fewer rows than asked for means that the read timed out."""
        if task.started_s is None:
            self.start(task)
        deadline_s = time.monotonic() + (math.inf if timeout_s < 0 else timeout_s)
        rows = self.available(task) if rows < 0 else rows
        delivered = 0
        while True:
            self._check_stream(task)
            if not self._faults.active("timeout"):
                delivered = min(self.available(task), rows)
            if delivered == rows or time.monotonic() >= deadline_s:
                return self._take(task, delivered)
            time.sleep(min(_WAIT_S, (rows - delivered) / task.rate_hz))

    def _check_stream(self, task: Task) -> None:
        self.task(task.name)
        if self._faults.take("overflow") or self.available(task) > task.buffer_rows:
            task.failure = CardError(Code.SAMPLES_NO_LONGER_AVAILABLE, "The buffer overflowed.")
        if task.failure:
            raise task.failure
        if task.started_s is None:
            raise CardError(Code.RUNTIME_ABORTING_ROUTING, "The task was stopped.")

    def _take(self, task: Task, rows: int) -> NDArray:
        elapsed_s = (task.rows_read + np.arange(rows)) / task.rate_hz
        start_s = (task.started_s or 0.0) + task.rows_read / task.rate_hz
        signals_v = self._bench.sample(start_s, rows, task.rate_hz)
        task.rows_read += rows

        def on_pin(pin: int) -> NDArray | float:
            return signals_v[:, CHANNELS.index(self._pins[pin])] if pin in self._pins else 0.0

        volts = np.empty((rows, len(task.inputs)))
        for column, (pin, differential, _) in enumerate(task.inputs.values()):
            volts[:, column] = on_pin(pin) - differential * on_pin(pin + _NEGATIVE_PIN_OFFSET)
        volts[elapsed_s < _DISTURBED_S] += _DISTURBANCE_V
        if self._faults.active("over_range"):
            volts[:] = math.inf
        rails_v = _BEYOND_RANGE * np.array([wired.range_v for wired in task.inputs.values()])
        return np.clip(volts, -rails_v, rails_v)

    def terminal_name(self, physical: str) -> str:
        device, _, terminal = physical.lower().strip("/").partition("/")
        if device != self.name.lower() or not self.present:
            raise CardError(Code.INVALID_DEVICE_ID, f"Device identifier is invalid: {device}")
        return terminal
