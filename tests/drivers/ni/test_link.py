import contextlib
import os
import subprocess
import sys

import pytest

from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention

from support.emulated import driver_for, wired
from support.rigs import until


def test_a_card_that_fails_its_queries_after_a_replug_still_connects():
    with wired("nidaq", connect=False) as (card, emulator, _):
        emulator.card.answers_device_queries = False
        assert card.connect().model == "NI card"


@pytest.mark.parametrize("name", ["nidaq", "nidaq_ttl"])
def test_a_reserved_card_is_reported_and_is_free_once_its_user_has_gone(name):
    with (
        wired(name) as (first, emulator, _),
        contextlib.closing(driver_for(name, emulator.port)) as second,
    ):
        with pytest.raises(DeviceError, match="another task has reserved the card"):
            second.connect()
        first._link._channel.close()  # as when its process is killed
        first._link._task = None
        until(lambda: not emulator.card.tasks)
        second.connect()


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
