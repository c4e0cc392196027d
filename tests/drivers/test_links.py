import pytest

from support.emulated import KINDS, wired


@pytest.mark.parametrize("name", KINDS)
def test_an_emulated_device_says_that_it_is_simulated(name):
    with wired(name, connect=False) as (driver, _, _):
        assert driver.connect().simulated


def test_a_device_without_the_emulators_mark_is_not_called_simulated(monkeypatch):
    monkeypatch.setattr("spadelab.simulators.emulators.cube.EMULATOR_MARK", "DC Servo Drive")
    with wired("kdc101", connect=False) as (driver, _, _):
        identity = driver.connect()
    assert (identity.serial, identity.firmware, identity.simulated) == ("27000001", "2.2.11", False)
