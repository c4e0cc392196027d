import pytest

from spadelab.drivers.errors import DeviceNeedsAttention

from support.emulated import wired


def test_a_ksc101_takes_manual_control_and_closes_on_exit():
    with wired("ksc101") as (shutter, cube, bench):
        cube.mode = 3
        shutter.set_open(True)
        assert bench.shutter_is_open(1)
    assert not bench.shutter_is_open(1)


def test_a_ksc101_with_its_key_off_says_so():
    with wired("ksc101", timeout="0.4 s") as (shutter, cube, _):
        cube.key_turned = False
        with pytest.raises(DeviceNeedsAttention, match=r"did not open.*key switch"):
            shutter.set_open(True)
