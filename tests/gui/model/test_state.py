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


def test_references_neither_blank_a_scene_s_verdict_nor_end_it(recording):
    state, first, second, final = RigState(live=False), *({"part": n} for n in (1, 2, 3))
    state.take(recording.signals)
    state.take(events.Mark(kind="scene", number=1, samples=500))
    for event, shown in (
        (events.Update(number=1, end=0, window={}, scene=first, changed=False), first),
        (events.SceneEnded(number=1, result=first), first),
        (events.Mark(kind="moving", number=2), first),
        (events.Mark(kind="reference", number=3), first),
        (events.Mark(kind="scene", number=4, scene=1), first),
        (events.Update(number=4, end=0, window={}, scene=second, changed=False), second),
        (events.Mark(kind="reference", number=5), second),
        (events.Mark(kind="verdict", number=6, scene=1), second),
        (events.SceneEnded(number=6, result=final), final),
    ):
        state.take(event)
        assert (state.shown_result(True).result, state.verdict_is_current) == (shown, True)
        assert state.taking_references or state.mark.kind != "reference"
    state.take(events.Mark(kind="idle", number=7))
    assert (state.shown_result(True).result, state.verdict_is_current) == (final, False)
