import pytest

from support.emulated import wired


def test_a_kpa101_reads_the_benchs_volts_and_leaves_its_mode_alone():
    with wired("kpa101", connect=False) as (quadrant, cube, bench):
        bench.quadrant_v = lambda: (-1.25, 0.5, 7.5)
        cube.mode = 3
        assert quadrant.connect().details == {"mode": "closed loop"}
        cube.streaming = True
        assert quadrant.read() == pytest.approx((-1.25, 0.5, 7.5), abs=2e-4)
        assert cube.mode == 3
