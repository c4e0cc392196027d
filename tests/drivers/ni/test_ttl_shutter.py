import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.config.loading import load_config
from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention

from support.emulated import driver_for, wired
from support.rigs import until


def test_a_ttl_shutter_works_beside_a_running_read_and_closes_on_exit():
    with wired("nidaq") as (card, emulator, bench), ThreadPoolExecutor() as pool:
        card.start()
        with contextlib.closing(driver_for("nidaq_ttl", emulator.port)) as shutter:
            shutter.connect()
            reading = pool.submit(card.read, 1000)
            shutter.set_open(True)
            reading.result()
            assert card.read(card.backlog() + 10)[-1, 0] > 3
        assert not bench.shutter_is_open(1)


def test_a_ttl_shutter_can_open_on_a_low_level_and_connecting_drives_nothing():
    with wired("nidaq_ttl", connect=False, open_level="low") as (shutter, _, bench):
        bench.set_shutter(1, True)  # on this bench, the line is high
        shutter.connect()
        assert bench.shutter_is_open(1)
        shutter.set_open(True)
        assert shutter.is_open() and not bench.shutter_is_open(1)


def test_a_ttl_shutter_that_fell_shut_in_a_replug_is_not_taken_for_open():
    with wired("nidaq_ttl") as (shutter, emulator, bench):
        shutter.set_open(True)
        emulator.faults.inject("disconnect")
        until(lambda: not bench.shutter_is_open(1))
        emulator.faults.clear()
        with pytest.raises(DeviceError, match="the card is gone"):
            shutter.is_open()


def test_a_ttl_shutter_is_neither_open_nor_closed_until_it_is_set():
    with wired("nidaq_ttl") as (shutter, _, _):
        assert shutter.is_open() is None
        shutter.set_open(False)
        assert shutter.is_open() is False


def test_a_usb_6210_takes_the_templates_line_and_explains_port_0():
    line = load_config("real-rig").rig.source_2.shutter.options["line"]
    with wired("nidaq_ttl", connect=False, line=line) as (shutter, emulator, _):
        emulator.card.model = "USB-6210"
        shutter.connect()
        with pytest.raises(DeviceNeedsAttention, match=r"only an input.*port1.*-200012"):
            driver_for("nidaq_ttl", emulator.port, line="port0/line0").connect()
