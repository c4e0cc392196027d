"""Clients that we did not write, so a mistake shared by our driver and our emulator would show."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.emulated import emulator_for, quick_bench

CLIENTS = [
    "pylablib_kdc101", "pylablib_kpa101", "qmi_smc100", "pymeasure_pm100", "apt_protocol_ksc101"
]  # fmt: skip


def peer_python():
    home = Path(__file__).parents[3] / ".venv-peers"
    found = [path for path in (home / "bin/python", home / "Scripts/python.exe") if path.exists()]
    if python := os.environ.get("SPADELAB_PEER_PYTHON") or next(iter(found), None):
        return python
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up("no environment with other people's clients: run .ci/peers")


def test_other_peoples_clients_work_against_the_emulators():
    python = peer_python()
    benches = {client: quick_bench(homed=False, axis_at_um=200) for client in CLIENTS}
    benches["pylablib_kpa101"].quadrant_v = lambda: (1.25, -0.5, 2.0)
    benches["pymeasure_pm100"].set_shutter(1, True)
    with contextlib.ExitStack() as running:
        ports = {
            client: running.enter_context(emulator_for(client.split("_")[-1], bench)).port
            for client, bench in benches.items()
        }
        script = Path(__file__).with_name("peer_clients.py")
        done = subprocess.run([python, script, json.dumps(ports)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])

    assert seen["pylablib_kdc101"] == {
        "model": "KDC101",
        "homed_at_first": False,
        "homed": True,
        "moving": True,
        "stopped_short": True,
        "counts": pytest.approx(34_555, abs=2),
    }
    assert benches["pylablib_kdc101"].stages[1].encoder_um() == pytest.approx(1000, abs=0.1)

    # pylablib negates x, and makes the sum four times what Thorlabs' documents give.
    assert seen["pylablib_kpa101"] == {
        "volts": pytest.approx([-1.25, -0.5, 8.0], abs=2e-3),
        "mode": "monitor",
    }

    assert seen["qmi_smc100"] == {
        "at_first": "NOT REFERENCED from RESET",
        "model": "SMC_CC",
        "after_homing": "READY from HOMING.",
        "after_moving": "READY from MOVING.",
        "mm": 1.5,
    }
    assert benches["qmi_smc100"].stages[1].encoder_um() == pytest.approx(1500)

    assert seen["pymeasure_pm100"] == {
        "sensor": "S122C",
        "nm": 1310,
        "watts": pytest.approx(1e-4, rel=0.02),
    }

    assert seen["apt_protocol_ksc101"] == {"state": 1}
    assert benches["apt_protocol_ksc101"].shutter_is_open(1)
