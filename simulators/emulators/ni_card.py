"""A multiplexed NI card: its tasks, reservations, clocks, buffers and errors."""

import itertools
import math
import re
import threading
import time
from dataclasses import dataclass, field

import numpy as np
from nidaqmx.constants import TerminalConfiguration
from nidaqmx.error_codes import DAQmxErrors as Code
from numpy.typing import NDArray

from ...drivers.links import EMULATOR_MARK
from .faults import Faults
from .ni_wiring import NEGATIVE_PIN_OFFSET, Input, Wiring

# The figures are those of a USB-6363.
COUNTERS = 4
_LINES, _OUTPUTS = r"port0/line([12]?\d|3[01])|port[12]/line[0-7]", "ao[0-3]"
_ANALOG_INPUTS, _PFI_PINS = r"ai([12]?\d|3[01])", r"pfi(\d|1[0-5])"
_RANGES_V = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
_AGGREGATE_RATE_HZ, _TIMEBASE_HZ = 1e6, 100e6
_FASTEST_CONVERSION_S, _SETTLING_PAD_S = 1e-6, 10e-6
_BEYOND_RANGE = 1.05
# These are assumed.
_LEAST_SETTLING_S = 2e-6
_DISTURBED_S, _DISTURBANCE_V = 0.002, 0.05

_SAMPLE_CLOCK = "ai/sampleclock"
_WAIT_S = 0.02


class CardError(Exception):
    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.code = code


@dataclass(eq=False)
class Task:
    name: str
    channels: list[str] = field(default_factory=list)
    resources: set[str] = field(default_factory=set)
    """What no other task may use: 'ai' for all analog inputs, or a line, output or counter."""
    inputs: dict[str, Input] = field(default_factory=dict)
    counted_pin: str = ""
    total_count: int = 0
    output_range_v: tuple[float, float] = (0.0, 0.0)
    clock: str = ""
    rate_hz: float = 1000.0
    asked_convert_rate_hz: float | None = None
    buffer_rows: int = 1000
    reserved: bool = False
    running: bool = False
    started_s: float | None = None
    """When its clock began to tick."""
    rows_read: int = 0
    failure: CardError | None = None
    """What every further read, and after an unplugging everything, fails with."""

    def uses(self, kind: str) -> bool:
        return any(resource.startswith(kind) for resource in self.resources)

    @property
    def convert_rate_hz(self) -> float:
        spread_hz = self.rate_hz * len(self.inputs)
        usual_hz = max(1 / (_FASTEST_CONVERSION_S + _SETTLING_PAD_S), spread_hz)
        return self.asked_convert_rate_hz or usual_hz

    @property
    def too_fast_to_settle(self) -> bool:
        return len(self.inputs) > 1 and 1 / self.convert_rate_hz < _LEAST_SETTLING_S


_UNPLUGGED = CardError(Code.RUNTIME_ABORTED_ROUTING, "The device was removed.")


class Card:
    """A task lives until it is cleared, even when its client has gone."""

    name, serial = "Dev1", 0x1000001

    def __init__(self, wiring: Wiring, faults: Faults) -> None:
        self.wiring, self._faults, self._clock = wiring, faults, wiring.bench.clock
        self.levels: dict[str, bool] = {}
        self.model = f"USB-6363 ({EMULATOR_MARK})"
        self.answers_device_queries = True
        self.transfer_s = 0.002
        """Samples wait on the card, and reach the computer in batches this far apart."""
        self.tasks: dict[str, Task] = {}
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._powered = True

    @property
    def present(self) -> bool:
        return not self._faults.active("disconnect")

    def tick(self) -> None:
        """Unplugging kills every task."""
        with self._lock:
            was_powered, self._powered = self._powered, self.present
            if was_powered and not self._powered:
                for task in self.tasks.values():
                    task.failure, task.reserved, task.running = _UNPLUGGED, False, False
                self.levels.clear()
                self.wiring.lose_power()

    def create_task(self, name: str) -> Task:
        with self._lock:
            name = name or f"_unnamedTask<{next(self._numbers)}>"
            return self.tasks.setdefault(name, Task(name))

    def task(self, name: str) -> Task:
        self.tick()
        if (task := self.tasks.get(name)) is None:
            raise CardError(Code.INVALID_TASK, "Task specified is invalid or does not exist.")
        if task.failure is _UNPLUGGED:
            raise CardError(_UNPLUGGED.code, str(_UNPLUGGED))
        return task

    def clear(self, name: str) -> None:
        with self._lock:
            if task := self.tasks.pop(name, None):
                self.stop(task)

    def terminal(self, physical: str, pattern: str = "") -> str:
        """The part after the device's name, which must fit `pattern`."""
        device, _, terminal = physical.lower().strip("/").partition("/")
        if device != self.name.lower() or not self.present:
            raise CardError(Code.INVALID_DEVICE_ID, f"Device identifier is invalid: {device}")
        if not re.fullmatch(pattern, terminal):
            raise CardError(Code.PHYSICAL_CHAN_DOES_NOT_EXIST, f"There is no {physical}.")
        return terminal

    def add_input(self, task: Task, physical: str, mode: int, limit_v: float) -> None:
        pin = int(self.terminal(physical, _ANALOG_INPUTS).removeprefix("ai"))
        has_a_partner = pin // NEGATIVE_PIN_OFFSET % 2 == 0
        terminal = TerminalConfiguration(mode)
        if terminal == TerminalConfiguration.DEFAULT:
            terminal = TerminalConfiguration.DIFF if has_a_partner else TerminalConfiguration.RSE
        if limit_v > _RANGES_V[-1] or (terminal == terminal.DIFF and not has_a_partner):
            raise CardError(Code.INVALID_ATTRIBUTE_VALUE, f"Not supported on {physical}.")
        task.inputs[physical] = Input(pin, terminal, next(r for r in _RANGES_V if r >= limit_v))
        self._add(task, physical, "ai")

    def add_line(self, task: Task, physical: str) -> None:
        line = self.terminal(physical, _LINES)
        if self.model.startswith("USB-6210") and line.startswith("port0"):
            raise CardError(Code.DIGITAL_OUTPUT_NOT_SUPPORTED, f"{physical} is an input.")
        self._add(task, physical, line)

    def add_output(self, task: Task, physical: str, low_v: float, high_v: float) -> None:
        if max(-low_v, high_v) > _RANGES_V[-1]:
            raise CardError(Code.INVALID_ATTRIBUTE_VALUE, f"Not supported on {physical}.")
        task.output_range_v = low_v, high_v
        self._add(task, physical, self.terminal(physical, _OUTPUTS))

    def add_counter(self, task: Task, physical: str) -> None:
        if task.channels:
            raise CardError(Code.MULTIPLE_COUNTER_INPUT_TASK, "A task may hold only one counter.")
        self._add(task, physical, self.terminal(physical, f"ctr[0-{COUNTERS - 1}]"))

    def _add(self, task: Task, physical: str, resource: str) -> None:
        task.channels.append(physical)
        task.resources.add(resource)

    def set_counted_pin(self, task: Task, physical: str) -> None:
        task.counted_pin = self.terminal(physical, ".*")
        if not re.fullmatch(_PFI_PINS, task.counted_pin):
            code = Code.INVALID_ROUTING_SOURCE_TERMINAL_NAME_ROUTING
            raise CardError(code, f"There is no {physical}.")

    def set_clock(self, task: Task, rate_hz: float, source: str, least_rows: int) -> None:
        if task.uses("ctr") and not source:
            raise CardError(Code.EXT_SAMP_CLK_SRC_NOT_SPECIFIED, "A counter has no clock.")
        self._check_pace(task, rate_hz, _AGGREGATE_RATE_HZ)
        task.clock = source and self.terminal(source, ".*")
        task.rate_hz = _TIMEBASE_HZ / math.floor(_TIMEBASE_HZ / rate_hz)
        default_rows = 10 ** (3 + sum(rate_hz > above for above in (100, 1e4, 1e6)))
        task.buffer_rows = max(default_rows, least_rows)

    def set_convert_rate(self, task: Task, convert_rate_hz: float) -> None:
        self._check_pace(task, task.rate_hz, convert_rate_hz)
        task.asked_convert_rate_hz = convert_rate_hz

    def _check_pace(self, task: Task, rate_hz: float, convert_rate_hz: float) -> None:
        if not 0 < rate_hz * max(1, len(task.inputs)) <= convert_rate_hz:
            raise CardError(Code.SAMPLE_RATE_NUM_CHANS_CONVERT_PERIOD_COMBO, "Too fast.")

    def reserve(self, task: Task) -> None:
        with self._lock:
            for other in self.tasks.values():
                if other is not task and other.reserved and other.resources & task.resources:
                    raise CardError(Code.PAL_RESOURCE_RESERVED, "The resource is reserved.")
            task.reserved = True

    def start(self, task: Task) -> None:
        """A counter waits for the analog inputs' clock, unless that runs already."""
        with self._lock:
            self.reserve(task)
            task.running, task.rows_read, task.total_count, task.failure = True, 0, 0, None
            if task.inputs:
                self.wiring.bench.detectors.restart()
            running, now_s = [t for t in self.tasks.values() if t.running], self._clock.now_s()
            if any(other.inputs for other in running):
                for other in running:
                    if other.started_s is None and (other.inputs or other.clock == _SAMPLE_CLOCK):
                        other.started_s = now_s

    def stop(self, task: Task) -> None:
        task.running, task.started_s = False, None

    def write_lines(self, task: Task, levels: bytes) -> None:
        self.reserve(task)
        for physical, level in zip(task.channels, levels, strict=False):
            line = self.terminal(physical, _LINES)
            self.levels[line] = bool(level)
            self.wiring.set_line(line, bool(level))

    def write_output(self, task: Task, level_v: float) -> None:
        self.reserve(task)
        if not task.output_range_v[0] <= level_v <= task.output_range_v[1]:
            raise CardError(Code.INVALID_AO_DATA_WRITE, f"{level_v} V is out of range.")
        self.wiring.set_output(self.terminal(task.channels[0], _OUTPUTS), level_v)

    def available(self, task: Task) -> int:
        if task.started_s is None:
            return 0
        sent_s = (self._clock.now_s() - task.started_s) // self.transfer_s * self.transfer_s
        return max(0, int(sent_s * task.rate_hz) - task.rows_read)

    def read(self, task: Task, rows: int, timeout_s: float) -> NDArray:
        """Rows by channels; fewer rows than asked for means that the read timed out."""
        if not task.running:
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
        if not task.running:
            raise CardError(Code.RUNTIME_ABORTING_ROUTING, "The task was stopped.")

    def _take(self, task: Task, rows: int) -> NDArray:
        first, rate_hz = task.rows_read, task.rate_hz
        start_s = (task.started_s or 0.0) + first / rate_hz
        task.rows_read += rows
        if not task.inputs:
            counts = self.wiring.counts(task.counted_pin, start_s - 1 / rate_hz, rows, rate_hz)
            totals = task.total_count + np.cumsum(counts, dtype=np.int64)
            task.total_count += int(counts.sum())
            return totals.astype(np.uint32)[:, None]
        inputs = list(task.inputs.values())
        volts = self.wiring.volts(inputs, start_s, rows, rate_hz, 1 / task.convert_rate_hz)
        volts[first + np.arange(rows) < _DISTURBED_S * rate_hz] += _DISTURBANCE_V
        if self._faults.active("over_range"):
            volts[:] = math.inf
        rails_v = _BEYOND_RANGE * np.array([wired.range_v for wired in inputs])
        return np.clip(volts, -rails_v, rails_v)
