from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.config.errors import InputError
from spadelab.drivers.errors import DeviceNeedsAttention
from spadelab.drivers.thorlabs import apt
from spadelab.drivers.thorlabs.apt import Frame, Message

from support.emulated import (
    driver_for,
    quick_bench,
    targets_um,
    wired,
)
from support.rigs import until


@pytest.mark.parametrize(("backlash", "lowest_um"), [("25 um", 1974), ("0 um", 1999)])
def test_a_kdc101_overshoots_backwards_by_its_backlash_setting(backlash, lowest_um):
    bench = quick_bench()
    legs_um = targets_um(bench.stages[1])
    with wired("kdc101", bench, backlash=backlash) as (stage, _, _):
        stage.move_to(1999)
    assert (min(legs_um), legs_um[-1]) == pytest.approx((lowest_um, 1999), abs=0.1)


def test_a_kdc101_uses_and_saves_the_configured_scale():
    with wired("kdc101", connect=False, counts_per_mm=34304) as (stage, _, bench):
        assert stage.connect().details["counts_per_mm"] == 34304
        stage.move_to(3000)
        assert bench.stages[1].encoder_um() == pytest.approx(3000 * 34304 / 34554.96, abs=0.1)


def test_a_kdc101_homes_whatever_speed_and_direction_were_left_in_it():
    with wired("kdc101", quick_bench(homed=False, axis_at_um=300)) as (stage, cube, _):
        cube.settings[Message.SET_HOMING] = apt.HOMING.pack(1, 1, 4, 0, 12345)
        stage.home()
        assert stage.is_homed()
        assert apt.HOMING.unpack(cube.settings[Message.SET_HOMING])[-1] == 12345  # defines zero


def test_a_kdc101_arrives_with_no_announcement_and_among_unsolicited_frames():
    with wired("kdc101", connect=False) as (stage, cube, _):
        cube.streaming = True  # left on by a program that crashed
        stage.connect()
        assert not cube.streaming
        cube.announces_move_ends, cube.streaming = False, True
        stage.move_to(4000)
        stage.move_to(3900)
        assert stage.position_um() == pytest.approx(3900, abs=0.1)


def test_a_kdc101_is_enabled_for_a_move():
    with wired("kdc101") as (stage, _, _):
        stage._link.send(Frame(Message.SET_ENABLED, 1, apt.OFF))
        stage.move_to(2010)
        assert stage.position_um() == pytest.approx(2010, abs=0.1)


def test_the_keep_alive_keeps_a_strict_cube_answering():
    with wired("kdc101") as (stage, _, _):
        assert all(stage.is_homed() for _ in range(160))


def test_a_fault_frame_ends_a_move_in_the_cubes_words():
    with wired("kdc101") as (stage, cube, bench), ThreadPoolExecutor() as pool:
        move = pool.submit(stage.move_to, 24_000)
        until(lambda: bench.stages[1].is_moving)
        cube._reply(Frame(Message.FAULT_TEXT, payload=apt.FAULT_TEXT.pack(0x453, 7, b"Too hot")))
        with pytest.raises(DeviceNeedsAttention, match=r"fault 7 .*Too hot"):
            move.result()
        until(lambda: not bench.stages[1].is_moving)
        assert bench.stages[1].encoder_um() < 23_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"travel": ["0 mm", "10 mm"]}, "clear of the limit switches"),
        ({"travel": ["1 mm", "20 mm"], "length": "12 mm"}, "longer than"),
        ({"port": None}, "`serial` number, or its `port`"),
        ({"serial": "2700001"}, "'2700001' should be eight digits"),
    ],
)
def test_unsafe_kdc101_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        driver_for("kdc101", 0, **options)
