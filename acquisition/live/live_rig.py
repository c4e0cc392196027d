"""A connected rig that is streaming: its readers, its engine, and what it judges with."""

import contextlib
import time
from collections.abc import Generator
from functools import partial
from typing import TYPE_CHECKING

from ...config.analysis import AnalysisSettings
from ...config.errors import InputError
from ..events import CalibrationChanged, Connected, Event, Mark, SettingsChanged
from ..rig.assembly import Rig
from ..storage.ages import age_by_dates
from ..storage.calibration_format import calibration_to_json
from ..storage.scenes import SceneReader
from .engine import Engine
from .readers import BlockReader, SlowReader
from .stream import Consumer, Stream

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration
    from ...analysis.discrimination import Discriminator

_LATE_AFTER_S = 0.3  # of signal; a few updates, so that one slow update costs no others


class LiveRig:
    def __init__(
        self, rig: Rig, stream: Stream, signals: Connected, analysis: AnalysisSettings
    ) -> None:
        self.rig, self.stream, self.signals = rig, stream, signals
        self.analysis = analysis
        self.reader = SceneReader()
        """Knows the calibration in use, its age and its references."""
        self._discriminator: Discriminator | None = None
        self._consumers: list[Consumer] = []
        self._parts = contextlib.ExitStack()
        for source, arm in rig.arms.items():
            arm.frame_shift_um = partial(self._frame_shift_um, source)
        with contextlib.ExitStack() as parts:
            stream.subscribe(self._take_note)
            parts.callback(stream.unsubscribe, self._take_note)
            engine = Engine(stream.publish, self._is_late)
            parts.enter_context(self.feeding(Consumer("engine", engine.handle)))
            self.announce()
            self._blocks = parts.enter_context(
                contextlib.closing(BlockReader(rig, stream, signals))
            )
            self._slow = [
                parts.enter_context(contextlib.closing(SlowReader(name, rig, stream)))
                for name in rig.slow_channels
            ]
            self._parts = parts.pop_all()

    @property
    def head_time_s(self) -> float:
        return self._blocks.head_time_s

    @property
    def digitizer_reconnections(self) -> int:
        return self._blocks.reconnections

    @property
    def calibration(self) -> "Calibration | None":
        return self.reader.calibration and self.reader.calibration.calibration

    @contextlib.contextmanager
    def feeding(self, consumer: Consumer) -> Generator[None]:
        """Feed a consumer from the stream, watch over it, and let it finish on the way out."""
        self._consumers.append(consumer)
        self.stream.subscribe(consumer)
        try:
            yield
        finally:
            self.stream.unsubscribe(consumer)
            self._consumers.remove(consumer)
            consumer.close()

    def announce(self) -> None:
        """Publish all that a listener who joins now needs to make sense of what follows."""
        with self.stream.lock:
            known = self.reader.announcement()
            self.stream.publish(Connected(**vars(self.signals)))
            self.stream.publish(SettingsChanged(analysis=self.analysis.as_typed()))
            if known:
                self.stream.publish(known)
            self.stream.publish(Mark(kind="idle"))

    def set_analysis(self, analysis: AnalysisSettings) -> None:
        """Refused, with nothing changed, if the calibration cannot serve these settings."""
        calibration = self.calibration
        self._discriminator = calibration and self.signals.discriminator(calibration, analysis)
        self.analysis = analysis
        self.stream.publish(SettingsChanged(analysis=analysis.as_typed()))

    def set_calibration(self, calibration: "Calibration") -> None:
        self.signals.discriminator(calibration, self.analysis)
        saved = calibration_to_json(calibration)
        bench_age_s = self.rig.settings.bench.age_s * self.signals.simulated
        age_s, known = age_by_dates(saved, time.time() + bench_age_s)
        if self.signals.simulated:  # in whole minutes, so that a seeded run can be repeated
            age_s = 60.0 * round(age_s / 60)
        self.stream.publish(
            CalibrationChanged(saved=saved, calibration=calibration, age_s=age_s, age_known=known)
        )

    def require_discriminator(self) -> "Discriminator":
        if (calibration := self.calibration) is None:
            raise InputError("there is no calibration yet; run a scan, or load one")
        self._discriminator = self._discriminator or self.signals.discriminator(
            calibration, self.analysis
        )
        return self._discriminator

    def check(self) -> None:
        """Raises what has gone wrong on any of the other threads."""
        for part in (self._blocks, *self._slow, *self._consumers):
            part.check()

    def drain(self) -> None:
        for consumer in self._consumers:
            consumer.drain()

    def close(self) -> None:
        self.rig.clock.set_fast(False)  # or the readers would wait for this thread to sleep
        self._parts.close()

    def _frame_shift_um(self, source: int) -> float:
        return calibration.light_um(source, 0.0) if (calibration := self.calibration) else 0.0

    def _take_note(self, event: Event) -> None:
        self.reader.take(event)
        if isinstance(event, CalibrationChanged):
            self._discriminator = None

    def _is_late(self, event: Event) -> bool:
        """A fast clock always runs ahead, and its runs are to be the same each time."""
        behind_s = (self.stream.head - event.next_sample) / self.signals.rate_hz
        return behind_s > _LATE_AFTER_S and not self.rig.clock.fast
