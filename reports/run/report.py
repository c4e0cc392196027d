"""A run's report. Verdicts are those recorded at the time; only prior sensitivity is new."""

import datetime
import importlib.metadata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...acquisition.events import CalibrationChanged, Finding, Gap, Notice
from ...acquisition.storage.calibration_format import calibration_of
from ...acquisition.storage.recording import Recording
from ...acquisition.wording import describe_age, log_line
from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.inference.rates import Rate
from ...analysis.planning.sweep import cell_names, tabulate
from ...config.document import to_yaml
from ...config.files import claim, new_folder, write_files
from ..page import Badge, Page
from ..precision import Precision
from .figures import calibration_figure, estimates_figure, sweep_figure
from .sensitivity import add_sensitivity

_ESTIMATES = ("separation_um", "centroid_um", "q")
_TRUTHS = {"measured": "measured", "truth": "simulated", "commanded": "commanded"}

Row = dict[str, Any]


def write_report(run: str | Path, folder: str | Path | None = None) -> Path:
    """Returns the HTML file. By default it goes into a new folder inside the run's."""
    recording = Recording(run)
    folder = Path(folder).expanduser() if folder else new_folder(recording.folder / "report")
    page = Page(f"Run {recording.folder.resolve().name}")
    scenes = list(scene_rows(recording))
    claim(folder, ["report.html"])
    _overview(page, recording, scenes)
    _calibrations(page, recording)
    _verdicts(page, scenes)
    _estimates(page, scenes, recording.signals.simulated)
    _sweeps(page, recording)
    _precision(page, recording)
    add_sensitivity(page, recording)
    _log(page, recording)
    _provenance(page, recording)
    return write_files(folder, {"report.html": page.render()} | page.files)[0]


def scene_rows(recording: Recording) -> Iterator[Row]:
    calibrations = [event.saved for event in recording.events(CalibrationChanged)]
    for number, scene in enumerate(recording.scenes, 1):
        result = scene.to_json()
        origin = next((key for key in _TRUTHS if key in result), "")
        truth = result.get(origin, {})
        row = {"number": number, "scene": scene.name}
        row |= {key: result.get(key) for key in ("verdict", "source", "log_bayes_factor")}
        for key in _ESTIMATES:
            estimate = result.get(key, {})
            row |= {
                key: estimate.get("estimate"),
                f"{key}_low": estimate.get("low"),
                f"{key}_high": estimate.get("high"),
            }
        row |= {
            f"posterior_{name}": each["posterior"]
            for name, each in result.get("hypotheses", {}).items()
        }
        row |= {f"true_{key}": truth.get(key) for key in ("sources", *_ESTIMATES)}
        row |= {
            key: result.get(key)
            for key in (
                "start_s",
                "samples",
                "lost_samples",
                "changes",
                "doubted",
                "calibration_age_s",
                "references",
                "exact",
            )
        }
        yield row | {
            "truth_from": _TRUTHS.get(origin),
            "reason": " ".join([result["reason"], *result.get("notes", ())]),
            "calibration": scene.calibration
            and calibrations.index(scene.calibration.event.saved) + 1,
            "from_resumed_run": bool(scene.outcome and scene.outcome.carried),
            "simulated": recording.signals.simulated or result.get("simulated", False),
        }


def _overview(page: Page, recording: Recording, scenes: list[Row]) -> None:
    info = recording.info()
    if info["simulated"] or any(row["simulated"] for row in scenes):
        page.text(
            "Simulated data: all or part of this run came from the simulated bench.", "warning"
        )
    if info["status"] != "complete":
        page.text(f"This run's status is {info['status']}. {info['reason']}", "warning")
    for damage in info["damage"]:
        page.text(f"This recording is damaged: {damage}.", "warning")
    if info["gaps"]:
        page.text(
            f"{info['lost_samples']:,} samples were lost, in {info['gaps']} gap(s).", "warning"
        )
    tally = Counter(row["verdict"] for row in scenes)
    page.facts(
        {
            "Rig": info["rig"],
            "Operator": info["operator"],
            "Started": f"{datetime.datetime.fromisoformat(info['started']):%Y-%m-%d %H:%M:%S %z}",
            "Length": f"{datetime.timedelta(seconds=round(info['duration_s']))}, "
            f"{info['samples']:,} samples at {info['rate_hz']:g} Hz",
            "Status": info["status"],
            "Verdicts": ", ".join(f"{name}: {tally[name]}" for name in VERDICTS if tally[name]),
            "Notes": "\n".join(info["notes"]),
        }
    )


def _calibrations(page: Page, recording: Recording) -> None:
    page.section("Calibration")
    events = list(recording.events(CalibrationChanged))
    if not events:
        page.text("This run made and used no calibration.")
        return
    lengths = "Range", "Widths", "Nulls", "Rayleigh limit"
    calibrations = [calibration_of(event) for event in events]
    page.table(
        ["No.", "Grade", "Made", "From", *(f"{length} / µm" for length in lengths)],
        (
            [
                number, Badge(each.grade.level), each.info.created, each.info.origin,
                "{:.4g} to {:.4g}".format(*each.range_um), "{:.1f}, {:.1f}".format(*each.widths_um),
                "{:.2f}, {:.2f}".format(*each.nulls_um), each.rayleigh_limit_um,
            ]
            for number, each in enumerate(calibrations, 1)
        ),
    )  # fmt: skip
    if len(calibrations) > 1:
        page.text("The checks and curves below are those of the last one.")
    checks = calibrations[-1].grade.checks
    page.table(["Check", "Grade", "Finding"], ([c.name, Badge(c.level), c.text] for c in checks))
    page.figure(
        calibration_figure(calibrations[-1]),
        "One point per dwell, with bands of two standard errors of the fit. The residuals leave "
        "out changes of laser power, which all channels share and the verdict allows for.",
    )


def _counts(row: Row) -> bool:
    return not (row["changes"] or row["doubted"])


def _called_two(tally: Counter[str]) -> str:
    judged = tally["one"] + tally["two"] + tally["undecided"]
    return str(Rate(tally["two"], judged)) if judged else "none could be judged"


def _verdicts(page: Page, scenes: list[Row]) -> None:
    page.section("Verdicts")
    if not scenes:
        page.text("This run finished no scene.")
        return
    steady = [row for row in scenes if _counts(row)]
    if changed := sum(bool(row["changes"]) for row in scenes):
        page.text(f"The light changed in {changed} scene(s), which count in no rate.", "warning")
    if doubted := sum(bool(row["doubted"]) for row in scenes):
        page.text(f"A check put {doubted} scene(s) in doubt, which count in no rate.", "warning")
    shown = {
        name: Counter(row["verdict"] for row in steady if row["true_sources"] == sources)
        for sources, name in ((1, "one source"), (2, "two sources"))
    }
    if rows := [
        [name, *(tally[each] for each in VERDICTS), _called_two(tally)]
        for name, tally in shown.items()
        if tally
    ]:
        page.table(["Shown", *VERDICTS, 'Called "two" (95 % interval)'], rows)
    page.table(
        [
            "No.",
            "Scene",
            "Verdict",
            "log Bayes factor",
            "Separation / µm, with 95\u00a0% interval",
            "Calibration",
            "Reason",
        ],
        (
            [
                row["number"],
                row["scene"],
                Badge(row["verdict"] or "none"),
                row["log_bayes_factor"],
                "{separation_um:.2f} ({separation_um_low:.2f} to {separation_um_high:.2f})".format(
                    **row
                )
                if row["verdict"] == "two"
                else None,
                f"No. {row['calibration']}, {describe_age(row)}" if row["calibration"] else None,
                row["reason"],
            ]
            for row in scenes
        ),
    )
    page.numbers("scenes", scenes)


def _estimates(page: Page, scenes: list[Row], simulated: bool) -> None:
    pairs = [row for row in scenes if row["true_sources"] == 2 and _counts(row)]
    pairs = [row for row in pairs if row["verdict"] != "misfit" and row["q"] is not None]
    if pairs:
        page.section("Estimates")
        page.figure(
            estimates_figure(pairs, simulated),
            "All judged pairs, with 95 % credible intervals; red ones miss the truth. "
            "Measured truth comes from each source alone, and has its own error.",
        )


def _sweeps(page: Page, recording: Recording) -> None:
    sweeps = [each for each in recording.events(Finding) if each.step == "sweep"]
    if sweeps:
        page.section("Sweeps")
    for number, sweep in enumerate(sweeps, 1):
        within = sweep.key.rpartition("/")[0] + "/"
        cells = tabulate(
            scene.to_json()
            for scene in recording.scenes
            if scene.outcome and scene.outcome.key.startswith(within)
        )
        page.figure(
            sweep_figure(number, cells, recording.signals.simulated),
            "Against the commanded separation, with exact 95 % intervals. The share of misfits is "
            "of all scenes, and every other share is of those that could be judged.",
        )


def _precision(page: Page, recording: Recording) -> None:
    """Only where scenes were swept or repeated."""
    if not any(scene.outcome and "/" in scene.outcome.key for scene in recording.scenes):
        return
    found = Precision.of((scene, recording.signals) for scene in recording.scenes)
    if not found.cells:
        return
    page.section("Precision")
    page.figure(
        found.figure(),
        "The root mean square error of every pair that could be judged, whatever its verdict, with "
        f"one standard error. A band spans the bounds of cells that differ. {found.note}",
    )
    page.table(
        ["Cell", *VERDICTS, "Set aside", "Bias / µm", "Spread / µm", "RMS / µm", "Covered"],
        (
            [
                name, *(cell.verdicts[each] for each in VERDICTS), cell.set_aside,
                *map(str, (cell.bias_um, cell.spread_um, cell.rms_um)),
                str(cell.coverage) if cell.coverage.trials else None,
            ]
            for name, cell in zip(cell_names(found.cells), found.cells, strict=True)
        ),
    )  # fmt: skip


def _log(page: Page, recording: Recording) -> None:
    rows, rate_hz = [], recording.signals.rate_hz
    for event in recording.events(Finding, Gap, Notice):
        level, text = log_line(event, recording.signals) or ("info", "")
        kind = event.step.replace("_", "-") if isinstance(event, Finding) else level
        if kind not in ("info", "sweep"):
            rows.append(
                [str(datetime.timedelta(seconds=round(event.sample / rate_hz))), kind, text]
            )
    if rows:
        page.section("Checks and events")
        page.table(["Time", "Kind", "What happened"], rows)


def _provenance(page: Page, recording: Recording) -> None:
    page.section("Provenance")
    info = recording.info()
    page.facts(
        {
            "Run": recording.run.run_id,
            "Resumes": info["resumes"],
            "Files": f"{info['segments']} segment(s) in {recording.folder.resolve()}",
            "Channels": f"{', '.join(recording.signals.all_channels)} (in {info['unit']})",
            "Gains": ", ".join(f"{name} {gain:g}" for name, gain in info["gains"].items()),
            "Plan's seed": info["seed"],
            "Bench's seed": info["bench_seed"],
            "Recorded with": ", ".join(f"{name} {v}" for name, v in info["versions"].items()),
            "Report made with": f"spadelab {importlib.metadata.version('spadelab')}",
        }
    )
    page.table(
        ["Device", "Model", "Serial", "Firmware"],
        (
            [name, *map(each.get, ("model", "serial", "firmware"))]
            for name, each in info["devices"].items()
        ),
    )
    page.listing("The whole config", to_yaml(recording.run.config))
