"""Tables of photon counts, from simulated counters with a strong background."""

import numpy as np
import pytest

from spadelab.acquisition import (
    DataWarning,
    InputError,
    analyze,
    load_calibration,
    save_calibration,
)
from spadelab.simulators.photon_counter import CountingOptions, SyntheticCountingRig

from support.table_files import write_samples, write_scan

PORTS = ("HG00", "HG10", "HG20", "HG30")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counts")
    rig = SyntheticCountingRig(options=CountingOptions(channels=PORTS, dark_rate_hz=1e4))
    write_scan(
        folder / "scan.csv", rig.scan(range(-150, 151, 15), passes=2, dwell_s=0.5), "_counts"
    )
    scenes = {"one": rig.single(1, 2.0, duration_s=2), "two": rig.pair(0, 60, duration_s=2)}
    for name, scene in scenes.items():
        write_samples(folder / f"{name}.csv", PORTS, scene.samples, 1000)
        coarse = scene.samples.reshape(-1, 10, len(PORTS)).sum(axis=1)
        write_samples(folder / f"{name}-10ms.csv", PORTS, coarse, 100)
        totals = ",".join(f"{total:.0f}" for total in scene.samples.sum(axis=0))
        (folder / f"{name}-total.csv").write_text(f"{','.join(PORTS)}\n{totals}\n")
    return folder


def test_the_same_photons_in_longer_bins_give_the_same_verdicts(lab, tmp_path):
    saved = save_calibration(
        load_calibration(lab / "scan.csv", scan_bin="1 ms"), tmp_path / "a.json"
    )
    fine = analyze([lab / "one.csv", lab / "two.csv"], lab / "scan.csv")
    coarse = analyze([lab / "one-10ms.csv", lab / "two-10ms.csv"], saved)
    assert (fine[0].verdict, fine[0].source) == ("one", 1)
    assert fine[1].hypotheses["both"]["posterior"] > 0.99
    assert [result.verdict for result in coarse] == [result.verdict for result in fine]
    assert coarse[1].log_bayes_factor == pytest.approx(fine[1].log_bayes_factor, rel=0.1)
    with pytest.raises(InputError, match=r"0\.001 s long"):
        load_calibration(saved, scan_bin="1 s")


def test_bins_that_may_differ_from_the_scans_get_a_warning(lab):
    with pytest.warns(DataWarning, match="--scan-bin"):
        analyze(lab / "one-10ms.csv", lab / "scan.csv")


def test_one_row_of_totals_gives_the_verdict_of_its_bins(lab):
    calibration = load_calibration(lab / "scan.csv", scan_bin="1 ms")
    totals = analyze([lab / "one-total.csv", lab / "two-total.csv"], calibration, rate="0.5 Hz")
    bins = analyze([lab / "one.csv", lab / "two.csv"], calibration)
    assert [(r.verdict, r.source) for r in totals] == [(r.verdict, r.source) for r in bins]
    assert totals[1].log_bayes_factor == pytest.approx(bins[1].log_bayes_factor, rel=0.1)


def test_a_verdict_that_hangs_on_the_unknown_length_of_the_scans_bins_is_withheld(tmp_path):
    """Background in HG10 alone, counted ten times longer, looks just like a pair."""
    rig = SyntheticCountingRig(options=CountingOptions(channels=PORTS, dark_rate_hz=0))
    background = np.array([0, 10, 0, 0])
    scan = rig.scan(range(-150, 151, 15), passes=2, dwell_s=0.5)
    write_scan(tmp_path / "scan.csv", scan._replace(readings=scan.readings + background), "_counts")
    alone = rig.single(1, 0.0, duration_s=2).samples + background
    write_samples(tmp_path / "a.csv", PORTS, alone.reshape(-1, 10, 4).sum(axis=1), 100)
    with pytest.warns(DataWarning):
        (result,) = analyze(tmp_path / "a.csv", tmp_path / "scan.csv", age=0)
    assert result.verdict == "undecided" and "hangs on the background" in result.reason
