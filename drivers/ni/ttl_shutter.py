"""A shutter on one digital line of an NI card."""

import contextlib
import dataclasses
import math
import threading
import time
from typing import Annotated, Literal

from pydantic import Field

from ...config.units import Seconds
from ..errors import DeviceError
from ..links import written_like
from ..protocols import DriverContext, Identity
from .session import CardOptions, NiSession


class TtlShutterOptions(CardOptions):
    """A shutter that follows a TTL level."""

    line: Annotated[str, written_like(r"port\d+/line\d+", "one line, such as port0/line0")]
    """The digital output."""
    open_level: Literal["high", "low"] = "high"
    """The level that opens the shutter."""
    blade_time_s: Seconds = Field(default=0.03, ge=0, le=10)
    """How long the blade takes to move."""


class TtlShutter:
    """The line keeps its level after a crash, so this is no laser interlock."""

    Options = TtlShutterOptions

    def __init__(self, options: TtlShutterOptions, context: DriverContext) -> None:
        self._options, self.address = options, options.address
        self._session = NiSession(context.name, options)
        self._switching = threading.Lock()
        self._open_level = options.open_level == "high"
        self._timeout_s = math.ceil(options.timeout_s)
        self._driven = False
        self._opened_by_us = False

    def connect(self) -> Identity:
        from nidaqmx.constants import LineGrouping, TaskMode

        options, self._driven = self._options, False
        line = f"{options.device}/{options.line.lower()}"
        with self._session.opening() as (task, identity):
            task.do_channels.add_do_chan(line, line_grouping=LineGrouping.CHAN_PER_LINE)
            task.control(TaskMode.TASK_RESERVE)  # finds a busy line without driving it
        details = {"line": line, "open_level": options.open_level}
        return dataclasses.replace(identity, details=details)

    def close(self) -> None:
        if self._opened_by_us:
            with contextlib.suppress(DeviceError):
                self.set_open(False)
        with self._switching:
            self._session.close()

    def is_open(self) -> bool:
        """Reading back would start to drive the line, so until it is set it counts as open."""
        from nidaqmx.stream_readers import DigitalSingleChannelReader

        with self._switching, self._session.task() as task:
            if not self._driven:
                return True
            reader = DigitalSingleChannelReader(task.in_stream)
            return reader.read_one_sample_one_line(self._timeout_s) == self._open_level

    def set_open(self, is_open: bool) -> None:
        from nidaqmx.stream_writers import DigitalSingleChannelWriter

        with self._switching, self._session.task() as task:
            self._opened_by_us |= is_open
            # One call, where `task.write` asks questions first: even a mute card may close it.
            writer = DigitalSingleChannelWriter(task.out_stream)
            writer.write_one_sample_one_line(is_open == self._open_level, self._timeout_s)
            self._driven, self._opened_by_us = True, is_open
            time.sleep(self._options.blade_time_s)
