"""An NI card as the digitizer: every channel in one hardware-timed, continuous task."""

import contextlib
import dataclasses
import math
import time
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...config.channels import SignalUnit
from ..errors import DeviceError, DeviceNeedsAttention
from ..links import on_error
from ..protocols import DriverContext, Identity
from .link import NiLink, card_warnings, optional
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
_SLOWEST_CONVERSION_HZ = 20e3  # slower gains no settling, and skews the channels in time
_CONVERSION_MARGIN = 1.05  # the card rounds the convert rate, and the scan must still fit
_READ_AHEAD_S = 1.0
_CLOCK_ERROR = 2e-4  # between the card's clock and the computer's; NI states 5e-5 for its own


class NiDigitizer:
    Options = NiDigitizerOptions
    unit: SignalUnit = "V"

    def __init__(self, options: NiDigitizerOptions, context: DriverContext) -> None:
        self._options, self._name = options, context.name
        self.address = options.address
        self._link = NiLink(context.name, options, "ai")
        self.channels, self.rate_hz = tuple(options.channels), options.rate_hz
        self.gains = {name: wired.gain for name, wired in options.channels.items()}
        self.clip_v: dict[str, float] = {}
        self._set_ranges([wired.range_v for wired in options.channels.values()])
        self._next_start_s = 0.0
        self._running = False
        self._begin_afresh()

    def _set_ranges(self, ranges_v: list[float]) -> None:
        self._ranges_v = dict(zip(self._options.channels, ranges_v, strict=True))
        for name, wired in self._options.channels.items():
            limit_v = min(self._ranges_v[name], wired.saturation_v or math.inf)
            self.clip_v[name] = _CLIP_SHARE * limit_v

    def _begin_afresh(self) -> None:
        self._ahead: NDArray[np.floating] = np.empty((0, len(self.channels)))
        self._rows_fetched = self._rows_arrived = 0
        self._first_sample_s = self._looked_s = time.perf_counter()

    def connect(self) -> Identity:
        options, self._running = self._options, False
        with self._link.opening() as (task, identity):
            if "USB-600" in identity.model and (clash := options.pin_clash(_USB_600X_PIN_OFFSET)):
                raise DeviceNeedsAttention(f"{self._name}: on a {identity.model}, {clash}.")
            with card_warnings() as warnings:
                self._configure(task)
            details: dict[str, str | float] = {
                "rate_hz": self.rate_hz,
                "buffer_s": task.in_stream.input_buf_size / self.rate_hz,
                "channel_order": " ".join(options.channels),
            }
            if convert_rate_hz := optional(lambda: task.timing.ai_conv_rate, None):
                details["convert_rate_hz"] = convert_rate_hz
        if warnings:
            details["warning"] = " ".join(warnings)
        for name, wired in options.channels.items():
            details[f"{name}_input"] = f"{options.device}/{wired.pin} {options.terminal_of(name)}"
            details[f"{name}_range_v"] = self._ranges_v[name]
        return dataclasses.replace(identity, details=details)

    def _configure(self, task: "nidaqmx.Task") -> None:
        from nidaqmx.constants import AcquisitionType, TaskMode, TerminalConfiguration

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
        task.in_stream.input_buf_size = options.buffer_rows(self.rate_hz)
        # The longer the converter stays on a channel, the fainter the ghost of the one before.
        slowest_hz = max(_CONVERSION_MARGIN * self.rate_hz * len(inputs), _SLOWEST_CONVERSION_HZ)
        if slowest_hz < optional(lambda: task.timing.ai_conv_rate, 0.0):
            optional(lambda: setattr(task.timing, "ai_conv_rate", slowest_hz), None)
        task.control(TaskMode.TASK_VERIFY)
        self._set_ranges([one.ai_max for one in inputs])

    def close(self) -> None:
        self._running = False
        self._link.close()

    def _links(self) -> list[NiLink]:
        return [self._link]

    def start(self) -> None:
        time.sleep(max(0.0, self._next_start_s - time.monotonic()))
        self._next_start_s = time.monotonic() + _RESTART_GAP_S
        self._running = True
        with on_error(self.stop):
            for link in self._links():
                link.start()
        self._begin_afresh()
        self.read(math.ceil(_DISTURBED_S * self.rate_hz))

    def stop(self) -> None:
        if self._running:
            self._running = False
            with contextlib.ExitStack() as stopping:  # each of them, whichever fails
                for link in self._links():
                    stopping.callback(link.stop)

    def backlog(self) -> int:
        """Samples still on the card or on USB count too: NI does not know of them, but they were
        taken, and must not pass for later ones. So this goes by the time since the first sample,
        which every arrival bounds."""
        if not len(self._ahead):
            with self._link.task() as task:
                self._rows_arrived = self._rows_fetched + task.in_stream.avail_samp_per_chan
        now_s = time.perf_counter()
        self._first_sample_s = min(
            self._first_sample_s + _CLOCK_ERROR * (now_s - self._looked_s),
            now_s - self._rows_arrived / self.rate_hz,
        )
        self._looked_s = now_s
        taken = round((now_s - self._first_sample_s) * self.rate_hz)
        return max(0, taken - self._rows_fetched) + len(self._ahead)

    def read(self, rows: int) -> NDArray[np.floating]:
        if not self._running:  # NI's library would start the task by itself
            raise DeviceError(f"{self._name}: not started")
        if (missing := rows - len(self._ahead)) > 0:
            # A reader that is behind catches up only if most of its reads cost nothing.
            waiting = min(self._rows_arrived - self._rows_fetched, _READ_AHEAD_S * self.rate_hz)
            fetched = self._fetch(max(missing, int(waiting) // rows * rows))
            self._ahead = np.concatenate([self._ahead, fetched])
            self._rows_fetched += len(fetched)
        block, self._ahead = self._ahead[:rows].copy(), self._ahead[rows:]
        return block

    def _fetch(self, rows: int) -> NDArray[np.floating]:
        volts, filled = np.empty((rows, len(self._options.channels))), 0
        for _ in range(_READ_ATTEMPTS):
            piece = self._read_up_to(rows - filled)
            volts[filled : filled + len(piece)] = piece[:, : volts.shape[1]]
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

        count = max(1, len(self._options.channels))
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
