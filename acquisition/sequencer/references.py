"""Readings of each source alone around a scene, and bringing a scene onto the null.

Of the scene they use only its measured centre of light. Where each source stands is the answer.
"""

import contextlib
from collections.abc import Generator, Sequence
from typing import cast

import numpy as np

from ...analysis.calibration.ageing import REFERENCE_DWELL_S
from ...analysis.moments import MomentAccumulator
from ...analysis.scan import DARK
from ...config.channels import SOURCES, SourceNumber
from ..events import Block, Notice, SlowReading
from ..rig.assembly import Rig
from .controls import Controls
from .light import Beam, Exposure, Lit, shifted

LOOK_S = 0.1  # whole cycles of the mains; the centre of light is then good to the stages' own error
NEAR_WIDTHS = 0.01  # references this close to a scene's centre serve it as well as its own would
_CENTRED_WIDTHS = 0.001  # three times a usual stage's repeatability
_WORTH_A_MOVE_WIDTHS = 2e-4  # a smaller correction is lost in a stage's own error
_MOST_CENTRING_MOVES = 3
_OFF_AXIS_EVERY_S = 60.0  # gains drift slowly, and matter little near the null

Visits = Sequence[tuple[int, float]]


def exposures_of(visits: Visits, scene: Lit | None = None) -> list[Exposure]:
    """A blocked beam goes early to where it is needed next, which brings the readings closer in
    time to each other and to the `scene` that follows."""
    exposures = []
    for index, (source, _) in enumerate(visits):
        needed = cast(Lit, {s: Beam(x) for s, x in visits[index:][::-1] if s != DARK})
        shining: list[SourceNumber] = [each for each in SOURCES if each == source]
        beams: Lit = {s: beam for s, beam in needed.items() if scene or s in shining}
        exposures.append(Exposure({**(scene or {}), **beams}, REFERENCE_DWELL_S, shining))
    return exposures


def within_travel(rig: Rig, range_um: tuple[float, float]) -> tuple[float, float]:
    lows_um, highs_um = zip(range_um, *(arm.reach_um for arm in rig.arms.values()), strict=True)
    return max(lows_um), min(highs_um)


class References:
    """For one scene. Nothing goes beyond the calibrated range or the stages' travel."""

    def __init__(self, controls: Controls, scene: Lit) -> None:
        self._controls, self.scene = controls, scene
        self._judge = controls.live.require_discriminator()
        self._width_um = self._judge.calibration.rayleigh_limit_um
        self._range_um = within_travel(controls.rig, self._judge.calibration.range_um)
        self._travel_um = {s: arm.reach_um for s, arm in controls.rig.arms.items()}
        self.centred_by_um, self._aims_um = 0.0, dict.fromkeys(SOURCES, 0.0)
        self._centre_um = self._look()

    def centre(self) -> None:
        """Move all the scene's beams alike."""
        for _ in range(_MOST_CENTRING_MOVES):
            if self._centre_um is None:
                text = "the scene's light cannot be located, so it is not centred"
                return self._controls.publish(Notice(level="warning", text=text))
            places_um = [beam.position_um or 0.0 for beam in self.scene.values()]
            room_um = np.subtract(self._range_um, (min(places_um), max(places_um)))
            wanted_um = self._judge.null_um - self._centre_um
            by_um = float(np.clip(wanted_um, min(room_um[0], 0.0), max(room_um[1], 0.0)))
            if abs(by_um) < _CENTRED_WIDTHS * self._width_um:
                return None
            self.scene, self.centred_by_um = shifted(self.scene, by_um), self.centred_by_um + by_um
            self._centre_um = self._look()
        return None

    def aimed(self, lit: Lit) -> Lit:
        """Where to send the beams for their light to land there, given how they have strayed."""
        timing = self._controls.timing
        for source, old_um in self._aims_um.items():
            new_um = self._judge.aimed_um(source, 0.0, timing)
            if abs(new_um - old_um) > _WORTH_A_MOVE_WIDTHS * self._width_um:
                self._aims_um[source] = new_um
        aimed = {}
        for source, beam in lit.items():
            x_um = (beam.position_um or 0.0) + self._aims_um[source]
            aimed[source] = beam._replace(
                position_um=float(np.clip(x_um, *self._travel_um[source]))
            )
        return aimed

    @contextlib.contextmanager
    def following_the_light(self) -> Generator[None]:
        """The next references go to the centre of light of the samples taken meanwhile."""
        live, heard = self._controls.live, []
        live.stream.subscribe(heard.append)
        try:
            yield
        finally:
            live.stream.unsubscribe(heard.append)
        sums = MomentAccumulator(live.signals.channels, live.signals.rate_hz, live.signals.clip_v)
        for event in heard:
            if isinstance(event, Block):
                sums.add(event.values)
            elif isinstance(event, SlowReading) and event.steady:
                sums.add_slow(event.values)
        centre_um = self._judge.centre_of_light_um(sums.moments(), self._controls.timing)
        self._centre_um = self._centre_um if centre_um is None else centre_um

    def take_before(self) -> None:
        """Unless the set after the last scene is fresh and near."""
        from ...analysis.calibration.drift_filter import OFF_AXIS_WIDTHS

        off_axis = all(max(w, default=0) > OFF_AXIS_WIDTHS for w in self._away(_OFF_AXIS_EVERY_S))
        fresh = self._away(self._judge.reference_interval_s)
        if not (off_axis and all(min(widths, default=1) < NEAR_WIDTHS for widths in fresh)):
            self._take(exposures_of(self._visits(not off_axis), self.scene))

    def take_after(self) -> None:
        self._take(exposures_of(self._visits(False)[::-1]))

    @property
    def _at_um(self) -> float:
        return self._judge.null_um if self._centre_um is None else self._centre_um

    def _look(self) -> float | None:
        moments = self._controls.expose(Exposure(self.aimed(self.scene), LOOK_S))
        return self._judge.centre_of_light_um(moments, self._controls.timing)

    def _away(self, within_s: float) -> list[list[float]]:
        """For each source, how many widths from the scene's centre its recent references were."""
        timing = self._controls.timing
        since_s = timing.spans_s[-1][1] - within_s
        recent = [each for each in timing.references if each.age_s > since_s]
        return [
            [
                abs(r.position_um - self._at_um) / self._width_um
                for r in recent
                if r.source == source
            ]
            for source in SOURCES
        ]

    def _visits(self, off_axis: bool) -> Visits:
        visits = self._judge.reference_visits(self._at_um, off_axis)
        return [(source, float(np.clip(x_um, *self._range_um))) for source, x_um in visits]

    def _take(self, exposures: list[Exposure]) -> None:
        for exposure in exposures:
            self._controls.refer(exposure._replace(lit=self.aimed(exposure.lit)))
