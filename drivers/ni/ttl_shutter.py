"""A shutter on one digital line of an NI card."""

import dataclasses
import math
from typing import Annotated, Literal

from ..links import written_like
from ..protocols import DriverContext, Identity
from ..switched_shutter import ShutterOptions, SwitchedShutter
from .link import CardOptions, NiLink


class TtlShutterOptions(CardOptions, ShutterOptions):
    """A shutter that follows a TTL level."""

    line: Annotated[str, written_like(r"port\d+/line\d+", "one line, such as port1/line0")]
    """The digital output."""
    open_level: Literal["high", "low"] = "high"
    """The level that opens the shutter."""


class TtlShutter(SwitchedShutter):
    """The line keeps its level after a crash, so this is no laser interlock."""

    Options = TtlShutterOptions

    def __init__(self, options: TtlShutterOptions, context: DriverContext) -> None:
        self._options, self.address = options, options.address
        self._link = NiLink(context.name, options, options.line)
        super().__init__(options, self._link.close)
        self._open_level = options.open_level == "high"
        self._timeout_s = math.ceil(options.timeout_s)
        self._driven = False

    def connect(self) -> Identity:
        from nidaqmx.constants import LineGrouping

        options, self._driven = self._options, False
        line = f"{options.device}/{options.line.lower()}"
        with self._link.opening() as (task, identity):
            task.do_channels.add_do_chan(line, line_grouping=LineGrouping.CHAN_PER_LINE)
        details = {"line": line, "open_level": options.open_level}
        return dataclasses.replace(identity, details=details)

    def is_open(self) -> bool | None:
        """Reading back would start to drive the line, so until it is set nothing is known."""
        from nidaqmx.stream_readers import DigitalSingleChannelReader

        with self._switching, self._link.task() as task:
            if not self._driven:
                return None
            reader = DigitalSingleChannelReader(task.in_stream)
            return reader.read_one_sample_one_line(self._timeout_s) == self._open_level

    def _switch(self, is_open: bool) -> None:
        from nidaqmx.stream_writers import DigitalSingleChannelWriter

        with self._link.task() as task:
            # One call, where `task.write` asks questions first: even a mute card may close it.
            writer = DigitalSingleChannelWriter(task.out_stream)
            writer.write_one_sample_one_line(is_open == self._open_level, self._timeout_s)
            self._driven = True
