"""A whole run in one call, for scripts and notebooks."""

from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from ..config.errors import SpadelabError
from ..config.plan import ScanStep
from ..config.run import RunConfig
from .events import Listener, Notice
from .interrupts import ending_on_signals
from .sequencer.preflight import load_checked
from .sequencer.runs import RunReport, config_to_resume
from .session import Session
from .storage.recording import Recording

T = TypeVar("T")
_LOOK_FOR_SIGNALS_S = 0.1


def run(
    config: str | Path | RunConfig,
    out: str | Path | None = None,
    seed: int | None = None,
    realtime: bool = False,
    listener: Listener | None = None,
) -> Recording:
    """Run a config's plan unattended. Raises `SpadelabError` unless the run completes."""
    if not isinstance(config, RunConfig):
        config, _ = load_checked(config, attended=False)
    return _completed(config.overridden(out, seed), None, realtime, listener)


def resume(run: str | Path, realtime: bool = False, listener: Listener | None = None) -> Recording:
    """Finish an interrupted run in a new folder, which also gets its finished points."""
    earlier = Recording(run)
    return _completed(config_to_resume(earlier), earlier, realtime, listener)


def _completed(
    config: RunConfig, earlier: Recording | None, realtime: bool, listener: Listener | None
) -> Recording:
    pace = "realtime" if realtime else "fast"
    with ending_on_signals() as caught, Session(config, pace, attended=False) as session:
        if listener:
            session.subscribe(listener)
        report = connect_and_run(session, earlier, caught)
    if report.status != "complete":
        raise SpadelabError(f"run {report.status}: {report.reason} (recorded in {report.folder})")
    return report.recording


def connect_and_run(session: Session, earlier: Recording | None, caught: list[str]) -> RunReport:
    """Block until the run has ended, and stop it once a signal is `caught`."""
    plan = session.config.plan
    judges = any(isinstance(step, ScanStep) for step in plan.flattened()[:-1])
    connecting = session.connect(compile_kernels=judges or bool(plan.calibration or earlier))
    running = session.resume_run(earlier) if earlier else session.run()
    awaited(connecting, session, caught)
    return awaited(running, session, caught)


def awaited(future: Future[T], session: Session, caught: list[str]) -> T:
    stopped = False
    # In slices, since Windows delivers no Ctrl-C to a blocked thread.
    while not wait([future], timeout=_LOOK_FOR_SIGNALS_S).done:
        if caught and not stopped:
            stopped = True
            session.stop(f"stopped by {caught[0]}")
            text = "stopping: the rig is being made safe and the recording closed"
            session.stream.publish(Notice(level="info", text=text))
    if future.cancelled():
        raise SpadelabError("stopped before the run began")
    return future.result()
