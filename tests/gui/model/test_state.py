"""What the window makes of events."""

import numpy as np

from spadelab.acquisition import events
from spadelab.gui.model.state import RigState


def test_a_late_result_of_one_scene_is_not_shown_for_the_next():
    state = RigState()
    state.take(events.Mark(kind="scene", number=2))
    state.take(events.Update(number=1, end=0, window={}, scene={}, changed=False))
    state.take(events.SceneEnded(number=1, result={"verdict": "two"}))
    assert state.shown_result(True) is None
    assert not state.verdict_is_current


def test_a_verdict_that_has_fallen_behind_the_samples_is_not_current(recording):
    state, samples = RigState(live=False), np.zeros((10_000, 10), np.float32)
    state.take(recording.signals)
    state.take(events.Mark(kind="watch", number=1))
    state.take(events.Update(number=1, end=0, window={}, scene={}, changed=False))
    state.take(events.Block(sample=0, values=samples))
    assert state.verdict_is_current
    state.take(events.Block(sample=10_000, values=samples))
    assert not state.verdict_is_current
