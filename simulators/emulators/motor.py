"""A controller's view of a bench stage: journeys of one or more legs, and how each ends."""

from collections import deque
from typing import Literal

from ...drivers.motion import SpeedProfile
from ..bench.mechanics import BenchStage
from .faults import Faults

JourneyEnd = Literal["arrived", "homed", "limit_switch"]


class Motor:
    """The fault `limit_switch` trips the next journey; `timeout` jams it while it lasts."""

    def __init__(self, stage: BenchStage, faults: Faults) -> None:
        self.stage, self._faults = stage, faults
        self.profile = stage.profile
        self.home_speed_um_per_s = stage.profile.speed_um_per_s
        self.journey: Literal["moving", "homing"] | None = None
        self.on_limit_switch = False
        self.heading_back = False
        self._legs_um: deque[float] = deque()
        self._leg_under_way = False

    def move(self, *legs_um: float) -> None:
        self._begin("moving", legs_um)

    def home(self) -> None:
        self.stage.homed = False
        self._begin("homing", (self.stage.mechanics.travel_um[0],))

    def stop(self) -> None:
        self.stage.stop()
        self.journey = None

    def advance(self) -> JourneyEnd | None:
        """Call often. Says how the journey has ended, once."""
        if self.journey is None:
            return None
        if self._faults.take("limit_switch"):
            return self._trip()
        if self._faults.active("timeout"):
            self.stage.stop()
            self._leg_under_way = False
            return None
        if self.stage.is_moving:
            return None
        if self._leg_under_way:
            low_um, high_um = self.stage.mechanics.travel_um
            if not low_um <= self._legs_um.popleft() <= high_um:
                return self._trip()
        if self._legs_um:
            self._start_leg()
            return None
        homing, self.journey = self.journey == "homing", None
        self.stage.homed |= homing
        return "homed" if homing else "arrived"

    def _begin(self, journey: Literal["moving", "homing"], legs_um: tuple[float, ...]) -> None:
        self.journey, self.on_limit_switch, self._legs_um = journey, False, deque(legs_um)
        self._start_leg()

    def _start_leg(self) -> None:
        profile = self.profile
        if self.journey == "homing":
            profile = SpeedProfile(self.home_speed_um_per_s, profile.acceleration_um_per_s2)
        self.heading_back = self._legs_um[0] < self.stage.encoder_um()
        # With no speed set, a real controller reports motion for ever.
        self._leg_under_way = profile.speed_um_per_s > 0 and profile.acceleration_um_per_s2 > 0
        if self._leg_under_way:
            self.stage.start_move(self._legs_um[0], profile)

    def _trip(self) -> JourneyEnd:
        self.stop()
        self.on_limit_switch = True
        return "limit_switch"
