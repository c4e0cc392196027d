"""How old a calibration is on the clock of a run or a table, and the references it has had."""

import dataclasses
import datetime
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...analysis.calibration import Calibration
from ...analysis.calibration.ageing import NIGHT_S, Reference, Timing
from ...analysis.scan import DARK
from ...analysis.streaming.timeline import Timeline
from ..events import CalibrationChanged, Json, ReferenceRead, ScanPoint
from .calibration_format import calibration_of

MOST_REFERENCES = 2000  # the latest are kept; older ones say nothing more about the present


def unix_s(date: str) -> float:
    return datetime.datetime.fromisoformat(date).timestamp()


def scan_dates_s(saved: Json) -> list[float]:
    """When a saved calibration's scan ended, in Unix time. There are none if it has no dates, and
    two if day and month could be swapped."""
    info, scan = saved["info"], saved["scan"]
    if info.get("epochs_s") and scan["time_s"]:
        return [epoch_s + max(scan["time_s"]) for epoch_s in info["epochs_s"]]
    # Only a run knows what was clipped, and it fits its scan at once. A table is fitted any time.
    return [unix_s(info["created"])] if info.get("created") and scan["clipped"] else []


def age_by_dates(saved: Json, now_unix_s: float) -> tuple[float, bool]:
    """A saved calibration's age, and whether that is known or a guess."""
    if len(set(dates_s := scan_dates_s(saved))) == 1:
        return abs(now_unix_s - dates_s[0]), True
    created = saved["info"].get("created")
    return max(NIGHT_S, now_unix_s - unix_s(created) if created else 0.0), False


def reference_to_json(reference: Reference) -> Json:
    position_um = None if reference.source == DARK else reference.position_um
    return dataclasses.asdict(reference) | {"position_um": position_um}


def reference_from_json(stored: Json) -> Reference:
    position_um = math.nan if stored["position_um"] is None else stored["position_um"]
    values: Json = stored | {"position_um": position_um}
    return Reference(**values)


@dataclass(frozen=True, eq=False)
class CalibrationInUse:
    """At one moment of a run. Times are sample / rate_hz. Nothing is fitted until it is needed."""

    event: CalibrationChanged
    scan_ended_s: float
    known: bool
    _references: Sequence[Callable[[], Reference]]

    @classmethod
    def of(
        cls, event: CalibrationChanged, time_s: float, origin_s: float, epoch_s: float | None
    ) -> "CalibrationInUse":
        """The run's zero is `origin_s` on the time axis of its scans, and `epoch_s` by dates."""
        if event.key:  # fitted by this run, or by one that it resumes
            age_s, known = origin_s + time_s - max(event.saved["scan"]["time_s"]), True
        elif event.age_s is not None or epoch_s is None:
            age_s, known = NIGHT_S if event.age_s is None else event.age_s, event.age_known
        else:
            age_s, known = age_by_dates(event.saved, epoch_s + time_s)
        references = [_later(reference_from_json, each) for each in event.references]
        return cls(event, time_s - age_s, known, references)

    @property
    def calibration(self) -> Calibration:
        return calibration_of(self.event)

    @functools.cached_property
    def references(self) -> list[Reference]:
        return sorted((each() for each in self._references), key=lambda each: each.age_s)

    @functools.cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.scan_ended_s, self.known, self.references)

    def age_s(self, time_s: float) -> float | None:
        return max(time_s - self.scan_ended_s, 0.0) if self.known else None

    def timing(self, spans_s: Sequence[tuple[float, float]]) -> Timing:
        return self.timeline.timing(spans_s)

    def with_reading(
        self, event: ReferenceRead | ScanPoint, rate_hz: float, origin_s: float
    ) -> "CalibrationInUse":
        if isinstance(event, ScanPoint):
            age_s = event.time_s - origin_s - self.scan_ended_s
            reference = _later(_of_dwell, event, age_s, rate_hz, self.event)
        else:
            age_s = event.start / rate_hz + event.duration_s / 2 - self.scan_ended_s
            names = "source", "position_um", "duration_s", "mean", "variance"
            stored = {name: getattr(event, name) for name in names} | {"age_s": age_s}
            reference = _later(reference_from_json, stored)
        return dataclasses.replace(
            self, _references=[*self._references, reference][-MOST_REFERENCES:]
        )

    def announcement(self, time_s: float) -> CalibrationChanged:
        """For a run or a listener that begins now."""
        return CalibrationChanged(
            saved=self.event.saved,
            calibration=self.event.calibration,
            age_s=time_s - self.scan_ended_s,
            age_known=self.known,
            references=list(map(reference_to_json, self.references)),
        )


def _later(make: Callable[..., Reference], *arguments: object) -> Callable[[], Reference]:
    return functools.cache(functools.partial(make, *arguments))


def _of_dwell(
    point: ScanPoint, age_s: float, rate_hz: float, event: CalibrationChanged
) -> Reference:
    position_um = math.nan
    if point.position_um is not None:
        position_um = calibration_of(event).light_um(point.source, point.position_um)
    mean = {name: value for name, value in point.mean.items() if name not in point.clipped}
    variance = {name: point.variance[name] / point.samples[name] for name in mean}
    duration_s = max(point.samples.values()) / rate_hz
    return Reference(point.source, position_um, age_s, duration_s, mean, variance)
