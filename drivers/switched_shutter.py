"""What every motorised shutter does alike: wait for its blade, and close if we opened it."""

import abc
import contextlib
import threading
import time
from collections.abc import Callable

from pydantic import Field

from ..config.units import Seconds
from .errors import DeviceError
from .links import LinkOptions


class ShutterOptions(LinkOptions):
    """Any motorised shutter."""

    blade_time_s: Seconds = Field(default=0.03, ge=0, le=10)
    """How long the blade takes to move."""


class SwitchedShutter(abc.ABC):
    def __init__(self, options: ShutterOptions, disconnect: Callable[[], None]) -> None:
        self._blade_time_s, self._disconnect = options.blade_time_s, disconnect
        self._switching = threading.Lock()
        self._opened_by_us = False

    @abc.abstractmethod
    def _switch(self, is_open: bool) -> None: ...

    def set_open(self, is_open: bool) -> None:
        with self._switching:
            self._opened_by_us |= is_open
            self._switch(is_open)
            self._opened_by_us = is_open
            time.sleep(self._blade_time_s)

    def close(self) -> None:
        if self._opened_by_us:
            with contextlib.suppress(DeviceError):
                self.set_open(False)
        with self._switching:
            self._disconnect()
