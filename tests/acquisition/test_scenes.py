"""Every view of a run agrees on which scenes there were, and on their verdicts."""

import csv
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spadelab.acquisition import DataWarning, Recording, Replay, analyze
from spadelab.acquisition.events import Block, Mark, Progress, ReferenceRead, SceneResult, Update
from spadelab.acquisition.storage.export import export
from spadelab.analysis.discrimination import Discriminator
from spadelab.config.bench import Fault
from spadelab.reports.run.report import scene_rows

from support.reference_data import RELEASED
from support.rigs import ALONE, PAIR, SHORT_SCAN, config_for, connected, finished

SLOW_QUADRANT = {
    "digitizer": {
        "driver": "simulated",
        "options": {"rate": "2 kHz", "channels": ["HG00", "HG10", "HG20", "HG30"]},
    },
    "quadrant": {"driver": "simulated"},
}
FAULTS = {
    "overflow": Fault(kind="overflow"),
    "disconnect": Fault(kind="digitizer_disconnect", duration_s=0.2),
    "flicker": Fault(kind="laser_off", source=1, duration_s=0.1),
}
MISHAPS = ("none", "pause", "stop", *FAULTS)


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    config = config_for(tmp_path_factory.mktemp("scan"), SHORT_SCAN, **SLOW_QUADRANT)
    return finished(config)[0].folder / "calibration.json"


@pytest.fixture(scope="module", autouse=True)
def scenes_in_two_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Discriminator, "reference_interval_s", 0.3)
        yield


def perform(folder, calibration, plan):
    """Each scene meets its mishap once, part-way. Gives the last run and the results seen live."""
    steps = [shown | {"name": str(n), "duration": "0.6 s"} for n, (shown, _) in enumerate(plan)]
    config = config_for(folder, *steps, plan={"calibration": str(calibration)}, **SLOW_QUADRANT)
    mishaps, earlier = {str(n): mishap for n, (_, mishap) in enumerate(plan)}, None
    while True:
        session, log = connected(config)
        session.stream.subscribe(Saboteur(session, mishaps))
        with session:
            report = (session.resume_run(earlier) if earlier else session.run()).result(200)
        if report.status == "complete":
            return report.recording, [event.to_json() for event in log.of(SceneResult)]
        assert report.status == "aborted", report.reason
        earlier = report.recording


class Saboteur:
    def __init__(self, session, mishaps):
        self.session, self.mishaps, self.mark = session, mishaps, None

    def __call__(self, event):
        self.mark = event if isinstance(event, Mark) else self.mark
        if isinstance(event, Progress) and event.paused:
            self.session.resume()
        if isinstance(event, Block) and self.mark.kind == "scene":
            mishap = event.sample > self.mark.sample + 200 and self.mishaps.pop(self.mark.name, "")
            if mishap in FAULTS:
                self.session.bench.inject(FAULTS[mishap])
            elif mishap in ("pause", "stop"):
                getattr(self.session, mishap)()


def exported(recording, folder):
    """Each row of results.csv, and what `analyze` makes of the file that it names."""
    export(recording, folder, all_samples=False)
    rows = list(csv.DictReader((folder / "results.csv").read_text("utf-8").splitlines()[1:]))
    assert {row["file"] for row in rows} - {""} == {p.name for p in folder.glob("scene-*")}
    return rows, [analyze(folder / row["file"])[0] for row in rows if row["file"]]


def verdicts(results):
    return [
        (result["scene"], result["verdict"], bool(int(result["changes"]))) for result in results
    ]


@settings(max_examples=3)
@given(
    st.lists(
        st.tuples(st.sampled_from([ALONE, PAIR]), st.sampled_from(MISHAPS)), min_size=2, max_size=3
    )
)
@example(
    [(PAIR, "disconnect"), (ALONE, "overflow"), (PAIR, "stop"), (PAIR, "flicker"), (ALONE, "pause")]
)
def test_all_views_of_a_run_agree(tmp_path_factory, calibration, plan):
    folder = tmp_path_factory.mktemp("runs")
    recording, live = perform(folder, calibration, plan)
    assert [(r["scene"], r["changes"] > 0) for r in live] == [
        (str(n), mishap == "flicker") for n, (_, mishap) in enumerate(plan)
    ]
    for result, (shown, mishap) in zip(live, plan, strict=True):
        right = "misfit" if mishap == "flicker" else "two" if shown is PAIR else "one"
        assert (result["verdict"], result["samples"]) == (right, 1200)

    replay = Replay(recording)
    replayed = [event.to_json() for event in replay if isinstance(event, SceneResult)]
    assert replayed == live == recording.results() and replay.differing == 0
    again, (rows, from_tables) = analyze(recording), exported(recording, folder / "export")
    for view in (again, rows, recording.info()["scenes"], list(scene_rows(recording))):
        assert verdicts(view) == verdicts(live)
    for view in (again, from_tables):
        for found, first in zip(view, live, strict=True):
            for key in ("verdict", "source", "samples", "changes", "reason_code", "references"):
                assert found[key] == first[key]
            for key in ("start_s", "calibration_age_s"):
                assert found[key] == pytest.approx(first[key])
            # The evidence of a hypothesis that is ruled out is only approximate.
            factor = first["log_bayes_factor"]
            assert found["log_bayes_factor"] == (
                factor and pytest.approx(factor, rel=0.01, abs=0.1)
            )
            assert found["intensities"].keys() == first["intensities"].keys()
            for name, each in first["intensities"].items():
                assert found["intensities"][name]["measured"] == pytest.approx(each["measured"])


def test_the_final_verdict_also_uses_the_references_after_the_scene(tmp_path, calibration):
    recording, (first, second) = perform(tmp_path, calibration, [(PAIR, "none")] * 2)
    taken = [event.start / 2000 for event in recording.events(ReferenceRead)]
    live = [update.scene["references"] for update in recording.events(Update)]
    before = [sum(at_s < result["start_s"] for at_s in taken) for result in (first, second)]
    assert live[:6] == [before[0]] * 3 + [before[0] + 3] * 3
    assert first["references"] == before[0] + 6
    assert live[6] == before[1] >= first["references"], "the next scene shares them"

    export(recording, tmp_path / "export", all_samples=False)
    tables = tmp_path / "export" / "scene-002.csv", calibration
    (as_a_lab,) = analyze(*tables, references=tmp_path / "export" / "references.csv")
    assert as_a_lab.verdict == "two"
    assert first["references"] < as_a_lab.references <= second["references"]  # repeats are pooled
    assert as_a_lab.separation_um["estimate"] == pytest.approx(30, abs=1)


def test_a_resumed_run_without_its_earlier_part_says_so(tmp_path, calibration):
    recording, live = perform(tmp_path, calibration, [(ALONE, "none"), (PAIR, "stop")])
    with pytest.warns(DataWarning, match="'1' is unfinished"):
        assert verdicts(analyze(tmp_path / recording.run.resumes)) == verdicts(live[:1])
    shutil.rmtree(tmp_path / recording.run.resumes)
    with pytest.warns(DataWarning, match="samples of '0' are not to be found"):
        results = analyze(recording)
    assert verdicts(results) == verdicts(live) and "run's own verdict" in results[0].notes[-1]
    rows, _ = exported(recording, tmp_path / "export")
    assert [row["file"] for row in rows] == ["", "scene-002.csv"]


def test_version_1_with_a_dropped_attempt_and_a_changed_scene(tmp_path):
    """That release filed the last as "one", and its `analyze` gave four verdicts."""
    recording = Recording(RELEASED / "disturbed-run-1")
    rows, from_tables = exported(recording, tmp_path)
    right = [("repeated", "two", False), ("alone", "one", False), ("changed", "misfit", True)]
    again = analyze(recording)
    for view in (recording.results(), recording.info()["scenes"], again, rows):
        assert verdicts(view) == right
    assert [result.verdict for result in from_tables] == ["two", "one", "misfit"]
    assert again[2].changes_s == [pytest.approx(again[2].start_s + 0.35, abs=0.06)]
    assert len(analyze(recording, window="0.3 s")) == 2 + 1 + 2
