import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.drivers.errors import DeviceError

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
