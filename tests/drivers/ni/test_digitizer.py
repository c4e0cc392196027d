import time

import numpy as np
import pytest

from spadelab.config.channels import CHANNELS
from spadelab.config.errors import InputError
from spadelab.config.loading import load_config
from spadelab.drivers.errors import DeviceNeedsAttention, SamplesLost

from support.emulated import PINS, driver_for, quick_bench, wired
from support.rigs import until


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
        assert card.backlog() >= 89_000 and len(card.read(500)) == 500
        rows_read = task.rows_read
        for _ in range(19):  # it catches up without asking the card again
            card.read(500)
        assert task.rows_read == rows_read and card.backlog() >= 79_000
        task.started_s -= 3
        with pytest.raises(SamplesLost):
            card.read(10)
        card.stop()
        card.start()
        assert len(card.read(10)) == 10 and list(emulator.card.tasks.values()) == [task]


def test_samples_that_wait_on_the_card_count_as_backlog():
    with wired("nidaq", rate="100 Hz") as (card, emulator, bench):
        card.start()
        (task,) = emulator.card.tasks.values()
        emulator.card.transfer_s = 1e6
        until(lambda: bench.clock.now_s() > task.started_s + 0.3)
        unread = (bench.clock.now_s() - task.started_s) * 100 - task.rows_read
        lag = card._first_sample_s - time.perf_counter() + bench.clock.now_s() - task.started_s
        assert emulator.card.available(task) == 0 and card.backlog() >= unread - 100 * lag - 2


def ghosts_v(**options):
    """What slow sources add to each channel, with a beam on the axis."""
    bench = quick_bench()
    shares = bench.optics.response(bench.beams[1], np.zeros(1))[0] * bench.detectors.gains_v
    bench.sample = lambda start_s, rows, rate_hz: np.tile(shares, (rows, 1))
    channels = {name: PINS[name] for name in options.pop("order")}
    with wired("nidaq", bench, channels=channels, **options) as (card, emulator, _):
        emulator.card.wiring.settling_s = 3e-6
        card.start()
        errors_v = card.read(200) - [shares[CHANNELS.index(name)] for name in channels]
    return dict(zip(channels, np.abs(errors_v).max(axis=0), strict=True))


def test_the_template_keeps_ghosts_and_ground_loops_out_of_the_dim_ports():
    template = load_config("real-rig").rig.digitizer.options
    order = list(template["channels"])
    found = ghosts_v(order=order, terminal=template["terminal"])
    assert max(found[name] for name in CHANNELS[1:6]) < 0.005
    assert ghosts_v(order=["HG30", *CHANNELS[4:], "HG20", "HG10", "HG00"])["HG30"] > 0.1
    assert ghosts_v(order=["HG30"], terminal="rse")["HG30"] > 0.001
    assert ghosts_v(order=["HG30"], terminal=template["terminal"])["HG30"] < 1e-9


def test_the_converter_is_slowed_where_the_rate_leaves_time():
    assert ghosts_v(order=["HG00", "HG10"])["HG10"] < 1e-5  # at NI's own pace it would be 0.1 V


def test_the_cards_warning_about_settling_is_kept_and_shown():
    with wired("nidaq", connect=False, rate="80 kHz") as (card, _, _):
        identity = card.connect()
    assert "+200011" in identity.details["warning"] and "too fast to settle" in str(identity)
