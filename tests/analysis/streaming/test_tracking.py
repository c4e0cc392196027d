from dataclasses import replace

import numpy as np
import pytest

from spadelab.analysis.calibration.ageing import Timing
from spadelab.analysis.streaming.changes import ChangeDetector
from spadelab.analysis.streaming.tracking import SceneTracker
from spadelab.analysis.verdict.diagnosis import Diagnosis

from support.simulated_rigs import discriminator, moments_of, new_rig


def follow(tracker, samples):
    updates = []
    for block in np.split(samples, len(samples) // 1000):
        tracker.add(block.astype(np.float32))
        updates.append(tracker.update(lambda rows: Timing.at(0, rows / 1e4)))
    return updates


def new_tracker():
    return SceneTracker(discriminator(window=0.3), 1e4)


def test_the_window_slides_while_the_scene_grows():
    samples = new_rig().pair(0, 20, duration_s=0.6).samples
    updates = follow(new_tracker(), samples)
    assert [each.window.samples for each in updates] == [1000, 2000, 3000, 3000, 3000, 3000]
    assert [each.window is each.scene for each in updates] == [True] * 3 + [False] * 3
    for found, rows in ((updates[-1].window, samples[3000:]), (updates[-1].scene, samples)):
        expected = discriminator().assess(moments_of(rows), Timing.at(0, len(rows) / 1e4))
        assert found.samples == expected.samples
        assert found.log_bayes_factor == pytest.approx(expected.log_bayes_factor, rel=0.01)


@pytest.mark.parametrize(
    ("lit", "verdict"),
    [
        ({2: (0, 1)}, "one"),
        ({1: (3, 1)}, "one"),
        ({1: (-5, 0.5), 2: (5, 0.5)}, "two"),
        ({}, "misfit"),
    ],
)
def test_an_uncommanded_change_restarts_the_scene(lit, verdict):
    rig = new_rig()
    samples = np.vstack([rig.single(1, 0, duration_s=0.45).samples, rig.shine(lit, 0.35).samples])
    updates = follow(new_tracker(), samples)
    assert [each.changed for each in updates] == [False] * 4 + [True] + [False] * 3
    assert not updates[4].window.decided and not updates[4].scene.decided
    assert (updates[-1].scene.verdict, updates[-1].scene.samples) == (verdict, 3000)


@pytest.mark.parametrize("lit", [{1: (4, 1)}, {1: (-30, 0.7), 2: (35, 0.5)}])
def test_ordinary_drift_is_no_change(lit):
    rig, model = new_rig(), discriminator()
    detector = ChangeDetector(model)
    samples = rig.shine(lit, 15.0).samples
    for end in range(1000, len(samples), 3000):
        assert not detector.differs(
            moments_of(samples[:end]), moments_of(samples[end : end + 1000])
        )


def test_evidence_saturates_at_the_drift_floor():
    samples = new_rig(identical_beams=True).pair(0, 6, duration_s=10.0).samples
    model = discriminator(identical=True)
    one_s, ten_s = (
        model.assess(moments_of(samples[:n]), Timing.at(0, n / 1e4)).log_bayes_factor
        for n in (10_000, 100_000)
    )
    assert 3 < ten_s < 1.5 * one_s


def test_overlapping_windows_agree():
    samples = new_rig().single(2, 8.75, duration_s=1.5).samples
    windows = (samples[start : start + 10_000] for start in range(0, 5001, 1000))
    found = [discriminator().assess(moments_of(rows)).log_bayes_factor for rows in windows]
    assert np.abs(np.diff(found)).max() < 0.05 * abs(found[0])


def test_no_window_spans_a_gap():
    tracker, samples = new_tracker(), new_rig().single(1, 0, duration_s=0.3).samples
    follow(tracker, samples[:2000])
    tracker.break_window()
    (update,) = follow(tracker, samples[2000:])
    assert (update.window.samples, update.scene.samples) == (1000, 3000)


def test_new_settings_judge_the_samples_so_far():
    tracker = new_tracker()
    follow(tracker, new_rig().single(1, 0).samples)
    tracker.set_discriminator(discriminator(use_quadrant=False))
    assert (tracker.update().scene.samples, "quad_x" in tracker.update().scene.intensities) == (
        1000,
        False,
    )


def test_an_empty_scene_is_no_verdict():
    assert new_tracker().update().scene.verdict == "misfit"


def test_a_fault_is_searched_for_once_an_update(monkeypatch):
    explain, searches = Diagnosis.explain, []
    monkeypatch.setattr(Diagnosis, "explain", lambda self: searches.append(1) or explain(self))
    samples = new_rig().single(1, 0.0, duration_s=0.5).samples
    samples[:, 0] *= 1.2
    *_, last = follow(new_tracker(), samples)
    assert (last.window.samples, last.scene.samples, len(searches)) == (3000, 5000, 5)
    assert last.scene.verdict == "misfit" and last.scene.reason.startswith("HG00 reads 20%")


def test_an_hours_drift_and_a_new_landing_are_no_change():
    rig, model = new_rig(), discriminator()
    detector, first = ChangeDetector(model), moments_of(rig.single(1, 30.0, duration_s=1).samples)
    crept, landed = (moments_of(rig.single(1, x_um).samples) for x_um in (36.0, 31.5))
    assert detector.differs(first, crept)
    assert not detector.differs(replace(first, rate_hz=first.count / 3600), crept)
    assert detector.differs(first, landed) and not detector.differs(first, landed, moved=True)
