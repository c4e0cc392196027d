"""A stage that can only be told a position. It is moved in short steps, so a stop always holds."""

import abc
import contextlib
import math
import threading
import time

import numpy as np
from pydantic import Field

from ..config.units import Micrometres, MicrometresPerSecond
from .errors import DeviceError, DeviceNeedsAttention, MoveStopped, check_position
from .links import POLL_S, LinkOptions, on_error

_REST_S = 0.1  # a stage that stays within its tolerance for so long has stopped


class SteppingOptions(LinkOptions):
    """Any stage that is moved in steps."""

    speed_um_per_s: MicrometresPerSecond = Field(default=400.0, ge=1, le=500_000)
    """Steps follow each other no faster than this."""
    step_um: Micrometres = Field(default=50.0, ge=0.01)
    """The longest move commanded at once, and so the farthest that the stage runs after a stop."""
    tolerance_um: Micrometres = Field(default=0.5, gt=0)
    """A step has ended when the stage is this close to its target."""


class SteppedStage(abc.ABC):
    def __init__(self, name: str, options: SteppingOptions, travel_um: tuple[float, float]) -> None:
        self._name, self._stepping, self.travel_um = name, options, travel_um
        self._moving = threading.RLock()
        self._stops = 0

    @abc.abstractmethod
    def position_um(self) -> float: ...

    @abc.abstractmethod
    def _command(self, position_um: float) -> None:
        """May return at once, or block until the stage is there."""

    @abc.abstractmethod
    def _halt(self) -> None:
        """End the present step early, if the device can."""

    @abc.abstractmethod
    def _disconnect(self) -> None: ...

    def _busy(self) -> bool:
        """Whether the device says that it is still at work, if it can."""
        return False

    def move_duration_s(self, distance_um: float) -> float:
        return abs(distance_um) / self._stepping.speed_um_per_s

    def move_to(self, position_um: float) -> None:
        stops = self._stops
        check_position(self._name, position_um, self.travel_um)
        with self._moving, on_error(self._come_to_rest):
            start_um = self.position_um()
            steps = max(1, math.ceil(abs(position_um - start_um) / self._stepping.step_um))
            least_s = self.move_duration_s(position_um - start_um) / steps
            for target_um in np.linspace(start_um, position_um, steps + 1)[1:]:
                self._step(float(target_um), least_s, stops)

    def stop(self) -> None:
        self._stops += 1
        with self._moving:
            self._halt()

    def close(self) -> None:
        self._stops += 1
        with self._moving, contextlib.suppress(DeviceError):
            self._disconnect()

    def _step(self, target_um: float, least_s: float, stops: int) -> None:
        options, due_s = self._stepping, time.perf_counter() + least_s
        if self._stops == stops:
            self._command(target_um)
        while self._stops == stops:
            early_s = due_s - time.perf_counter()
            at_um = self.position_um()
            if early_s <= 0 and abs(at_um - target_um) <= options.tolerance_um and not self._busy():
                return
            if -early_s > options.timeout_s:
                raise DeviceNeedsAttention(
                    f"{self._name}: stands at {at_um:.1f} um, {options.timeout_s:g} s after it "
                    f"should have reached {target_um:.1f} um. Check that nothing blocks it."
                )
            time.sleep(early_s if 0 < early_s < POLL_S else POLL_S)
        raise MoveStopped(f"{self._name}: stopped before it arrived")

    def _come_to_rest(self) -> None:
        self._halt()
        deadline_s, before_um = time.monotonic() + self._stepping.timeout_s, math.inf
        while time.monotonic() < deadline_s:
            at_um = self.position_um()
            if abs(at_um - before_um) <= self._stepping.tolerance_um and not self._busy():
                return
            before_um = at_um
            time.sleep(_REST_S)
