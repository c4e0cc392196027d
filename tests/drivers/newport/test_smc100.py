import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.drivers.errors import DeviceNeedsAttention

from support.emulated import (
    driver_for,
    quick_bench,
    wired,
)
from support.rigs import until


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
        until(lambda: bench.stages[1].is_moving)
        with stage._link.lock:
            chain.controllers[1].error_bits = 0x020
            stage.is_homed()
            assert chain.controllers[1].error_bits == 0
        with pytest.raises(DeviceNeedsAttention, match="following error"):
            move.result()
