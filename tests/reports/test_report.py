"""A run's report: complete, self-contained, and safe with any text that a user typed."""

import csv
from html.parser import HTMLParser

import pytest

from spadelab.acquisition import run
from spadelab.config.errors import InputError
from spadelab.reports.precision import precision
from spadelab.reports.run import write_report

from support.rigs import ALONE, SHORT_SCAN, config_for

HOSTILE = '=cmd|"<script>alert(1)</script> $\\frac{ é'


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [(name, value) for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text.append(data)


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_whole_report(tmp_path):
    brief = {"duration": "0.02 s"}
    sweep = {"step": "sweep", "separations": ["30 um"], "repeats": 2, "controls": 0} | brief
    steps = SHORT_SCAN, ALONE | brief | {"name": HOSTILE}, sweep | {"measure_truth": True}
    recording = run(config_for(tmp_path, *steps, name=HOSTILE))
    recording.add_note(HOSTILE)
    path = write_report(recording.folder)

    page = Parsed(path)
    assert "script" not in page.tags
    assert page.text.count(HOSTILE) == 4  # rig, note, and the scene in two tables
    for heading in (
        "Calibration",
        "Verdicts",
        "Estimates",
        "Sweeps",
        "Prior sensitivity",
        "Provenance",
    ):
        assert page.text.count(heading) >= 2  # in the contents too
    assert recording.run.run_id in page.text
    assert any(text.startswith("Simulated data") for text in page.text)
    for kind, target in page.links:
        inside = target.startswith("data:image/svg+xml" if kind == "src" else "#")
        assert inside or (kind == "href" and (path.parent / target).is_file())

    scenes, results = table(path.parent / "scenes.csv"), recording.results()
    assert [row["verdict"] for row in scenes] == [result["verdict"] for result in results]
    assert scenes[0]["scene"] == table(path.parent / "sensitivity.csv")[0]["scene"] == f"'{HOSTILE}"
    estimate = table(path.parent / "estimates.csv")[0]
    assert float(estimate["true"]) == pytest.approx(results[1]["measured"]["separation_um"])
    assert float(estimate["estimate"]) == results[1]["separation_um"]["estimate"]
    assert table(path.parent / "sweep-1.csv")[0]["two"] == "2"
    errors = [r["separation_um"]["estimate"] - r["truth"]["separation_um"] for r in results[1:]]
    cell = table(path.parent / "precision.csv")[0]
    assert float(cell["bias_um"]) == pytest.approx(sum(errors) / 2)
    assert 0 < float(cell["bound_rig_um"]) < float(cell["bound_with_drift_um"])
    assert cell["bound_quantum_um"] == ""
    assert any("set analysis.wavelength" in text for text in page.text)
    lit = precision(recording, wavelength="1550 nm", volts_per_watt=4e4).to_frame()
    assert lit.photons[0] == pytest.approx(1e-4 * 0.02 / 1.2816e-19, rel=0.02)

    with pytest.raises(InputError, match="already exists"):
        write_report(recording.folder, path.parent)


def test_a_run_with_no_calibration_or_scene(tmp_path):
    recording = run(config_for(tmp_path, {"step": "wait", "duration": "0.1 s"}))
    first, second = (write_report(recording.segments[0]) for _ in range(2))
    assert "This run finished no scene." in Parsed(first).text
    assert (first.parent.name, second.parent.name) == ("report", "report-2")
