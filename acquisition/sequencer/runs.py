"""One run from start to end: checked, recorded, and left safe however it ends."""

import contextlib
import datetime
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...config.errors import InputError, SpadelabError, as_failure
from ...config.run import RunConfig
from ...drivers.errors import DeviceNeedsAttention
from ...drivers.protocols import needs_operator
from ..events import (
    CalibrationChanged,
    EndStatus,
    Notice,
    Outcome,
    Progress,
    RunEnded,
    RunStarted,
    ScanPoint,
)
from ..interrupts import kept_awake
from ..live.stream import Consumer
from ..live.thinning import Thinner
from ..rig.assembly import Rig
from ..storage.calibration_format import calibration_of
from ..storage.provenance import versions
from ..storage.recording import Recording
from ..storage.recording.folder import new_run_folder, require_room
from ..storage.recording.recorder import Recorder
from .controls import Controls
from .points import Point, durations_s
from .preflight import CheckedPlan, examine, recorded_s
from .runner import Runner
from .state import Aborted


@dataclass(frozen=True)
class RunReport:
    folder: Path
    status: EndStatus
    reason: str

    @property
    def recording(self) -> Recording:
        return Recording(self.folder)


def config_to_resume(earlier: Recording) -> RunConfig:
    """The rest of a run goes into a new folder beside it; its own files are never changed."""
    if earlier.status in ("running", "complete"):
        raise InputError(f"{earlier.folder}: this run is {earlier.status}, so it cannot be resumed")
    config = earlier.config().with_output(folder=earlier.folder.resolve().parent)
    return config.with_plan(calibration=None)  # the recording holds it, wherever the file has gone


def perform_run(
    config: RunConfig,
    controls: Controls,
    before_point: Callable[[Point], None],
    earlier: Recording | None = None,
) -> RunReport:
    """Raises if the run cannot start. Once it has, every ending is in the report."""
    live, stream = controls.live, controls.live.stream
    outcomes = _take_over(earlier, controls) if earlier else {}
    checked = examine(config, live.rig, controls.attended, live.calibration is not None)
    _require_ready(config, live.rig, checked, outcomes)
    if checked.calibration:
        live.set_calibration(checked.calibration)

    run = controls.run = _new_run(config, earlier, outcomes)
    controls.outcomes, controls.earlier = {}, outcomes
    with kept_awake(), contextlib.closing(Recorder(run, live.signals, config.output)) as recorder:
        writer = Consumer("recorder", Thinner(recorder.handle))
        with contextlib.ExitStack() as recording:
            with stream.lock:
                recording.enter_context(live.feeding(writer))
                stream.publish(run)
                live.announce()
            runner = Runner(controls, checked.points, before_point)
            status, reason = _to_the_end(runner, controls)
            with stream.lock:
                stream.publish(RunEnded(status=status, reason=reason))
                stream.unsubscribe(writer)
    writer.check()
    return RunReport(recorder.folder, status, reason)


def _to_the_end(runner: Runner, controls: Controls) -> tuple[EndStatus, str]:
    status, reasons = "complete", []
    try:
        controls.rig.report()
        runner.run()
    except Aborted as order:
        status, reasons = "aborted", [str(order)]
    except Exception as error:
        status, reasons = "failed", [str(as_failure(error, "the sequencer"))]
    controls.publish(Progress(label="finishing the run", done_s=0.0, total_s=None))
    controls.mark("idle")
    problems = make_safe(controls)
    controls.live.drain()
    try:
        controls.live.check()
    except SpadelabError as error:
        problems += [] if str(error) in reasons else [str(error)]
    return "failed" if problems else status, "; ".join(reasons + problems)


def make_safe(controls: Controls) -> list[str]:
    """Stop the stages and close the shutters, each whatever becomes of the others."""
    rig = controls.rig
    problems = rig.halt()
    if problems:
        rig.reconnect_arms()
        problems = rig.halt()
    if not problems:
        controls.needs_making_safe = False
        rig.report()
    for source, arm in rig.arms.items():
        if needs_operator(arm.shutter):
            controls.publish(Notice(level="warning", text=f"shutter {source} is manual: close it"))
    return [f"could not be made safe: {problem}" for problem in problems]


def _take_over(earlier: Recording, controls: Controls) -> dict[str, Outcome]:
    """The finished points of an earlier run, with the calibration that it began with in force."""
    signals = controls.live.signals
    if (earlier.signals.gains, earlier.signals.all_channels) != (
        signals.gains,
        signals.all_channels,
    ):
        raise InputError(f"{earlier.folder}: was recorded with other channels or gains")
    outcomes = list(earlier.events(Outcome))
    if outcomes and isinstance(first := outcomes[0], CalibrationChanged) and not first.key:
        controls.live.set_calibration(calibration_of(first))
    # A resumed run that was itself cut short may not have carried everything over yet.
    for older in earlier.earlier_runs():
        outcomes = [*older.events(Outcome), *outcomes]
    return {outcome.key: outcome for outcome in outcomes if outcome.key}


def _require_ready(
    config: RunConfig, rig: Rig, checked: CheckedPlan, done: dict[str, Outcome]
) -> None:
    for source in sorted(checked.moved_before_homing):
        if not rig.arms[source].stage.is_homed():
            raise DeviceNeedsAttention(
                f"stage {source}: not homed; home it first, or begin the plan with 'step: home'"
            )
    to_do = [point for point in checked.points if point.key not in done]
    require_room(config.output, recorded_s(to_do, sum(durations_s(to_do, rig))) * checked.mb_per_s)


def _new_run(config: RunConfig, earlier: Recording | None, done: dict[str, Outcome]) -> RunStarted:
    started = datetime.datetime.now().astimezone()
    origin_s = 0.0
    if earlier:
        since_s = (started - datetime.datetime.fromisoformat(earlier.run.started)).total_seconds()
        times_s = [point.time_s for point in done.values() if isinstance(point, ScanPoint)]
        origin_s = max(earlier.run.time_origin_s + max(since_s, earlier.duration_s), *times_s, 0.0)
    return RunStarted(
        run_id=str(uuid.uuid4()),
        started=started.isoformat(timespec="milliseconds"),
        folder=str(new_run_folder(config.output, started)),
        config=config.with_output(notify=()).as_typed(),
        versions=versions(),
        resumes=earlier.folder.resolve().name if earlier else None,
        time_origin_s=origin_s,
    )
