import pytest

from spadelab.acquisition.events import DeviceChanged, Request
from spadelab.config.loading import load_config

from support.miswired import MiswiredRig, first_contact
from support.rigs import PAIR, SHORT_SCAN, config_file, config_for, connected, spadelab


def test_mistakes_are_named_and_the_corrected_config_has_none(tmp_path):
    mistakes = ["crossed", "inverted", "swapped", "reversed", "scale", "zero", "ringing"]
    rig = MiswiredRig(2, mistakes, quadrant=True)
    blamed, corrected = first_contact(rig.config(tmp_path))
    assert blamed == rig.made
    assert first_contact(corrected)[0] == set()


@pytest.mark.parametrize(
    "mistakes", [["unplugged", "clipping", "leak", "hum", "reversed"], ["stuck"]]
)
def test_other_mistakes_are_named_without_a_quadrant_too(mistakes, tmp_path):
    rig = MiswiredRig(3, mistakes, quadrant=False)
    assert first_contact(rig.config(tmp_path))[0] == rig.made


def test_no_stage_goes_anywhere_that_the_operator_has_not_allowed(tmp_path):
    counters = {"driver": "simulated_photons", "options": {"channels": ["HG00", "HG10", "quad_x"]}}
    session, log = connected(config_for(tmp_path, {"step": "first_contact"}, digitizer=counters))
    with session:
        session.subscribe(
            lambda event: isinstance(event, Request) and event.text and session.answer()
        )
        assert session.run().result(200).status == "complete"
    allowed_um, moves = {}, 0
    for event in log.events:
        if isinstance(event, Request) and (event.text or "").startswith("Stage"):
            stage, *ends_um = (int(word) for word in event.text.split() if word.isdigit())
            allowed_um[f"stage {stage}"] = min(ends_um) - 1, max(ends_um) + 1
        elif isinstance(event, DeviceChanged) and event.state.get("moving"):
            moves += 1
            assert event.device in allowed_um
        elif isinstance(event, DeviceChanged) and event.device in allowed_um:
            low_um, high_um = allowed_um[event.device]
            assert low_um <= event.state["stage_um"] <= high_um
    assert moves > 50


def test_the_command_keeps_the_plan_and_leaves_the_config_alone(tmp_path):
    path = config_file(tmp_path, SHORT_SCAN, PAIR, bench={"stages": {"beam_per_stage": 1.5}})
    before = path.read_bytes()
    done = spadelab("first-contact", path, "--headless")
    assert done.returncode == 1 and "scale of stage 2: `beam_per_stage` measures 1.5" in done.stderr
    (folder,) = tmp_path.glob("runs/*/first-contact")
    corrected = load_config(folder / "corrected.yaml")
    assert corrected.rig.source_1.beam_per_stage == pytest.approx(1.5, rel=0.01)
    assert corrected.plan == load_config(path).plan and path.read_bytes() == before
    assert "(simulated)" in (folder / "findings.txt").read_text("utf-8")
