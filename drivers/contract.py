"""The tests that every driver must pass, ours and a lab's own. They need pytest.

Subclass the contract for your kind of device under a name that begins with `Test`, and give it a
fixture `driver` that builds the device without connecting it.

The tests home and move a stage, and open a shutter: clear the stage's travel, and switch the
lasers off.
"""

import json
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np
import pytest

from ..config.base import Settings
from ..config.channels import CHANNELS
from . import protocols
from .errors import DeviceError, DeviceNeedsAttention, MoveStopped
from .protocols import Attenuator, Digitizer, Identity, PowerMeter, QuadrantDetector, Shutter, Stage

_PATIENCE_S = 20.0


def _wait_until(happened: Callable[[], object], what: str) -> None:
    deadline_s = time.monotonic() + _PATIENCE_S
    while not happened():
        assert time.monotonic() < deadline_s, f"{what} did not happen"
        time.sleep(0.005)


class DeviceContract:
    """What all devices have in common."""

    protocol: ClassVar[type] = protocols.Device

    @pytest.fixture
    def device(self, driver: protocols.Device) -> Iterator[Any]:
        try:
            driver.connect()
            yield driver
        finally:
            driver.close()

    def use(self, device: Any) -> object:
        """Something harmless that needs the connection."""
        raise NotImplementedError

    def test_declares_its_protocol_and_options(self, driver: Any) -> None:
        assert isinstance(driver, self.protocol), f"it lacks part of {self.protocol.__name__}"
        assert issubclass(driver.Options, Settings), "`Options` must be a Settings model"

    def test_connects_closes_and_connects_again(self, driver: protocols.Device) -> None:
        driver.close()
        identities = []
        for _ in range(2):
            with pytest.raises(DeviceError):
                self.use(driver)
            try:
                identities.append(driver.connect())
                self.use(driver)
            finally:
                driver.close()
        driver.close()
        first, second = identities
        assert isinstance(first, Identity) and first.model, "connect() must return an Identity"
        assert (first.model, first.serial) == (second.model, second.serial), "its identity changed"
        json.dumps(dict(first.details), allow_nan=False)  # they are stored with every recording


class StageContract(DeviceContract):
    protocol = Stage
    tolerance_um = 0.5
    """How close to its target a move must end."""

    def use(self, device: Stage) -> object:
        return device.is_homed()

    @pytest.fixture
    def stage(self, device: Stage) -> Stage:
        if not device.is_homed():
            device.home()
        return device

    def _assert_at(self, stage: Stage, wanted_um: float) -> None:
        at_um = stage.position_um()
        assert abs(at_um - wanted_um) <= self.tolerance_um, f"at {at_um} um, not {wanted_um} um"

    def test_knows_its_limits_and_pace_before_connecting(self, driver: Stage) -> None:
        low_um, high_um = driver.travel_um
        assert -math.inf < low_um < high_um < math.inf, "the soft limits must be finite"
        assert 0 <= driver.move_duration_s(10) <= driver.move_duration_s(1000) < math.inf

    def test_homes_and_arrives_forwards_and_backwards(self, device: Stage) -> None:
        device.home()
        assert device.is_homed(), "home() returned before the stage was homed"
        low_um, high_um = device.travel_um
        step_um = min(100.0, (high_um - low_um) / 4)
        for target_um in (low_um + 2 * step_um, low_um + step_um, low_um + step_um, low_um):
            device.move_to(target_um)
            self._assert_at(device, target_um)

    def test_neither_refusals_nor_reconnecting_move_it(self, stage: Stage) -> None:
        low_um, high_um = stage.travel_um
        before_um = stage.position_um()
        for target_um in (low_um - 1, high_um + 1, math.nan, math.inf):
            with pytest.raises(DeviceNeedsAttention):
                stage.move_to(target_um)
        stage.close()
        stage.connect()
        assert stage.is_homed(), "connect() lost the home position"
        self._assert_at(stage, before_um)

    def test_another_thread_stops_a_move_and_the_next_move_works(self, stage: Stage) -> None:
        start_um = stage.position_um()
        far_um = max(stage.travel_um, key=lambda end_um: abs(end_um - start_um))
        with ThreadPoolExecutor(1) as pool:
            move = pool.submit(stage.move_to, far_um)
            try:
                _wait_until(
                    lambda: move.done() or abs(stage.position_um() - start_um) > 10, "the move"
                )
            finally:
                stage.stop()
            with pytest.raises(MoveStopped):
                move.result(_PATIENCE_S)
        stopped_um = stage.position_um()
        assert abs(stopped_um - far_um) > 10, "the stage went on to its target"
        time.sleep(0.05)
        self._assert_at(stage, stopped_um)
        stage.stop()  # a stop at rest must not cancel a later move
        onward_um = stopped_um + math.copysign(5, far_um - stopped_um)
        onward_um = min(max(onward_um, stage.travel_um[0]), stage.travel_um[1])
        stage.move_to(onward_um)
        self._assert_at(stage, onward_um)


class DigitizerContract(DeviceContract):
    protocol = Digitizer

    def use(self, device: Digitizer) -> None:
        device.start()
        device.stop()

    def test_describes_its_channels_before_connecting(self, driver: Digitizer) -> None:
        channels = driver.channels
        assert channels and len(set(channels)) == len(channels), "each channel must come once"
        assert set(channels) <= set(CHANNELS), f"channels must be among {CHANNELS}"
        assert {*driver.clip_v, *driver.gains} <= set(channels), "these name other channels"
        assert all(limit > 0 for limit in driver.clip_v.values()), "clip_v is a magnitude"
        if driver.unit == "V":
            assert set(driver.clip_v) == set(channels), "every voltage clips somewhere"
        assert driver.unit in ("V", "counts") and driver.rate_hz > 0

    def test_reads_exact_blocks_into_new_arrays(self, device: Digitizer) -> None:
        device.start()
        first = device.read(50)
        kept = first.copy()
        for rows in (1, 50, 77):
            block = device.read(rows)
            assert block.shape == (rows, len(device.channels)), f"{rows} rows gave {block.shape}"
            assert np.isfinite(block).all(), "samples must be numbers"
        assert np.array_equal(first, kept), "a later read overwrote an earlier block"
        device.stop()

    def test_keeps_unread_samples_and_runs_no_faster_than_its_rate(self, device: Digitizer) -> None:
        rows = math.ceil(0.1 * device.rate_hz)
        began_s = time.monotonic()
        device.start()
        _wait_until(lambda: device.backlog() >= rows, "a backlog")
        device.read(2 * rows)
        taken = 2 * rows + device.backlog()
        assert taken <= 1.05 * device.rate_hz * (time.monotonic() - began_s), "too many samples"
        device.stop()

    def test_resumes_after_a_stop(self, device: Digitizer) -> None:
        device.stop()
        for _ in range(2):
            with pytest.raises(DeviceError):
                device.read(10)
            device.start()
            assert len(device.read(10)) == 10
            device.stop()


class ShutterContract(DeviceContract):
    protocol = Shutter

    def use(self, device: Shutter) -> object:
        return device.is_open()

    def test_opens_and_lets_another_thread_close(self, device: Shutter) -> None:
        for is_open in (False, False, True, True):
            device.set_open(is_open)
            assert device.is_open() is is_open, f"is_open() is wrong after set_open({is_open})"
        with ThreadPoolExecutor(1) as pool:
            pool.submit(device.set_open, False).result(_PATIENCE_S)
        assert not device.is_open(), "it stayed open"


class AttenuatorContract(DeviceContract):
    protocol = Attenuator

    def use(self, device: Attenuator) -> None:
        device.set_transmission(1.0)

    def test_takes_shares_from_0_to_1_and_no_others(self, device: Attenuator) -> None:
        for transmission in (0.5, 0.0, 1.0):
            device.set_transmission(transmission)
        for transmission in (-0.1, 1.1, math.nan):
            with pytest.raises(DeviceNeedsAttention):
                device.set_transmission(transmission)


class QuadrantContract(DeviceContract):
    protocol = QuadrantDetector

    def use(self, device: QuadrantDetector) -> object:
        return device.read()

    def test_reads_two_differences_and_their_sum(self, device: QuadrantDetector) -> None:
        reading = device.read()
        assert all(map(math.isfinite, reading)), f"{reading} is not all numbers"
        largest_v = max(abs(reading.x_v), abs(reading.y_v))
        assert largest_v <= reading.sum_v + 0.1, f"in {reading} a difference exceeds the sum"


class PowerMeterContract(DeviceContract):
    protocol = PowerMeter

    def use(self, device: PowerMeter) -> object:
        return device.read_w()

    def test_reads_watts(self, device: PowerMeter) -> None:
        power_w = device.read_w()
        assert -1e-3 < power_w < 100, f"{power_w} is not a power in watts"
