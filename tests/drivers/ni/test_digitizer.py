import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spadelab.config.channels import CHANNELS
from spadelab.config.errors import InputError
from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention, SamplesLost

from support.emulated import PINS, driver_for, eventually, quick_bench, wired


def numbered_bench(rate_hz=1e4):
    """Channel c's sample n is c + n µV, so a lost or misplaced sample shows."""
    bench, origin_s = quick_bench(), []

    def sample(start_s, rows, rate):
        origin_s[:] = origin_s or [start_s]
        first = round((start_s - origin_s[0]) * rate_hz)
        return np.arange(len(CHANNELS)) + 1e-6 * (first + np.arange(rows))[:, None]

    bench.sample = sample
    return bench


def assert_unbroken(volts, pins=range(10)):
    numbers = np.rint((volts - np.array(pins)) * 1e6)
    assert np.array_equal(
        numbers, np.repeat(numbers[0, 0] + np.arange(len(volts))[:, None], len(pins), 1)
    )


def test_blocks_join_up_in_the_configured_order_with_no_disturbed_start():
    channels = {"power": "ai9", "HG00": "AI0", "HG10": "ai1"}
    with wired("nidaq", numbered_bench(), channels=channels) as (card, _, _):
        assert card.channels == ("power", "HG00", "HG10")
        card.start()
        assert_unbroken(np.vstack([card.read(rows) for rows in (500, 1, 333)]), (9, 0, 1))


def test_a_read_that_times_out_part_way_loses_and_mixes_nothing():
    with wired("nidaq", numbered_bench()) as (card, emulator, _):
        read, shortened = emulator.card.read, []

        def read_short_once(task, rows, timeout_s):
            shortened.append(rows)
            return read(task, 137 if len(shortened) == 1 else rows, timeout_s)

        card.start()
        emulator.card.read = read_short_once
        assert_unbroken(np.vstack([card.read(500), card.read(500)]))
        assert shortened == [500, 363, 500]


def test_rate_ranges_and_buffer_are_read_back_and_saved():
    channels = PINS | {
        "HG10": {"pin": "ai1", "range": "1.5 V", "gain": 1e5},
        "HG20": {"pin": "ai2", "saturation": "4 V"},
    }
    with wired("nidaq", connect=False, rate="30 kHz", channels=channels) as (card, _, _):
        assert card.rate_hz == 30_000
        identity = card.connect()
    assert card.rate_hz == pytest.approx(100e6 / 3333, rel=1e-12)
    assert [card.clip_v[name] for name in CHANNELS[:3]] == pytest.approx([9.9, 1.98, 3.96])
    assert card.gains["HG10"] == 1e5 and identity.simulated
    assert identity.details["buffer_s"] >= 10 and identity.details["HG10_range_v"] == 2
    assert identity.details["convert_rate_hz"] == pytest.approx(10 * card.rate_hz)
    assert identity.details["channel_order"] == " ".join(CHANNELS)


def test_a_clipped_sample_is_beyond_clip_v():
    channels = {"HG00": {"pin": "ai0", "range": "1 V"}, "HG10": "ai1"}
    with wired("nidaq", channels=channels) as (card, emulator, bench):
        bench.set_shutter(1, True)
        card.start()
        limits_v = np.array(list(card.clip_v.values()))
        assert (card.read(50) >= limits_v).all(axis=0).tolist() == [True, False]
        emulator.faults.inject("over_range")
        assert (card.read(50) >= limits_v).all()


def test_a_differential_input_is_the_difference_of_its_two_pins():
    channels = {"HG10": "ai1", "HG20": {"pin": "ai2", "terminal": "RSE"}}
    with wired("nidaq", numbered_bench(), terminal="differential", channels=channels) as (
        card,
        _,
        _,
    ):
        card.start()
        assert card.read(1)[0] == pytest.approx([1 - 9, 2], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terminal": "differential"}, "quad_sum cannot be differential on ai8"),
        ({"channels": {"HG00": "ai3", "HG10": "ai3"}}, "ai3 is wired to both HG00 and HG10"),
        (
            {"channels": {"HG00": {"pin": "ai0", "terminal": "differential"}, "power": "ai8"}},
            "ai8 is wired to both the negative side of HG00 and power",
        ),
        ({"terminal": None}, "terminal"),
        ({"buffer": "1 s"}, "buffer"),
        ({"channels": {"HG00": "ai0:9"}}, "should be one input"),
    ],
)
def test_wiring_that_cannot_work_is_refused_before_any_contact(options, message):
    with pytest.raises(InputError, match=message):
        driver_for("nidaq", 1, **options)


def test_a_small_usb_card_pairs_its_pins_differently():
    channels = {"HG00": {"pin": "ai0", "terminal": "differential"}, "HG10": "ai4"}
    with wired("nidaq", connect=False, channels=channels) as (card, emulator, _):
        emulator.card.model = "USB-6003"
        with pytest.raises(DeviceNeedsAttention, match="ai4 is wired to both"):
            card.connect()
        assert not emulator.card.tasks


def test_a_reader_that_falls_behind_loses_samples_and_resumes_in_the_same_task():
    with wired("nidaq") as (card, emulator, _):
        card.start()
        (task,) = emulator.card.tasks.values()
        task.started_s -= 9
        assert card.backlog() >= 90_000 and len(card.read(10)) == 10
        task.started_s -= 2
        with pytest.raises(SamplesLost):
            card.read(10)
        card.stop()
        card.start()
        assert len(card.read(10)) == 10 and list(emulator.card.tasks.values()) == [task]


def test_a_card_that_fails_its_queries_after_a_replug_still_connects():
    with wired("nidaq", connect=False) as (card, emulator, _):
        emulator.card.answers_device_queries = False
        assert card.connect().model == "NI card"


@pytest.mark.parametrize("name", ["nidaq", "nidaq_ttl"])
def test_a_reserved_card_is_reported_and_is_free_once_its_user_has_gone(name):
    with (
        wired(name) as (first, emulator, _),
        contextlib.closing(driver_for(name, emulator.port)) as second,
    ):
        with pytest.raises(DeviceError, match="another task has reserved the card"):
            second.connect()
        first._session._channel.close()  # as when its process is killed
        first._session._task = None
        eventually(lambda: not emulator.card.tasks)
        second.connect()


def test_only_the_process_that_connected_may_use_the_card(monkeypatch):
    with wired("nidaq") as (card, _, _), monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(DeviceNeedsAttention, match="belongs to the process"):
            card.start()


def test_a_missing_ni_driver_is_named(monkeypatch):
    import nidaqmx.system

    def not_installed(grpc_options):
        raise nidaqmx.errors.DaqNotFoundError("Could not find an installation of NI-DAQmx.")

    monkeypatch.setattr(nidaqmx.system, "System", not_installed)
    with pytest.raises(DeviceNeedsAttention, match=r"no NI driver.*Install NI-DAQmx"):
        driver_for("nidaq", 1, server=None).connect()


def test_a_ttl_shutter_works_beside_a_running_read_and_closes_on_exit():
    with wired("nidaq") as (card, emulator, bench), ThreadPoolExecutor() as pool:
        card.start()
        with contextlib.closing(driver_for("nidaq_ttl", emulator.port)) as shutter:
            shutter.connect()
            reading = pool.submit(card.read, 1000)
            shutter.set_open(True)
            reading.result()
            assert card.read(card.backlog() + 10)[-1, 0] > 3
        assert not bench.shutter_is_open(1)


def test_a_ttl_shutter_can_open_on_a_low_level_and_connecting_drives_nothing():
    with wired("nidaq_ttl", connect=False, open_level="low") as (shutter, _, bench):
        bench.set_shutter(1, True)  # on this bench, the line is high
        shutter.connect()
        assert bench.shutter_is_open(1)
        shutter.set_open(True)
        assert shutter.is_open() and not bench.shutter_is_open(1)


def test_a_ttl_shutter_that_fell_shut_in_a_replug_is_not_taken_for_open():
    with wired("nidaq_ttl") as (shutter, emulator, bench):
        shutter.set_open(True)
        emulator.faults.inject("disconnect")
        eventually(lambda: not bench.shutter_is_open(1))
        emulator.faults.clear()
        with pytest.raises(DeviceError, match="the card is gone"):
            shutter.is_open()


def test_building_any_driver_loads_no_vendor_library():
    program = """
import sys
from spadelab.acquisition.registry import BUILT_IN, driver_class
for kind, names in BUILT_IN.items():
    for name in names:
        driver_class(kind, name)
print(*sorted({"nidaqmx", "grpc", "pyvisa", "serial"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
