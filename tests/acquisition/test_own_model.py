"""Drivers outside spadelab that say they are simulated get the fast clock."""

import pytest

from spadelab.acquisition.events import Mark
from spadelab.config import plan

from support import own_model
from support.rigs import ALONE, PAIR, SHORT_SCAN, config_for, connected


@pytest.mark.parametrize("digitizer", ["Digitizer", "HastyDigitizer"])
def test_a_labs_own_model_runs_on_the_fast_clock(tmp_path, digitizer):
    alone = ALONE | {"duration": "2 s"}
    config = config_for(tmp_path, SHORT_SCAN, alone, PAIR, **own_model.devices(digitizer))
    session, log = connected(config)
    fast = []
    log.on(Mark, lambda mark: mark.kind == "scene", lambda: fast.append(session.rig.clock.fast))
    with session:
        results = session.run().result(100).recording.results()
        session.do(plan.Light()).result(100)
        session.stop()
    assert fast == [True] and not any(own_model.is_open.values())
    assert [(r["verdict"], r["simulated"]) for r in results] == [("one", True), ("two", True)]
    assert results[1]["separation_um"]["estimate"] == pytest.approx(30, abs=1)


def test_one_device_that_does_not_say_so_keeps_real_time(tmp_path, monkeypatch):
    monkeypatch.setattr(own_model.Shutter, "simulated", False, raising=False)
    session, _ = connected(config_for(tmp_path, **own_model.devices()))
    with session:
        assert not session.rig.clock.fast
