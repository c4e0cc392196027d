"""An NI card as the digitizer: every channel in one hardware-timed, continuous task."""

import dataclasses
import math
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...config.channels import SignalUnit
from ..errors import DeviceError, DeviceNeedsAttention
from ..protocols import DriverContext, Identity
from .link import NiLink, optional
from .options import NiDigitizerOptions

if TYPE_CHECKING:
    import nidaqmx

_TERMINALS = {
    "rse": "RSE", "nrse": "NRSE", "differential": "DIFF", "pseudo_differential": "PSEUDO_DIFF"
}  # fmt: skip
_CLIP_SHARE = 0.99  # the rail is not exactly at the nominal range
_DISTURBED_S = 0.02  # the first samples after a start are not to be trusted
_RESTART_GAP_S = 0.25  # rapid restarts have crashed Windows
_READ_TIMED_OUT = -200284
_READ_ATTEMPTS = 3
_USB_600X_PIN_OFFSET = 4


class NiDigitizer:
    Options = NiDigitizerOptions
    unit: SignalUnit = "V"

    def __init__(self, options: NiDigitizerOptions, context: DriverContext) -> None:
        self._options, self._name = options, context.name
        self.address = options.address
        self._link = NiLink(context.name, options)
        self.channels, self.rate_hz = tuple(options.channels), options.rate_hz
        self.gains = {name: wired.gain for name, wired in options.channels.items()}
        self._ranges_v = {name: wired.range_v for name, wired in options.channels.items()}
        self._next_start_s = 0.0
        self._running = False

    @property
    def clip_v(self) -> Mapping[str, float]:
        return {
            name: _CLIP_SHARE * min(self._ranges_v[name], wired.saturation_v or math.inf)
            for name, wired in self._options.channels.items()
        }

    def connect(self) -> Identity:
        from nidaqmx.constants import TaskMode

        options, self._running = self._options, False
        with self._link.opening() as (task, identity):
            if "USB-600" in identity.model and (clash := options.pin_clash(_USB_600X_PIN_OFFSET)):
                raise DeviceNeedsAttention(f"{self._name}: on a {identity.model}, {clash}.")
            self._configure(task)
            task.control(TaskMode.TASK_RESERVE)  # so that a busy card is found now
            details: dict[str, str | float] = {
                "rate_hz": self.rate_hz,
                "buffer_s": task.in_stream.input_buf_size / self.rate_hz,
                "channel_order": " ".join(self.channels),
            }
            if convert_rate_hz := optional(lambda: task.timing.ai_conv_rate, None):
                details["convert_rate_hz"] = convert_rate_hz
        for name, wired in options.channels.items():
            details[f"{name}_input"] = f"{options.device}/{wired.pin} {options.terminal_of(name)}"
            details[f"{name}_range_v"] = self._ranges_v[name]
        return dataclasses.replace(identity, details=details)

    def _configure(self, task: "nidaqmx.Task") -> None:
        from nidaqmx.constants import AcquisitionType, TerminalConfiguration

        options = self._options
        inputs = [
            task.ai_channels.add_ai_voltage_chan(
                f"{options.device}/{wired.pin}",
                terminal_config=TerminalConfiguration[_TERMINALS[options.terminal_of(name)]],
                min_val=-wired.range_v,
                max_val=wired.range_v,
            )
            for name, wired in options.channels.items()
        ]
        task.timing.cfg_samp_clk_timing(options.rate_hz, sample_mode=AcquisitionType.CONTINUOUS)
        self.rate_hz = task.timing.samp_clk_rate
        task.in_stream.input_buf_size = math.ceil(options.buffer_s * self.rate_hz)
        self._ranges_v = dict(zip(options.channels, (one.ai_max for one in inputs), strict=True))

    def close(self) -> None:
        self._running = False
        self._link.close()

    def start(self) -> None:
        time.sleep(max(0.0, self._next_start_s - time.monotonic()))
        self._next_start_s = time.monotonic() + _RESTART_GAP_S
        with self._link.task() as task:
            task.start()
        self._running = True
        self.read(math.ceil(_DISTURBED_S * self.rate_hz))

    def stop(self) -> None:
        if self._running:
            self._running = False
            with self._link.task() as task:
                task.stop()

    def backlog(self) -> int:
        with self._link.task() as task:
            return task.in_stream.avail_samp_per_chan

    def read(self, rows: int) -> NDArray[np.floating]:
        if not self._running:  # NI's library would start the task by itself
            raise DeviceError(f"{self._name}: not started")
        volts, filled = np.empty((rows, len(self.channels))), 0
        for _ in range(_READ_ATTEMPTS):
            piece = self._read_up_to(rows - filled)
            volts[filled : filled + len(piece)] = piece
            filled += len(piece)
            if filled == rows:
                return volts
            if not len(piece):
                break
        raise DeviceError(
            f"{self._name}: timed out with {filled} of {rows} samples. Check the card's cable, "
            "and that USB power saving is off."
        )

    def _read_up_to(self, rows: int) -> NDArray[np.floating]:
        from nidaqmx.errors import DaqReadError
        from nidaqmx.stream_readers import AnalogMultiChannelReader

        count = len(self.channels)
        buffer = np.empty((count, rows))  # NI's library takes only whole, contiguous arrays
        timeout_s = rows / self.rate_hz + self._options.timeout_s
        with self._link.task() as task:
            reader = AnalogMultiChannelReader(task.in_stream)
            reader.verify_array_shape = False  # it would ask the card before every read
            try:
                rows = reader.read_many_sample(buffer, rows, timeout_s)
            except DaqReadError as error:
                if error.error_code != _READ_TIMED_OUT:
                    raise
                rows = error.samps_per_chan_read
        # A short read is packed at the front, so the buffer's rows are no longer the channels.
        return buffer.ravel()[: count * rows].reshape(count, rows).T
