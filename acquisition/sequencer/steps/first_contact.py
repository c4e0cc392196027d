"""The first contact with a rig: which device does what, found out one question at a time."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ....analysis.alignment import geometry, stability, wiring
from ....analysis.alignment.geometry import Crossing
from ....analysis.alignment.wiring import Envelope
from ....analysis.moments import Moments
from ....config import plan
from ....config.channels import FIRST_ORDER, FUNDAMENTAL, MODE_CHANNELS, SOURCES, SourceNumber
from ....config.errors import SpadelabError
from ....config.loading import load_config
from ...events import Finding
from ..controls import Controls
from ..findings import Findings
from ..light import Beam, Exposure
from ..points import Point, StepContext, points_of

_POSITIONS = 25
_INSIDE_UM = 1.0  # of the soft limits, so that rounding cannot cross them
_QUIET_S, _RINGING_S = 1.0, 2.0  # of the readings for mains pick-up and for settling
_SIGNIFICANT = 10  # standard errors
_NO_EFFECT = 0.02  # of the light; drift stays well below it
_MOVED = 0.1  # of a beam's signals, between the axis and the ends of its crossing
_LEAK = 1e-3  # of a beam's power: as much as the sorter's crosstalk
_HALF = 0.5  # the transmission at which an attenuator is tried
# In widths of HG00's peak.
_REACH, _LEAST_REACH, _OFF_CENTRE, _SLOPE_AT = 1.8, 1.2, 0.15, 0.3
_SETTLED_UM = 0.1  # the repeatability of a good stage
_SETTLING_MARGIN = 1.5
_HUM_OVER_NOISE = 3
_AT_RAIL = 0.9  # of an input's peak; lower samples that pile up are only coarsely digitised


def _move(controls: Controls, stage: SourceNumber, beam_um: float) -> None:
    """By the config's `zero`, whatever calibration is in force."""
    controls.mark("moving")
    controls.rig.arms[stage].move_to(float(beam_um), controls.checkpoint, by_zero=True)


def _size(signals: NDArray) -> float:
    return float(np.linalg.norm(signals))


def _share(signals: NDArray, whole: NDArray) -> float:
    return float(signals @ whole / (whole @ whole))


class _Contact:
    """Each method that takes `controls` is one point, and builds on what earlier ones found.
    A beam goes by the number of the shutter that blocks it."""

    def __init__(self, step: plan.FirstContact, context: StepContext) -> None:
        self._step, self._rig, self._attended = step, context.rig, context.attended
        self._inputs = context.rig.digitizer.channels
        self.findings = Findings(load_config(step.corrects) if step.corrects else context.config)
        self._inverted: set[SourceNumber] = set()
        self._clipped: set[str] = set()
        self._beams: dict[SourceNumber, NDArray] = {}
        """The signals of each, with both stages at zero."""
        self._beam_of: dict[SourceNumber, SourceNumber] = {}
        """By stage."""
        self._crossings: dict[SourceNumber, tuple[Crossing, Envelope]] = {}
        self._carried: dict[str, str | None] = {}

    def span_um(self, stage: SourceNumber, centre_um: float, width_um: float) -> NDArray:
        ends_um = centre_um + _REACH * width_um * np.array([-1, 1])
        low_um, high_um = self._rig.arms[stage].beam_range_um
        first_um, last_um = ends_um.clip(low_um + _INSIDE_UM, high_um - _INSIDE_UM)
        return np.linspace(first_um, last_um, _POSITIONS)

    def _ask_to_move(self, controls: Controls, stage: SourceNumber, beam_um: NDArray) -> None:
        if self._attended:
            places_um = [*map(self._rig.arms[stage].settings.stage_um, (0.0, *beam_um))]
            low_um, high_um = min(places_um), max(places_um)
            where = f"between {low_um:.0f} and" if high_um > low_um else "to"
            controls.mark("idle")
            controls.ask(f"Stage {stage} will move {where} {high_um:.0f} µm. Is its way clear?")

    def _open_for(self, beams: Collection[SourceNumber]) -> set[SourceNumber]:
        return {source for source in SOURCES if (source in beams) != (source in self._inverted)}

    def _see(self, controls: Controls, *beams: SourceNumber, duration_s: float = 0) -> Moments:
        lit = dict.fromkeys(self._open_for(beams), Beam(None))
        moments = controls.expose(Exposure(lit, duration_s or self._step.dwell_s))
        self._clipped.update(moments.clipped)
        return moments

    def _signals(self, moments: Moments) -> NDArray:
        return moments.mean[moments.columns(self._inputs)]

    def _look(self, controls: Controls, *beams: SourceNumber) -> NDArray:
        return self._signals(self._see(controls, *beams))

    def shutters(self, controls: Controls) -> None:
        if self._attended:
            controls.ask("Switch both lasers on. The shutters will open and close.")
        for stage in SOURCES:
            self._ask_to_move(controls, stage, np.zeros(1))
        controls.arrange(dict.fromkeys(SOURCES, Beam(0.0, by_zero=True)), shining=())
        self._inverted = set()
        closed = self._see(controls)
        errors = np.sqrt(np.diag(closed.covariance))[closed.columns(self._inputs)]
        added = {source: self._look(controls, source) - self._signals(closed) for source in SOURCES}
        light = max(map(_size, [self._signals(closed), *added.values()]))
        least = max(_NO_EFFECT * light, _SIGNIFICANT * _size(errors))
        working: list[SourceNumber] = [source for source in SOURCES if _size(added[source]) > least]
        self._inverted = {source for source in working if added[source].sum() < 0}
        self._beams = {source: added[source] * np.sign(added[source].sum()) for source in working}
        for source in SOURCES:
            self.findings.shutter(source, source in working, source in self._inverted)

    def darkness(self, controls: Controls) -> None:
        self._dark = dark = self._see(controls, duration_s=_QUIET_S)
        errors = np.sqrt(np.diag(dark.covariance) * _QUIET_S / self._step.dwell_s)
        self._noise = dict(zip(dark.channels, errors.tolist(), strict=True))
        if controls.live.signals.unit == "V" and len(self._beams) == len(SOURCES):
            mains_hz, hum_v = stability.mains_pickup(dark)
            noise_v = np.sqrt((dark.variance[: len(hum_v)] - hum_v**2 / 2).clip(min=0))
            worst = int(np.argmax(hum_v - _HUM_OVER_NOISE * noise_v))
            loud = hum_v[worst] > _HUM_OVER_NOISE * noise_v[worst]
            self.findings.mains(mains_hz, self._inputs[worst], hum_v[worst], noise_v[worst], loud)

    def stage(self, stage: SourceNumber, controls: Controls) -> None:
        ends_um = self.span_um(stage, 0.0, self._step.sorter_waist_um)[[0, -1]]
        self._ask_to_move(controls, stage, ends_um)
        changes: dict[SourceNumber, NDArray] = {
            beam: np.zeros(len(self._inputs)) for beam in self._beams
        }
        leaks: dict[SourceNumber, float] = dict.fromkeys(self._beams, 0.0)
        for end_um in ends_um:
            _move(controls, stage, end_um)
            dark = self._look(controls)
            for beam, at_zero in self._beams.items():
                change = self._look(controls, beam) - dark - at_zero
                if _size(change) > _size(changes[beam]):
                    changes[beam] = change
                    leaks[beam] = _share(dark - self._signals(self._dark), change)
        _move(controls, stage, 0.0)
        moved: list[SourceNumber] = [
            b for b in self._beams if _size(changes[b]) > _MOVED * _size(self._beams[b])
        ]
        if len(moved) == 1:
            self._beam_of[stage] = moved[0]
            if leaks[moved[0]] > _LEAK:
                self.findings.leak(moved[0], leaks[moved[0]] / (1 + leaks[moved[0]]))
        if moved or len(self._beams) == len(SOURCES):  # else it may move the beam that is missing
            self.findings.stage(stage, moved)

    def attenuators(self, controls: Controls) -> None:
        for stage, beam in self._beam_of.items():
            name = f"attenuator {stage}"
            if name in self._rig.devices and name not in self._rig.manual_devices:
                controls.arrange({stage: Beam(None, _HALF)}, self._open_for([beam]))
                light = self._signals(controls.read(self._step.dwell_s)) - self._signals(self._dark)
                controls.arrange({stage: Beam(None)}, self._open_for([]))
                full = self._beams[beam] * ~np.isin(self._inputs, list(self._clipped))
                passed = _share(light, full)
                self.findings.attenuator(stage, _HALF, passed)

    def cross(self, stage: SourceNumber, controls: Controls) -> None:
        """A second time if the first shows that the scale or the zero is far off."""
        if stage not in self._beam_of:
            return
        expected = Envelope(0.0, self._step.sorter_waist_um)
        crossing, envelope = self._cross_once(controls, stage, expected)
        if np.abs(np.subtract(envelope, expected)).max() > _OFF_CENTRE * envelope.width_um:
            crossing, envelope = self._cross_once(controls, stage, envelope)
        positions_um = crossing.positions_um
        _move(controls, stage, 0.0)
        reach_um = min(envelope.centre_um - positions_um[0], positions_um[-1] - envelope.centre_um)
        if reach_um > _LEAST_REACH * envelope.width_um:
            self._crossings[stage] = crossing, envelope
        else:
            self.findings.too_short(stage)

    def _cross_once(
        self, controls: Controls, stage: SourceNumber, expected: Envelope
    ) -> tuple[Crossing, Envelope]:
        positions_um, readings = self.span_um(stage, *expected), []
        self._ask_to_move(controls, stage, positions_um)
        for position_um in positions_um:
            _move(controls, stage, position_um)
            readings.append(self._see(controls, self._beam_of[stage]))
        crossing = Crossing.of(positions_um, readings, self._dark)
        return crossing, wiring.find_envelope(crossing, self._inputs)

    def inputs(self, controls: Controls) -> None:
        if not (crossings := list(self._crossings.values())):
            return
        counting = controls.live.signals.unit == "counts"
        counted = [name for name in self._inputs if counting and name in MODE_CHANNELS]
        for group in filter(None, (counted, [n for n in self._inputs if n not in counted])):
            self._carried |= wiring.identify(crossings, {n: self._noise[n] for n in group})
        self.findings.inputs(self._carried)
        if not counting:
            bounds = [wiring.ghost_bound(each, self._inputs, self._noise) for each, _ in crossings]
            self.findings.ghosts(min(bounds))
        scanned = max(map(abs, plan.ScanStep().range_um)) / self._step.sorter_waist_um
        levels, clipped = dict.fromkeys(self._inputs, 0.0), set()
        for crossing, (centre_um, width_um) in crossings:
            near = np.abs(crossing.positions_um - centre_um) <= scanned * width_um
            for name in self._inputs:
                levels[name] = max(levels[name], np.abs(crossing.light[name][near]).max())
                at_rail = (
                    np.abs(crossing.light[name]) > _AT_RAIL * np.abs(crossing.light[name]).max()
                )
                clipped |= {name} if (crossing.clipped[name] & at_rail & near).any() else set()
        clip_v = controls.live.signals.clip_v
        self.findings.ranges({n: levels[n] / clip_v[n] for n in levels if n in clip_v}, clipped)

    def frame(self, controls: Controls) -> None:
        if FUNDAMENTAL not in self._carried.values():
            return
        known = [(each.renamed(self._carried), at) for each, at in self._crossings.values()]
        signs = wiring.directions(known) if len(known) == len(SOURCES) else None
        for stage, (crossing, envelope), sign in zip(
            self._crossings, known, signs or [0, 0], strict=False
        ):
            stretch, _ = geometry.measure_scale(crossing, self._step.sorter_waist_um)
            off_centre = abs(envelope.centre_um) > _OFF_CENTRE * envelope.width_um
            off_scale = abs(stretch - 1) > self._step.tolerance
            self.findings.frame(stage, sign, stretch, off_scale, envelope.centre_um, off_centre)

    def settling(self, stage: SourceNumber, controls: Controls) -> None:
        wired = {name: wired for wired, name in self._carried.items()}
        if stage not in self._crossings or not {FUNDAMENTAL, FIRST_ORDER} <= set(wired):
            return
        centre_um, width_um = self._crossings[stage][1]
        start_um, end_um = centre_um + _SLOPE_AT * width_um * np.array([0, 1])
        self._ask_to_move(controls, stage, np.array([start_um, end_um]))
        _move(controls, stage, start_um)
        self._see(controls, self._beam_of[stage])
        _move(controls, stage, end_um)
        early_s = self._rig.clock.now_s() - controls.live.head_time_s
        ringing = controls.read(_RINGING_S)
        _move(controls, stage, 0.0)
        ports = [wired[FUNDAMENTAL], wired[FIRST_ORDER]]
        if not set(ports) & set(ringing.clipped):
            dark = self._dark.mean[self._dark.columns(ports)]
            hg00, hg10 = (
                stability.course_without_mains(ringing)[:, ringing.columns(ports)] - dark
            ).T
            # Their ratio grows as the square of the position, and ignores the laser's noise.
            course_um = _SLOPE_AT * self._step.sorter_waist_um / 2 * hg10 / hg00
            course_um /= np.median(hg10 / hg00)
            share = stability.unsettled_share(course_um, _SETTLED_UM)
            self.findings.settling(stage, max(0.0, share * _RINGING_S - early_s), _SETTLING_MARGIN)

    def finish(self, controls: Controls) -> Finding:
        controls.arrange({}, self._open_for([]))
        assert controls.run is not None
        finding = self.findings.save(controls.run.folder, controls.live.signals.simulated)
        if self.findings.mistakes:
            controls.publish(finding)
            raise SpadelabError("the rig is not as its config says")
        return finding


@points_of.register
def first_contact(step: plan.FirstContact, context: StepContext) -> Iterator[Point]:
    """No point is carried into a resumed run: cables may have been changed since."""
    context.require_channels(FUNDAMENTAL, FIRST_ORDER)
    if not (context.attended or context.rig.all_simulated):
        context.refuse("asks before each move, but this run is unattended")
    contact = _Contact(step, context)

    def visits(stage: SourceNumber, every: int = 1) -> list[Exposure]:
        positions_um = [*contact.span_um(stage, 0.0, step.sorter_waist_um)[::every], 0.0]
        return [Exposure({stage: Beam(float(x), by_zero=True)}, step.dwell_s) for x in positions_um]

    at_zero = Exposure(dict.fromkeys(SOURCES, Beam(0.0, by_zero=True)), step.dwell_s)
    yield Point("trying the shutters", contact.shutters, 3 * [at_zero])
    yield Point("reading the dark", contact.darkness, [Exposure({}, _QUIET_S)])
    for stage in SOURCES:
        ends = 2 * visits(stage, _POSITIONS - 1)
        yield Point(f"trying stage {stage}", partial(contact.stage, stage), ends)
    yield Point("trying the attenuators", contact.attenuators, 2 * [at_zero])
    for stage in SOURCES:
        yield Point(f"crossing with stage {stage}", partial(contact.cross, stage), visits(stage))
    yield Point("naming the inputs", contact.inputs)
    yield Point("measuring the scales", contact.frame)
    for stage in SOURCES:
        yield Point(f"timing stage {stage}", partial(contact.settling, stage), extra_s=_RINGING_S)
    yield Point("writing the findings", contact.finish)
