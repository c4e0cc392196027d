"""Someone else's listener, kept where it can cost no sample, whatever it does."""

import dataclasses
import logging

from ..events import Block, Event, Listener, Notice, Progress, RunStarted, SlowReading, Update
from .stream import MAX_WAITING_EVENTS, Consumer, Stream

# About two minutes of a rig's events, or 50 MB of samples at 10 kHz.
MOST_WAITING_READINGS = 2500
_READINGS = Block | SlowReading | Update | Progress
_CATCH_UP_S = 1.0  # how long the end of a run waits for a listener
_LAST_CALL_S = 10.0  # and how long closing waits for it to take the results

_log = logging.getLogger(__name__)


class Subscriber:
    """Calls a listener on a thread of its own. One that lags misses readings, but no results."""

    def __init__(self, listener: Listener, stream: Stream) -> None:
        self._listener, self._stream = listener, stream
        self._name = f"the listener {getattr(listener, '__name__', type(listener).__name__)}"
        self._reported: set[str] = set()
        self._consumer = Consumer("listener", self._deliver)
        self._lagged = self._hurried = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._reported.clear()
        most = MOST_WAITING_READINGS if isinstance(event, _READINGS) else MAX_WAITING_EVENTS
        if self._consumer.waiting < most:
            self._consumer(event)
        else:
            self._lagged = True

    def catch_up(self) -> bool:
        self._report_lag()
        return self._consumer.drain(_CATCH_UP_S)

    def close(self) -> None:
        self._hurried = not self.catch_up()
        self._consumer.close(_LAST_CALL_S)

    def _deliver(self, event: Event) -> None:
        self._report_lag()
        if self._hurried and isinstance(event, _READINGS):
            self._lagged = True
            return
        if isinstance(event, Block):  # the recorder may not have written these yet
            event = dataclasses.replace(event, values=event.values.copy())
        try:
            self._listener(event)
        except BaseException as error:
            self._report("failed", f"{type(error).__name__}: {error}", error)

    def _report_lag(self) -> None:
        if self._lagged:
            self._lagged = False
            self._report("is too slow", "it misses some samples and live verdicts")

    def _report(self, fault: str, detail: str, error: BaseException | None = None) -> None:
        if fault not in self._reported:
            self._reported.add(fault)
            text = f"{self._name} {fault}: {detail}. The run and its recording are not affected."
            _log.warning(text, exc_info=error)
            self._stream.publish(Notice(level="warning", text=text))
