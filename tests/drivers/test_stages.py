import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.config.errors import InputError
from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention, MoveStopped
from spadelab.drivers.thorlabs import apt
from spadelab.drivers.thorlabs.apt import Frame, Message

from support.emulated import (
    driver_for,
    eventually,
    quick_bench,
    wired,
)

both_makes = pytest.mark.parametrize("name", ["kdc101", "smc100"])


def targets_um(stage):
    """Notes every leg that the bench's stage is sent on."""
    legs_um, start_move = [], stage.start_move
    stage.start_move = lambda to_um, *rest: (legs_um.append(to_um), start_move(to_um, *rest))[1]
    return legs_um


@both_makes
def test_nothing_homes_or_moves_unasked(name):
    bench = quick_bench(homed=False)
    legs_um = targets_um(bench.stages[1])
    with wired(name, bench) as (stage, _, _):
        with pytest.raises(DeviceNeedsAttention, match="not homed"):
            stage.move_to(2100)
        stage.stop()
        assert not stage.is_homed()
    assert legs_um == []


@both_makes
def test_the_bench_goes_where_the_driver_says(name):
    with wired(name) as (stage, _, bench):
        for target_um in (2345.6, 2345.9, 1900):
            stage.move_to(target_um)
            assert not bench.stages[1].is_moving
            assert bench.stages[1].encoder_um() == pytest.approx(target_um, abs=0.1)


@both_makes
def test_homing_can_be_stopped_and_leaves_the_stage_unhomed(name):
    with (
        wired(name, quick_bench(axis_at_um=24_000)) as (stage, _, bench),
        ThreadPoolExecutor() as pool,
    ):
        homing = pool.submit(stage.home)
        eventually(lambda: bench.stages[1].is_moving)
        stage.stop()
        with pytest.raises(MoveStopped):
            homing.result()
        assert not bench.stages[1].is_moving and not stage.is_homed()


@both_makes
def test_closing_during_a_move_stops_the_stage(name):
    with wired(name) as (stage, _, bench), ThreadPoolExecutor() as pool:
        move = pool.submit(stage.move_to, 24_000)
        eventually(lambda: bench.stages[1].is_moving)
        stage.close()
        assert isinstance(move.exception(), DeviceError)
        assert not bench.stages[1].is_moving and bench.stages[1].encoder_um() < 23_000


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
        eventually(lambda: bench.stages[1].is_moving)
        cube._reply(Frame(Message.FAULT_TEXT, payload=apt.FAULT_TEXT.pack(0x453, 7, b"Too hot")))
        with pytest.raises(DeviceNeedsAttention, match=r"fault 7 .*Too hot"):
            move.result()
        eventually(lambda: not bench.stages[1].is_moving)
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


def test_an_smc100_keeps_its_configured_speed_after_the_reset_that_homing_needs():
    with wired("smc100", quick_bench(axis_at_um=200), speed="7 mm/s") as (stage, chain, _):
        stage.move_to(210)
        stage.home()
        stage.move_to(100)
        assert chain.controllers[1].motor.profile.speed_um_per_s == 7000


def test_a_switch_that_trips_between_two_smc100_queries_is_not_taken_for_silence():
    with wired("smc100", timeout="0.6 s") as (stage, chain, bench):
        answer = chain._answer

        def trip_first(line):
            if line == "1TP" and bench.stages[1].is_moving:
                chain.faults.inject("limit_switch")
                chain._tick()
            return answer(line)

        chain._answer = trip_first
        with pytest.raises(DeviceNeedsAttention, match="limit switch"):
            stage.move_to(24_000)


def test_two_smc100s_share_one_cable():
    with wired("smc100") as (first, chain, bench):
        with contextlib.closing(driver_for("smc100", chain.port, address=2)) as second:
            second.connect()
            mover = threading.Thread(target=second.move_to, args=(2500,))
            mover.start()
            first.move_to(1500)
            mover.join()
        assert [stage.encoder_um() for stage in bench.stages.values()] == pytest.approx(
            [1500, 2500]
        )
        assert first.position_um() == pytest.approx(1500)


def test_an_smc100s_refusal_is_reported_and_not_blamed_on_the_next_command():
    with wired("smc100", travel=["1 mm", "26 mm"]) as (stage, _, _):
        with pytest.raises(DeviceNeedsAttention, match=r"PA25\.5.*beyond its own limits"):
            stage.move_to(25_500)
        stage._send("XX")
        stage._send("MM0")
        stage.move_to(2010)
        assert stage.position_um() == pytest.approx(2010)


def test_an_smc100s_error_bits_survive_being_read_by_another_thread():
    with wired("smc100") as (stage, chain, bench), ThreadPoolExecutor() as pool:
        move = pool.submit(stage.move_to, 24_000)
        eventually(lambda: bench.stages[1].is_moving)
        with stage._link.lock:
            chain.controllers[1].error_bits = 0x020
            stage.is_homed()
            assert chain.controllers[1].error_bits == 0
        with pytest.raises(DeviceNeedsAttention, match="following error"):
            move.result()
