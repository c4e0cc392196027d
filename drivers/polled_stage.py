"""What every real stage does alike: soft limits, deadlines, arrival, and a stop from any thread."""

import abc
import contextlib
import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from ..config.base import Span
from ..config.units import Micrometres, MicrometresPerSecond, MicrometresPerSecondSquared
from .errors import DeviceError, DeviceNeedsAttention, MoveStopped, check_position, not_homed
from .links import POLL_S, LinkOptions
from .motion import SpeedProfile

END_MARGIN_UM = 100.0  # moves that end closer to a limit switch tend to trip it
_DEADLINE_FACTOR = 1.5  # times a move's computed duration


class StageOptions(LinkOptions):
    """Any motorised stage."""

    length_um: Micrometres = Field(default=25_000.0, ge=1_000, le=1_000_000)
    """The actuator's whole travel."""
    travel_um: Span | None = None
    """Soft limits; by default from 0 to `length`, less 0.1 mm at each end."""
    speed_um_per_s: MicrometresPerSecond = Field(default=400.0, ge=1, le=500_000)
    """Top speed."""
    acceleration_um_per_s2: MicrometresPerSecondSquared = Field(default=1_500.0, ge=10, le=5e6)
    """Acceleration and braking."""
    home_speed_um_per_s: MicrometresPerSecond = Field(default=200.0, ge=1, le=500_000)
    """The controller's homing speed, from which the deadline for homing follows."""
    tolerance_um: Micrometres = Field(default=0.5, gt=0)
    """A move that ends farther than this from its target has failed."""

    @property
    def limits_um(self) -> tuple[float, float]:
        return self.travel_um or (END_MARGIN_UM, self.length_um - END_MARGIN_UM)

    @model_validator(mode="after")
    def _fits_the_actuator(self) -> Self:
        low_um, high_um = self.limits_um
        if high_um - low_um > self.length_um:
            raise ValueError(f"`travel` is longer than the `length` of {self.length_um:g} um")
        return self


class StageState(NamedTuple):
    position_um: float | None
    """None where the controller gives no position until it is homed."""
    homed: bool
    moving: bool
    announced_end: bool = False
    """The controller has said that the latest move is over."""
    obstacle: str = ""
    """What would explain a stop short of the target."""
    fault: str = ""
    """What forbids going on."""


class PolledStage(abc.ABC):
    """Arrival is judged from polled state, since some controllers never announce it."""

    def __init__(self, name: str, options: StageOptions) -> None:
        self._name, self._stage_options = name, options
        self._profile = SpeedProfile(options.speed_um_per_s, options.acceleration_um_per_s2)
        self.travel_um = options.limits_um
        self._commanding = threading.Lock()
        self._stops = 0
        self._under_way = False

    @abc.abstractmethod
    def _state(self) -> StageState: ...

    @abc.abstractmethod
    def _start_move(self, position_um: float) -> None: ...

    @abc.abstractmethod
    def _start_homing(self) -> None: ...

    @abc.abstractmethod
    def _halt(self) -> None:
        """Send the stop before anything that waits for a reply."""

    @abc.abstractmethod
    def _disconnect(self) -> None: ...

    def _prepare_homing(self) -> None:  # noqa: B027
        """Whatever is slow and moves nothing, so that a stop need not wait for it."""

    def move_duration_s(self, distance_um: float) -> float:
        return self._profile.duration_s(distance_um)

    def is_homed(self) -> bool:
        return self._state().homed

    def position_um(self) -> float:
        position_um = self._state().position_um
        if position_um is None:
            raise not_homed(self._name)
        return position_um

    def home(self) -> None:
        stops, options = self._stops, self._stage_options
        self._come_to_rest()
        self._prepare_homing()
        homing = SpeedProfile(options.home_speed_um_per_s, options.acceleration_um_per_s2)
        self._travel(self._start_homing, None, homing.duration_s(options.length_um), stops)

    def move_to(self, position_um: float) -> None:
        stops = self._stops
        check_position(self._name, position_um, self.travel_um)
        state = self._come_to_rest()
        if not state.homed or state.position_um is None:
            raise not_homed(self._name)
        duration_s = self.move_duration_s(position_um - state.position_um)
        self._travel(lambda: self._start_move(position_um), position_um, duration_s, stops)

    def stop(self) -> None:
        self._stops += 1
        with self._commanding:
            self._halt()
        self._wait_until_still()

    def close(self) -> None:
        if self._under_way:
            with contextlib.suppress(DeviceError):
                self.stop()
        self._disconnect()

    def _travel(
        self, start: Callable[[], None], target_um: float | None, duration_s: float, stops: int
    ) -> None:
        """Move to the target, or home where there is none."""
        self._under_way = True
        try:
            with self._commanding:
                self._refuse_if_stopped(stops)
                start()
            self._wait_for_arrival(target_um, duration_s, stops)
        except MoveStopped:
            self._wait_until_still()
            raise
        except BaseException:
            with contextlib.suppress(DeviceError):
                self._halt()
            raise
        finally:
            self._under_way = False

    def _wait_for_arrival(self, target_um: float | None, duration_s: float, stops: int) -> None:
        options = self._stage_options
        what = "homing" if target_um is None else f"the move to {target_um:g} um"
        allowed_s = _DEADLINE_FACTOR * duration_s + 2 * options.timeout_s
        began_s = moving_at_s = time.monotonic()
        has_moved = False
        while True:
            asked_s = time.monotonic()
            state = self._state()
            self._refuse_if_stopped(stops)
            if state.fault:
                raise DeviceNeedsAttention(
                    f"{self._name}: {state.fault} during {what}. Check the stage and its cable, "
                    "then home it."
                )
            if state.moving:
                has_moved, moving_at_s = True, time.monotonic()
            else:
                # A controller may report rest for a moment before it sets off.
                at_rest_for_good = asked_s - moving_at_s > options.timeout_s / 2
                over = has_moved or state.announced_end or at_rest_for_good
                if over and self._is_at(state, target_um):
                    return
                if at_rest_for_good:
                    raise self._stopped_short(what, state)
            if asked_s - began_s > allowed_s:
                raise DeviceNeedsAttention(
                    f"{self._name}: {what} did not end within {allowed_s:.1f} s, so it was "
                    "stopped. Check that nothing blocks the stage."
                )
            time.sleep(POLL_S)

    def _is_at(self, state: StageState, target_um: float | None) -> bool:
        if not state.homed or state.position_um is None:
            return False
        if target_um is None:
            # Where it was homed before, only the position shows that it has been homed again.
            return abs(state.position_um) <= END_MARGIN_UM
        return abs(state.position_um - target_um) <= self._stage_options.tolerance_um

    def _come_to_rest(self) -> StageState:
        """A move from before a reconnect may still be running."""
        state = self._state()
        if not state.moving:
            return state
        self._halt()
        return self._wait_until_still()

    def _wait_until_still(self) -> StageState:
        options = self._stage_options
        fastest = max(options.speed_um_per_s, options.home_speed_um_per_s)
        allowed_s = fastest / options.acceleration_um_per_s2 + 2 * options.timeout_s
        deadline_s = time.monotonic() + allowed_s
        while (state := self._state()).moving:
            if time.monotonic() > deadline_s:
                raise DeviceNeedsAttention(
                    f"{self._name}: still moving {math.ceil(allowed_s)} s after a stop. "
                    "Switch the controller off."
                )
            time.sleep(POLL_S)
        return state

    def _refuse_if_stopped(self, stops: int) -> None:
        if self._stops != stops:
            raise MoveStopped(f"{self._name}: stopped before it arrived")

    def _stopped_short(self, what: str, state: StageState) -> DeviceNeedsAttention:
        where = "" if state.position_um is None else f" at {state.position_um:.1f} um"
        why = state.obstacle or ("no cause given" if state.homed else "it is not homed")
        return DeviceNeedsAttention(
            f"{self._name}: {what} ended early{where}: {why}. Check the stage and its `travel`, "
            "then home it."
        )
