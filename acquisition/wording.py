"""Events as people read them: in the terminal, in the dashboard's log and in a report."""

from collections.abc import Mapping
from typing import Any

from . import events


def log_line(event: events.Event, signals: events.Connected | None) -> tuple[str, str] | None:
    """The level and text of an event that belongs in a log."""
    match event:
        case events.Notice():
            return event.level, event.text
        case events.Gap(thinned=False) if signals:
            at_s, lost_s = event.sample / signals.rate_hz, event.lost / signals.rate_hz
            return "warning", f"gap at {at_s:.2f} s: {lost_s:.2f} s were lost: {event.cause}"
        case events.RunStarted():
            return "info", f"recording in {event.folder}"
        case events.RunEnded(status="complete"):
            return "info", "the run is complete"
        case events.RunEnded(status="aborted"):
            return "warning", f"the run was aborted: {event.reason}"
        case events.RunEnded():
            return "error", f"the run failed: {event.reason}"
        case events.Finding():
            return "warning" if event.values.get("stale") else "info", event.summary
        case events.SceneResult(carried=False):
            return "info", f"{event.name}: {event.result['verdict']}; {event.result['reason']}"
        case events.Update(changed=True):
            return "warning", "the light changed unasked, so the live verdict starts again"
        case events.Request(text=str(text)):
            return "info", f"waiting for the operator: {text}"
    return None


def age_text(age_s: float | None) -> str:
    if age_s is None:
        return "of unknown age"
    for unit, unit_s, fewest in (("days", 86_400, 2), ("h", 3600, 1), ("min", 60, 2)):
        if age_s >= fewest * unit_s:
            return f"{age_s / unit_s:.{int(age_s < 10 * unit_s)}f} {unit} old"
    return f"{age_s:.0f} s old"


def describe_age(result: Mapping[str, Any]) -> str:
    """The calibration's age at a result, and what made up for it."""
    count = result.get("references")
    used = f", with {count} reference{'s' * (count > 1)}" if count else ""
    return age_text(result.get("calibration_age_s")) + used
