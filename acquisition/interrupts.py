"""Ctrl-C and its kin, as something to look at rather than be interrupted by; and sleep."""

import contextlib
import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Generator

_CTRL_C = "Ctrl-C"
# Every signal that would end the process, but for those that report a crash.
_STOP_SIGNALS = (
    "SIGTERM SIGHUP SIGBREAK SIGQUIT SIGABRT SIGUSR1 SIGUSR2 SIGALRM SIGVTALRM "
    "SIGPROF SIGXCPU SIGPWR SIGPOLL SIGSTKFLT SIGSYS SIGTRAP"
)
_CONSOLE_ENDINGS = {2: "the closing of the console", 5: "a log-off", 6: "a shutdown"}
_ES_CONTINUOUS, _ES_SYSTEM_REQUIRED = 0x80000000, 0x1


@contextlib.contextmanager
def caught_signals(act: Callable[[str], None] | None = None) -> Generator[list[str]]:
    """Signals are only noted, so however many come, none can cut the clean-up short.
    With `act`, that is called for the first, and Ctrl-C is left to interrupt as usual."""
    caught: list[str] = []

    def note(name: str) -> None:
        caught.append(name)
        if act and len(caught) == 1:
            act(name)

    names = {getattr(signal, n): n for n in _STOP_SIGNALS.split() if hasattr(signal, n)}
    if sys.platform == "linux":
        names |= {n: f"signal {n}" for n in range(signal.SIGRTMIN, signal.SIGRTMAX + 1)}
    names[signal.SIGINT] = _CTRL_C
    with contextlib.ExitStack() as undo:
        for number in names if threading.current_thread() is threading.main_thread() else ():
            # nohup ignores SIGHUP, so that a run outlives its terminal; a script may use others.
            unused = signal.getsignal(number) == signal.SIG_DFL
            if unused or (number == signal.SIGINT and not act):
                before = signal.signal(number, lambda number, _frame: note(names[number]))
                undo.callback(signal.signal, number, before)
        undo.enter_context(_console_endings(note))
        yield caught


@contextlib.contextmanager
def ending_on_signals() -> Generator[list[str]]:
    """For a script, which ends as it was told to, but only once the rig is safe."""
    with caught_signals() as caught:
        try:
            yield caught
        finally:
            if _CTRL_C in caught:
                raise KeyboardInterrupt
            if caught:
                raise SystemExit(f"stopped by {caught[0]}")


@contextlib.contextmanager
def _console_endings(note: Callable[[str], None]) -> Generator[None]:
    """Windows ends the process when this handler returns, or after about five seconds."""
    if sys.platform != "win32":
        yield
        return
    safe = threading.Event()

    @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
    def handler(ending: int) -> bool:
        if ending not in _CONSOLE_ENDINGS:
            return False
        note(_CONSOLE_ENDINGS[ending])
        return safe.wait()

    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        safe.set()
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)


@contextlib.contextmanager
def kept_awake() -> Generator[None]:
    """Keeps Windows from sleeping for want of input. The screen may still go dark."""

    def require(flags: int) -> None:
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetThreadExecutionState(ctypes.c_uint(_ES_CONTINUOUS | flags))

    require(_ES_SYSTEM_REQUIRED)
    try:
        yield
    finally:
        require(0)
