import contextlib
import os
import subprocess
import sys

import pytest

from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention

from support.emulated import driver_for, wired


def test_a_card_that_fails_its_queries_after_a_replug_still_connects():
    with wired("nidaq", connect=False) as (card, emulator, _):
        emulator.card.answers_device_queries = False
        assert card.connect().model == "NI card"


@pytest.mark.parametrize("name", ["nidaq", "nidaq_ttl", "nidaq_counter", "nidaq_piezo"])
def test_a_task_left_by_a_killed_client_is_cleared_but_never_another_computers(name, monkeypatch):
    with wired(name) as (killed, emulator, _):
        tasks = dict(emulator.card.tasks)
        emulator.card.clear = lambda name: None  # the card never hears of its end
        killed.close()
        del emulator.card.clear
        with monkeypatch.context() as patch:
            patch.setattr("socket.gethostname", lambda: "another")
            with pytest.raises(DeviceError, match="another task has reserved the card"):
                driver_for(name, emulator.port).connect()
        assert emulator.card.tasks == tasks
        with contextlib.closing(driver_for(name, emulator.port)) as second:
            second.connect()
        assert not emulator.card.tasks


def test_only_the_process_that_connected_may_use_the_card(monkeypatch):
    with wired("nidaq") as (card, _, _), monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(DeviceNeedsAttention, match="belongs to the process"):
            card.start()


def test_a_missing_ni_driver_is_named(monkeypatch):
    import nidaqmx.system

    def not_installed(grpc_options):
        raise nidaqmx.errors.DaqNotFoundError("Could not find an installation of NI-DAQmx.")

    monkeypatch.setattr(nidaqmx.system, "System", not_installed)
    with pytest.raises(DeviceNeedsAttention, match=r"no NI driver.*Install NI-DAQmx"):
        driver_for("nidaq", 1, server=None).connect()


def test_building_any_driver_loads_no_vendor_library():
    program = """
import sys
from spadelab.acquisition.rig.registry import BUILT_IN, driver_class
for kind, names in BUILT_IN.items():
    for name in names:
        driver_class(kind, name)
print(*sorted({"nidaqmx", "grpc", "pyvisa", "serial"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
