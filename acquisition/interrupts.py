"""Ctrl-C and its kin, as something to look at rather than be interrupted by."""

import contextlib
import signal
from collections.abc import Generator

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@contextlib.contextmanager
def caught_signals() -> Generator[list[str]]:
    """Signals are only noted, so however many come, none can cut the clean-up short."""
    caught: list[str] = []

    def note(number: int, _frame: object) -> None:
        caught.append("Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name)

    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    # nohup ignores SIGHUP, so that a night's run outlives its terminal.
    numbers = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
