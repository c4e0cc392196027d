import contextlib

import numpy as np
import pytest

from spadelab.config.errors import InputError
from spadelab.drivers.errors import DeviceNeedsAttention

from support.emulated import driver_for, wired
from support.rigs import until


@contextlib.contextmanager
def watched(name, **options):
    """The driver, its emulator, and every voltage that the output has had."""
    with wired(name, connect=False, **options) as (driver, emulator, _):
        levels_v = []
        emulator.card.wiring.outputs["ao0"] = levels_v.append
        driver.connect()
        yield driver, emulator, levels_v


def test_a_piezo_is_ramped_along_its_table_and_only_after_homing():
    table = {"volts": ["-2 V", "2 V", "10 V"], "positions": ["80 um", "60 um", "0 um"]}
    with watched("nidaq_piezo", step="5 um", **table) as (stage, _, levels_v):
        with pytest.raises(DeviceNeedsAttention, match="not homed"):
            stage.move_to(50)
        assert levels_v == []
        stage.home()
        assert stage.position_um() == 70
        stage.move_to(45)
    assert levels_v == pytest.approx([0, 1, 2, 2 + 2 / 3, 2 + 4 / 3, 4])


def test_a_piezo_whose_card_was_replugged_no_longer_knows_its_position():
    with watched("nidaq_piezo") as (stage, emulator, levels_v):
        stage.home()
        stage.move_to(100)
        emulator.faults.inject("disconnect")
        until(lambda: levels_v[-1] == 0)
        emulator.faults.clear()
        stage.close()
        stage.connect()
        assert not stage.is_homed()


def test_an_attenuator_follows_its_table():
    table = {"volts": ["0 V", "2 V", "5 V"], "transmissions": [1, 0.6, 0]}
    with watched("nidaq_analog", **table) as (attenuator, _, levels_v):
        for transmission in (1, 0.8, 0.3, 0):
            attenuator.set_transmission(transmission)
    assert np.allclose(levels_v, [0, 1, 3.5, 5])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nidaq_analog", {"transmissions": [1, 0.5, 0]}, "one value for each of the 2"),
        ("nidaq_analog", {"transmissions": [0.9, 0]}, "the greatest 1"),
        (
            "nidaq_analog",
            {"volts": ["0 V", "2 V", "1 V"], "transmissions": [0, 0.5, 1]},
            "all rise",
        ),
        ("nidaq_piezo", {"positions": ["1 um", "1 um"]}, "all rise"),
        ("nidaq_piezo", {"travel": ["-1 um", "10 um"]}, "within `positions`"),
    ],
)
def test_a_table_that_cannot_work_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        driver_for(name, 1, **options)
