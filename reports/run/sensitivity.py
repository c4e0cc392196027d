"""The part of a run's report that judges some scenes again under other priors."""

from ...acquisition.offline.choices import Choices
from ...acquisition.offline.runs import cases
from ...acquisition.storage.recording import Recording
from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.sensitivity import Variation
from ..page import Badge, Page

_MOST_SCENES = 8


def add_sensitivity(page: Page, recording: Recording) -> None:
    firsts = {}
    for scene in recording.scenes:
        if scene.outcome and not scene.outcome.result["changes"] and len(firsts) < _MOST_SCENES:
            firsts.setdefault(scene.name, scene)
    found = cases(recording, Choices(sensitivity=True), set(firsts.values()).__contains__)
    reports = {scene.name: report for _, (scene, report) in (found if firsts else ()) if report}
    if not reports:
        return

    page.section("Prior sensitivity")
    page.text(
        f"The first scene of each name, for up to {_MOST_SCENES} names, is judged again with one "
        "choice changed at a time. Shorter windows give several verdicts, which are counted."
    )
    cells: dict[str, dict[str, str]] = {}
    rows = []
    names = sorted(reports, key=lambda name: (name.split()[:1], len(name), name))  # 2 before 10
    for name in names:
        report = reports[name]
        for each in (Variation("as set", "", (report.baseline,)), *report.variations):
            cells.setdefault(f"{each.setting} {each.value}", {})[name] = _outcome(each)
            numbers = {key: value for key, value in each.to_json().items() if key != "verdicts"}
            counts = {verdict: each.verdicts.get(verdict, 0) for verdict in VERDICTS}
            rows.append(
                {"scene": name, **numbers, **counts, "simulated": recording.signals.simulated}
            )
    page.table(["Choice", *names], ([choice, *map(by.get, names)] for choice, by in cells.items()))
    page.numbers("sensitivity", rows)


def _outcome(variation: Variation) -> str:
    if variation.refused:
        return "not possible"
    if len(variation.assessments) == 1:
        return Badge(variation.assessments[0].verdict)
    return "\n".join(f"{count} {verdict}" for verdict, count in variation.verdicts.items())
