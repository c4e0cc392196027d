"""Small simulated runs, and ways to watch and steer them."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from spadelab.acquisition.session import Session
from spadelab.config.document import to_yaml
from spadelab.config.problems import validate
from spadelab.config.run import RunConfig

SPADELAB = [sys.executable, "-m", "spadelab.cli"]
SHORT_SCAN = {
    "step": "scan",
    "range": ["-120 um", "120 um"],
    "spacing": "20 um",
    "fine_within": "20 um",
    "fine_spacing": "10 um",
    "passes": 2,
    "dwell": "0.1 s",
    "darks": 2,
    "revisit_every": 0,
}
PAIR = {"step": "scene", "separation": "30 um", "centroid": "-1 um", "duration": "0.3 s"}
SLOW = {"digitizer": {"driver": "simulated", "options": {"rate": "2 kHz"}}}
ALONE = PAIR | {"sources": [1]}


def typed_config(folder, *steps, plan=None, bench=None, **rig):
    """As in a YAML file. Stages are quick, so that little is simulated between readings."""
    arm = {"zero": "2 mm"} | {
        k: {"driver": "simulated"} for k in ("stage", "shutter", "attenuator")
    }
    stages = {"acceleration": "100 mm/s^2", "settling": "2 ms"} | (bench or {}).get("stages", {})
    return {
        "rig": {
            "digitizer": {"driver": "simulated"},
            "source_1": arm,
            "source_2": arm,
            "settle": "30 ms",
            "bench": (bench or {}) | {"stages": stages},
        }
        | rig,
        "plan": {"steps": list(steps)} | (plan or {}),
        "output": {"folder": str(folder)},
    }


def config_for(folder, *steps, **changes):
    return validate(RunConfig, typed_config(folder, *steps, **changes))


def config_file(folder, *steps, **changes):
    path = Path(folder) / "rig.yaml"
    path.write_text(to_yaml(typed_config(Path(folder) / "runs", *steps, **changes)), "utf-8")
    return path


class Log:
    """A listener that keeps every event, and can act the first time it sees a certain one."""

    def __init__(self):
        self.events = []
        self._triggers = []

    def __call__(self, event):
        self.events.append(event)
        for trigger in list(self._triggers):
            kind, test, action = trigger
            if isinstance(event, kind) and test(event):
                self._triggers.remove(trigger)
                action()

    def on(self, kind, test=lambda event: True, action=None):
        seen = threading.Event()
        self._triggers.append((kind, test, lambda: (action and action(), seen.set())))
        return seen

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def connected(config, pace="fast", attended=True):
    session, log = Session(config, pace, attended), Log()
    session.stream.subscribe(log)
    session.connect().result(200)
    return session, log


def finished(config, prepare=lambda session, log: None):
    """Run to the end. Gives the report, the events and the bench as the run left it."""
    session, log = connected(config)
    with session:
        prepare(session, log)
        report = session.run().result(200)
        bench = session.bench
        assert not any(bench.shutter_is_open(source) for source in (1, 2))
        assert not any(stage.is_moving for stage in bench.stages.values())
    return report, log, bench


def until(condition, timeout_s=100):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def spadelab(*arguments, **options):
    options = {"stdin": subprocess.DEVNULL, "encoding": "utf-8"} | options
    done = subprocess.run([*SPADELAB, *map(str, arguments)], capture_output=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(done):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    assert done.returncode == 0, done.stderr
    return [json.loads(line, parse_constant=refuse) for line in done.stdout.splitlines()]
