from concurrent.futures import ThreadPoolExecutor

import pytest

from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention, MoveStopped

from support.emulated import (
    quick_bench,
    targets_um,
    wired,
)
from support.rigs import until

both_makes = pytest.mark.parametrize("name", ["kdc101", "smc100"])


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
        until(lambda: bench.stages[1].is_moving)
        stage.stop()
        with pytest.raises(MoveStopped):
            homing.result()
        assert not bench.stages[1].is_moving and not stage.is_homed()


@both_makes
def test_closing_during_a_move_stops_the_stage(name):
    with wired(name) as (stage, _, bench), ThreadPoolExecutor() as pool:
        move = pool.submit(stage.move_to, 24_000)
        until(lambda: bench.stages[1].is_moving)
        stage.close()
        assert isinstance(move.exception(), DeviceError)
        assert not bench.stages[1].is_moving and bench.stages[1].encoder_um() < 23_000
