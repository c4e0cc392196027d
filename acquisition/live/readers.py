"""The threads that own the digitizer and the slow devices, and do nothing but read them."""

import contextlib
import math

import numpy as np

from ...config.errors import SpadelabError, as_failure
from ...drivers.errors import DeviceError, DeviceNeedsAttention, OverRange, SamplesLost
from ..events import Block, Connected, DeviceChanged, Gap, Notice, SlowReading
from ..rig.assembly import Rig
from .stream import Stream

RETRY_PAUSES_S = (0.5, 1.0, 2.0, 4.0, 8.0)
_SLOW_PERIOD_S = 0.1
_MOST_OVER_RANGE_IN_A_ROW = 50


class _DeviceThread:
    """Repeats `_read`. After a passing fault it reconnects, with growing pauses, then gives up."""

    def __init__(self, name: str, rig: Rig, stream: Stream) -> None:
        self.name = name
        self._rig, self._stream, self._clock = rig, stream, rig.clock
        self._failure: SpadelabError | None = None
        self._stopping = False
        self._thread = self._clock.start_thread(self._work, f"{name} reader")

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self._stopping = True
        self._thread.join()

    def _read(self) -> None:
        raise NotImplementedError

    def _recover(self, error: DeviceError) -> None:
        device = self._rig.devices[self.name]
        device.close()
        device.connect()

    def _work(self) -> None:
        try:
            while not self._stopping:
                try:
                    self._read()
                except DeviceError as error:
                    self._retry(error)
        except Exception as error:
            # Not a DeviceError: the sequencer must not try again what has been given up here.
            self._failure = SpadelabError(str(as_failure(error, self.name)))
            self._report(str(self._failure))
            self._stream.publish(Notice(level="error", text=str(self._failure)))

    def _retry(self, error: DeviceError) -> None:
        self._report(str(error))
        self._stream.publish(Notice(level="warning", text=str(error)))
        for pause_s in (0.0, *RETRY_PAUSES_S):
            if isinstance(error, DeviceNeedsAttention):
                break
            resume_s = self._clock.now_s() + pause_s
            while not self._stopping and self._clock.now_s() < resume_s:
                self._clock.sleep(_SLOW_PERIOD_S)
            if self._stopping:
                return
            try:
                self._recover(error)
                self._read()
            except DeviceError as again:
                error = again
            else:
                self._report(None)
                self._stream.publish(Notice(level="info", text=f"{self.name}: recovered"))
                return
        raise error

    def _report(self, fault: str | None) -> None:
        self._stream.publish(DeviceChanged(device=self.name, state={"fault": fault}))


class BlockReader(_DeviceThread):
    def __init__(self, rig: Rig, stream: Stream, signals: Connected) -> None:
        self._digitizer = rig.digitizer
        self._rows, self._rate_hz = signals.block_rows, signals.rate_hz
        self._gap_cause: str | None = None
        self.reconnections = 0
        self._digitizer.start()
        self.head_time_s = self._due_s = rig.clock.now_s()
        """The next sample to be published was taken no earlier than this."""
        super().__init__("digitizer", rig, stream)

    def close(self) -> None:
        super().close()
        with contextlib.suppress(DeviceError):
            self._digitizer.stop()

    def _read(self) -> None:
        if self._clock.fast and self._due_s - self._clock.now_s() > 1 / self._rate_hz:
            self._clock.sleep_until(self._due_s)  # for a lab's model that never waits
        self._due_s += self._rows / self._rate_hz
        values = np.ascontiguousarray(self._digitizer.read(self._rows), dtype=np.float32)
        now_s = self._clock.now_s()
        head_time_s = now_s - self._digitizer.backlog() / self._rate_hz
        with self._stream.lock:
            if self._gap_cause is not None:
                lost = round((head_time_s - self.head_time_s) * self._rate_hz) - self._rows
                self._stream.publish(Gap(lost=max(1, lost), cause=self._gap_cause))
                self._gap_cause = None
            self._stream.publish(Block(values=values))
            self.head_time_s = head_time_s

    def _recover(self, error: DeviceError) -> None:
        self._gap_cause = self._gap_cause or str(error)
        with contextlib.suppress(DeviceError):
            self._digitizer.stop()
        if not isinstance(error, SamplesLost):
            super()._recover(error)
            self.reconnections += 1
        self._digitizer.start()


class SlowReader(_DeviceThread):
    _unusable_in_a_row = 0

    def _read(self) -> None:
        began_s, mark_number = self._clock.now_s(), self._stream.mark_number
        try:
            values = self._rig.read_slow(self.name)
            if not all(map(math.isfinite, values.values())):
                raise OverRange(f"{self.name}: its reading is not a number")
        except OverRange as error:
            self._skip(error)
        else:
            self._unusable_in_a_row = 0
            with self._stream.lock:
                steady = mark_number == self._stream.mark_number
                self._stream.publish(SlowReading(values=values, steady=steady))
        self._clock.sleep_until(began_s + _SLOW_PERIOD_S)

    def _skip(self, error: OverRange) -> None:
        self._unusable_in_a_row += 1
        if self._unusable_in_a_row == 1:
            self._stream.publish(Notice(level="warning", text=str(error)))
        elif self._unusable_in_a_row > _MOST_OVER_RANGE_IN_A_ROW:
            raise DeviceNeedsAttention(str(error))
