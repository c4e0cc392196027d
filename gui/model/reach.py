"""What the calibration in force still resolves at its present age."""

import math
from typing import TYPE_CHECKING

from .background import Background
from .state import RigState

if TYPE_CHECKING:
    from ...analysis.planning.reach import Reach

_YOUNGEST_S = 60.0  # reach hardly changes before this
_AGE_STEP = 1.3  # it is worked out again when the age has grown by this factor


class TodaysReach:
    def __init__(self, background: Background) -> None:
        self._background = background
        self._basis: tuple[object, ...] = ()
        self._found: Reach | None = None

    def of(self, state: RigState) -> "Reach | None":
        """None until it has been worked out, which asking sets going."""
        calibration, signals, age_s = state.calibration, state.signals, state.calibration_age_s
        step = age_s is not None and round(math.log(max(age_s, _YOUNGEST_S), _AGE_STEP))
        if (calibration, settings := state.analysis) != self._basis[:2]:
            self._found = None
        basis = calibration, settings, step
        if (
            calibration
            and signals
            and basis != self._basis
            and not self._background.is_working_on(self)
        ):
            self._basis = basis

            def work() -> "Reach":
                from ...analysis.planning.reach import reach

                return reach(signals.discriminator(calibration, settings), age_s, signals.rate_hz)

            self._background.run(work, lambda found: setattr(self, "_found", found), key=self)
        return self._found


def reach_text(reach_um: float) -> str:
    return f"{reach_um:.2g} µm" if math.isfinite(reach_um) else "no pair in the prior"
