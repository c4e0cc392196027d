import numpy as np
import pytest

from spadelab.config.errors import InputError
from spadelab.drivers.errors import SamplesLost

from support.emulated import COUNTERS, driver_for, wired


def number_the_bins(wiring):
    """Every pin, analog or counted, gives the time at which its bin ends, in ms."""
    origin_s = wiring.bench.clock.now_s()

    def times_ms(start_s, rows):
        return np.rint(1000 * (start_s - origin_s) * 10) / 10 + np.arange(rows)

    wiring.counts = lambda pin, start_s, rows, _: np.floor(times_ms(start_s, rows) + 1.01)
    wiring.volts = lambda inputs, start_s, rows, *_: times_ms(start_s, rows)[:, None] / 1e4


def test_counters_and_analog_inputs_share_their_bins_across_blocks_and_the_wrap_at_32_bits():
    with wired("nidaq_counter", terminal="nrse", channels={"quad_x": "ai6"}) as (card, emulator, _):
        number_the_bins(emulator.card.wiring)
        card.start()
        for counter, task in zip(
            card._counters, list(emulator.card.tasks.values())[1:], strict=True
        ):
            counter._total += np.uint32(2**32 - 500 - task.total_count)
            task.total_count = 2**32 - 500
        first, second, volts = np.vstack([card.read(rows) for rows in (40, 1, 30)]).T
    assert card.channels == ("HG00", "HG10", "quad_x") and card.unit == "counts"
    assert first.sum() > 500 and (np.diff(first) == 1).all() and (first == second).all()
    assert first == pytest.approx(1e4 * volts - 0.45, abs=0.5)


def test_counts_are_the_benchs_photons_and_resume_after_an_overflow():
    with wired("nidaq_counter") as (card, emulator, bench):
        bench.set_shutter(1, True)
        card.start()
        emulator.faults.inject("overflow")
        with pytest.raises(SamplesLost):
            card.read(10)
        card.stop()
        card.start()
        counts = card.read(100)
    expected = 2000 * bench.optics.response(bench.beams[1], np.zeros(1))[0, :2] + 0.1
    assert counts.mean(axis=0) == pytest.approx(expected, rel=0.02, abs=1)
    assert counts[:, 0].var() == pytest.approx(expected[0], rel=0.6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"counters": COUNTERS | {"HG20": {"counter": "ctr1", "pin": "PFI2"}}},
            "ctr1 is used twice",
        ),
        ({"counters": {"power": COUNTERS["HG00"]}}, "power is a voltage"),
        ({"terminal": "nrse", "channels": {"HG20": "ai0"}}, "HG20 is counted"),
        ({"channels": {"power": "ai0"}}, "say with `terminal`"),
    ],
)
def test_wiring_that_cannot_work_is_refused_before_any_contact(options, message):
    with pytest.raises(InputError, match=message):
        driver_for("nidaq_counter", 1, **options)
