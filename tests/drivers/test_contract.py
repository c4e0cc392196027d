"""The shipped contract, over every implementation of every protocol."""

import pytest

from spadelab.acquisition.rig.registry import BUILT_IN, driver_class
from spadelab.config.problems import validate
from spadelab.drivers import contract
from spadelab.drivers.errors import MoveStopped
from spadelab.drivers.protocols import DriverContext
from spadelab.simulators.devices import BenchContext, SimulatedShutter, SimulatedStage

from support import foreign_stages
from support.emulated import Operator, quick_bench, wired


def on_bench(driver, bench):
    return driver(driver.Options(), BenchContext(name="sim", clock=bench.clock, bench=bench))


def every_driver(kind):
    @pytest.fixture(params=BUILT_IN[kind])
    def driver(self, request):
        bench, driver = quick_bench(homed=False, axis_at_um=300), driver_class(kind, request.param)
        bench.set_shutter(1, True)
        if request.param.startswith("simulated"):
            yield on_bench(driver, bench)
        elif request.param == "manual":
            yield driver(driver.Options(), Operator(bench).context())
        elif hasattr(foreign_stages, request.param):
            options = validate(driver.Options, foreign_stages.options(request.param))
            foreign_stages.kept.clear()
            yield driver(options, DriverContext("adapted"))
        else:
            with wired(request.param, bench, connect=False) as link:
                yield link.driver

    return driver


class TestStages(contract.StageContract):
    driver = every_driver("stage")


class TestDigitizers(contract.DigitizerContract):
    driver = every_driver("digitizer")


class TestShutters(contract.ShutterContract):
    driver = every_driver("shutter")


class TestAttenuators(contract.AttenuatorContract):
    driver = every_driver("attenuator")


class TestQuadrants(contract.QuadrantContract):
    driver = every_driver("quadrant")


class TestPowerMeters(contract.PowerMeterContract):
    driver = every_driver("power_meter")


class ReturnsEarly(SimulatedStage):
    def move_to(self, position_um):
        self._stage.start_move(position_um)


class HomesOnConnecting(SimulatedStage):
    def connect(self):
        identity = super().connect()
        self._stage.start_move(self.position_um() / 2)
        self.clock.sleep(0.1)
        return identity


class HidesTheStop(SimulatedStage):
    def move_to(self, position_um):
        try:
            super().move_to(position_um)
        except MoveStopped:
            return


class NeverCloses(SimulatedShutter):
    def set_open(self, is_open):
        super().set_open(is_open or self.is_open())


@pytest.mark.parametrize(
    ("broken", "test"),
    [
        (ReturnsEarly, TestStages.test_homes_and_arrives_forwards_and_backwards),
        (HomesOnConnecting, TestStages.test_neither_refusals_nor_reconnecting_move_it),
        (HidesTheStop, TestStages.test_another_thread_stops_a_move_and_the_next_move_works),
        (NeverCloses, TestShutters.test_opens_and_lets_another_thread_close),
    ],
)
def test_the_contract_catches_a_broken_driver(broken, test):
    bench = quick_bench()
    if broken is ReturnsEarly:
        bench = quick_bench(axis_at_um=1, speed_um_per_s=10)
    device = on_bench(broken, bench)
    device.connect()
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        test(TestStages(), device)
