"""The part of a run's report that judges some scenes again under other priors."""

from ...acquisition.offline.reanalysis import recorded_scenes, scene_sensitivity
from ...acquisition.storage.recording import Recording
from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.sensitivity import Variation
from ..page import Badge, Page

_MOST_SCENES = 8


def add_sensitivity(page: Page, recording: Recording, scene_names: list[str]) -> None:
    wanted, reports = list(dict.fromkeys(scene_names))[:_MOST_SCENES], {}
    for scene in recorded_scenes(recording) if wanted else ():
        if scene.outcome and scene.name in wanted:
            wanted.remove(scene.name)
            if report := scene_sensitivity(recording, scene):
                reports[scene.name] = report
        if not wanted:
            break
    if not reports:
        return

    page.section("Prior sensitivity")
    page.text(
        f"The first scene of each name, for up to {_MOST_SCENES} names, is judged again with one "
        "choice changed at a time. Shorter windows give several verdicts, which are counted. "
        "All of a scene's samples are used, also where its light changed and the run began it anew."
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
