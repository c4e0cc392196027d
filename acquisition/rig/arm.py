"""One source's stage, shutter and attenuator, worked in terms of its beam."""

from collections.abc import Callable

from ...config.channels import SourceNumber
from ...config.rig import RigSettings
from ...drivers.errors import DeviceError, DeviceNeedsAttention
from ...drivers.protocols import Attenuator, Shutter, Stage, needs_operator
from ..events import DeviceChanged, Listener

# An encoder this far from its last target means that someone has moved the stage by hand.
_UNDISTURBED_UM = 0.5
_ROUNDING_UM = 1e-6


class Arm:
    def __init__(
        self,
        source: SourceNumber,
        rig: RigSettings,
        devices: tuple[Stage, Shutter, Attenuator | None],
        publish: Listener,
    ) -> None:
        self.source = source
        self.settings = rig.source(source)
        self.stage, self.shutter, self.attenuator = devices
        self._run_up_um = rig.run_up_um
        self._publish = publish
        self.frame_shift_um: Callable[[], float] = lambda: 0.0
        """The light's position in the calibration's frame, less that counted from `zero`."""
        self.forget()

    def forget(self) -> None:
        """After a stop or a fault, nothing that was commanded can be taken for granted."""
        self._approached_um: float | None = None
        self._open: bool | None = None
        self._transmission: float | None = None

    @property
    def beam_range_um(self) -> tuple[float, float]:
        low_um, high_um = self.stage.travel_um
        ends_um = self.settings.beam_um(low_um + self._run_up_um), self.settings.beam_um(high_um)
        return min(ends_um), max(ends_um)

    @property
    def reach_um(self) -> tuple[float, float]:
        """`beam_range_um` in the calibration's frame, less a margin for rounding."""
        (low_um, high_um), shift_um = self.beam_range_um, self.frame_shift_um()
        return low_um + shift_um + _ROUNDING_UM, high_um + shift_um - _ROUNDING_UM

    def why_unreachable(self, beam_um: float) -> str | None:
        low_um, high_um = self.beam_range_um
        if low_um <= beam_um <= high_um:
            return None
        return (
            f"{beam_um:g} µm is beyond the travel of stage {self.source}, which can put its beam "
            f"from {low_um:g} to {high_um:g} µm"
        )

    def waypoints_um(self, approached_um: float | None, beam_um: float) -> list[float]:
        """Stage positions that end at `beam_um` from below, so the backlash is always the same.
        `approached_um` is where the stage stands, if it got there that way."""
        target_um = self.settings.stage_um(beam_um)
        if approached_um is not None and target_um >= approached_um:
            return [] if target_um == approached_um else [target_um]
        return [target_um - self._run_up_um, target_um] if self._run_up_um else [target_um]

    def move_to(self, beam_um: float, checkpoint: Callable[[], None], by_zero: bool) -> None:
        """`checkpoint` is called before each leg, and raises to call the move off."""
        beam_um -= 0.0 if by_zero else self.frame_shift_um()
        if reason := self.why_unreachable(beam_um):
            raise DeviceNeedsAttention(reason)
        approached_um, self._approached_um = self._approached_um, None
        if approached_um is not None and (
            abs(self.stage.position_um() - approached_um) > _UNDISTURBED_UM
        ):
            approached_um = None
        waypoints_um = self.waypoints_um(approached_um, beam_um)
        if waypoints_um:
            self._report("stage", moving=True)
            for waypoint_um in waypoints_um:
                checkpoint()
                self.stage.move_to(waypoint_um)
            self.report_stage()
        self._approached_um = self.settings.stage_um(beam_um)

    def home(self) -> None:
        self._approached_um = None
        self._report("stage", moving=True)
        self.stage.home()
        self.report_stage()

    def position_um(self, by_zero: bool = False) -> float:
        shift_um = 0.0 if by_zero else self.frame_shift_um()
        return self.settings.beam_um(self.stage.position_um()) + shift_um

    def set_open(self, is_open: bool) -> None:
        if is_open != self._open:
            self._open = None
            self.shutter.set_open(is_open)
            self._open = is_open
            self._report("shutter", open=is_open)

    def confirm_shutter(self) -> None:
        """A controller that lost power has closed its shutter without a word."""
        if self._open and not needs_operator(self.shutter) and not self.shutter.is_open():
            raise DeviceError(f"shutter {self.source}: closed by itself; did it lose power?")

    def set_transmission(self, transmission: float) -> None:
        if self.attenuator is not None and transmission != self._transmission:
            self._transmission = None
            self.attenuator.set_transmission(transmission)
            self._transmission = transmission
            self._report("attenuator", transmission=transmission)

    def report_stage(self) -> None:
        homed = self.stage.is_homed()
        stage_um = self.stage.position_um() if homed else None
        beam_um = (
            None if stage_um is None else self.settings.beam_um(stage_um) + self.frame_shift_um()
        )
        self._report("stage", moving=False, homed=homed, stage_um=stage_um, position_um=beam_um)

    def report_shutter(self) -> None:
        self._report("shutter", open=self.shutter.is_open())

    def _report(self, kind: str, **state: float | None) -> None:
        self._publish(DeviceChanged(device=f"{kind} {self.source}", state=state))
