"""How a run ends on Windows, where no signal can be sent from outside without a console."""

import subprocess
import sys

import pytest

from spadelab.acquisition.events import DeviceChanged
from spadelab.acquisition.storage.recording import Recording

from support.rigs import config_file, until

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="Windows' own endings")

# A console reports an event by calling CtrlRoutine on a new thread of the process.
PROGRAM = """
import ctypes, pathlib, sys, threading, time
from spadelab.cli.main import main

def report(event, cue):
    while not cue.exists():
        time.sleep(0.05)
    kernel = ctypes.windll.kernelbase
    kernel.CreateThread(None, None, kernel.CtrlRoutine, ctypes.c_void_p(event), 0, None)

arguments = int(sys.argv.pop()), pathlib.Path(sys.argv.pop())
threading.Thread(target=report, args=arguments, daemon=True).start()
main()
"""


def shutter_states(folder):
    if not any(folder.glob("*/*.h5")):
        return []
    changes = Recording(folder).events(DeviceChanged)
    return [change.state["open"] for change in changes if change.device == "shutter 1"]


@pytest.mark.parametrize(
    ("event", "reason"), [(0, "Ctrl-C"), (1, "SIGBREAK"), (2, "closing of the console"), (None, "")]
)
def test_a_console_event_ends_the_run_safely_and_a_kill_loses_nothing(tmp_path, event, reason):
    config, runs = (
        config_file(tmp_path, {"step": "light"}, {"step": "watch", "duration": "10 min"}),
        tmp_path / "runs",
    )
    arguments = ["run", config, "--headless", "--realtime", tmp_path / "cue", str(event or 0)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", PROGRAM, *arguments], **pipes) as process:
        try:
            until(lambda: True in shutter_states(runs) and Recording(runs).duration_s > 0.5)
            seen_s = Recording(runs).duration_s
            process.kill() if event is None else (tmp_path / "cue").touch()
            assert b"Traceback" not in process.communicate(timeout=100)[0]
        finally:
            process.kill()
    recording = Recording(runs)
    assert recording.duration_s >= seen_s
    if event is None:
        assert recording.status == "interrupted"
    else:
        assert recording.status == "aborted" and reason in recording.ending[1]
        assert shutter_states(runs)[-1] is False
