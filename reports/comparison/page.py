"""A comparison of runs as one HTML page, with its figures and their numbers beside it."""

import datetime
import itertools
from pathlib import Path

from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.inference.rates import Rate
from ...analysis.planning.sweep import SweepCell, cell_names, tabulate
from ...config.channels import SOURCES
from ...config.files import new_folder, write_files
from ..figure import Figure
from ..page import Page
from ..plots.precision import verdict_shares
from ..plots.series import SHARES, SOURCE_ROLES, Plot, Series, rate_series
from .runs import MOST_REFITTED, Comparison

_RUN_ROLES = ("blue", "red", "green", "orange", "purple", "yellow")
_MOST_OVERLAID = 30
_TIME_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def write_comparison(comparison: Comparison, folder: str | Path | None = None) -> Path:
    """Returns the HTML file. By default it goes into a new folder, `comparison`."""
    page, runs = Page(f"{len(comparison.runs):,} runs compared"), comparison.runs
    if simulated := sum(run.simulated for run in runs):
        page.text(
            f"Simulated data: {simulated} of these runs came from the simulated bench.", "warning"
        )
    for problem in comparison.problems[:_MOST_OVERLAID]:
        page.text(f"Left out: {problem}", "warning")
    _scenes(page, comparison)
    _trends(page, comparison)
    page.section("Runs")
    rows = [run.to_json() for run in runs]
    page.table(
        ["Run", "Status", *VERDICTS],
        ([Path(row["run"]).name, *(row[key] for key in ("status", *VERDICTS))] for row in rows),
    )
    page.numbers("runs", rows)
    folder = Path(folder).expanduser() if folder else new_folder(Path("comparison"))
    return write_files(folder, {"comparison.html": page.render()} | page.files)[0]


def _scenes(page: Page, comparison: Comparison) -> None:
    if not (cells := tabulate(comparison.pooled())):
        return
    page.section("Overlaid")
    judged = [run for run in comparison.runs if run.results][-_MOST_OVERLAID:]
    shares, errors = [], []
    for run, role in zip(judged, itertools.cycle(_RUN_ROLES)):
        name = run.folder.name.replace(", ", " ").replace("$", r"\$")
        name = name if len(judged) <= len(_RUN_ROLES) else f"each colour is a run, {name}"
        own = tabulate(run.results)
        if rates := _found_by_separation(own):
            shares += rate_series(name, role, list(rates), list(rates.values()))
        errors += _errors(name, role, own)
    figure = Figure("overlaid", "Each run by itself", comparison.simulated)
    figure.draw_row(
        {
            "Verdicts": Plot(
                shares, "separation (µm); 0 is one source", 'share called "two"', y_range=SHARES
            ),
            "Errors": _error_plot(errors),
        }
    )
    page.figure(figure, f"The latest {len(judged)} run(s) with scenes, with exact 95 % intervals.")

    page.section("Pooled")
    figure = Figure("pooled", "All runs together", comparison.simulated)
    figure.draw_row(
        {
            "Verdicts": verdict_shares(cells),
            "Errors": _error_plot(_errors("each cell", "blue", cells)),
        }
    )
    page.figure(figure, "Scenes whose light changed, or that a check put in doubt, are set aside.")
    page.table(
        ["Cell", *VERDICTS, "Set aside", "Bias / µm", "RMS / µm"],
        (
            [
                name,
                *(c.verdicts[each] for each in VERDICTS),
                c.set_aside,
                str(c.bias_um),
                str(c.rms_um),
            ]
            for name, c in zip(cell_names(cells), cells, strict=True)
        ),
    )
    page.numbers("cells", [c.to_json() | {"simulated": comparison.simulated} for c in cells])


def _errors(name: str, role: str, cells: list[SweepCell]) -> list[Series]:
    pairs = [
        (c.setting.separation_um, c.rms_um.value) for c in cells if c.setting and len(c.errors_um)
    ]
    return [Series(name, role, [x for x, _ in pairs], [y for _, y in pairs], "points")] * bool(
        pairs
    )


def _error_plot(shown: list[Series]) -> Plot:
    return Plot(
        shown, "separation (µm)", "rms error (µm)", y_scale="log", hint="No pair could be judged"
    )


def _found_by_separation(cells: list[SweepCell]) -> dict[float, Rate]:
    rates: dict[float, Rate] = {}
    for cell in (cell for cell in cells if cell.judged):
        at_um = cell.setting.separation_um if cell.setting else 0.0
        before = rates.get(at_um, Rate(0, 0))
        rates[at_um] = Rate(before.hits + cell.verdicts["two"], before.trials + cell.judged)
    return dict(sorted(rates.items()))


def _trends(page: Page, comparison: Comparison) -> None:
    if not (calibrations := comparison.calibrations()):
        return
    first_s = calibrations[0]["scanned_s"]
    span_s = calibrations[-1]["scanned_s"] - first_s
    unit, unit_s = next((each for each in _TIME_UNITS if span_s > 2 * each[1]), _TIME_UNITS[-1])
    since = f"{unit} since {datetime.datetime.fromtimestamp(first_s):%Y-%m-%d %H:%M}"

    def trend(y_label: str, keys: dict[str, tuple[str, str]]) -> Plot:
        shown = []
        for key, (name, role) in keys.items():
            if known := [each for each in calibrations if each.get(key) is not None]:
                x = [(each["scanned_s"] - first_s) / unit_s for each in known]
                y = [each[key] for each in known]
                shown.extend(Series(name, role, x, y, style) for style in ("points", "thin"))
        return Plot(shown, since, y_label, hint="Not known for these calibrations")

    def of_each_source(name: str) -> dict[str, tuple[str, str]]:
        return {f"{name}_{s}_um": (f"source {s}", SOURCE_ROLES[s]) for s in SOURCES}

    plots = {
        "Crosstalk floor": trend("share of the light", {"crosstalk_floor": ("HG10", "text")}),
        "Widths": trend("width (µm)", of_each_source("width")),
        "Zeros": trend("commanded position of the null (µm)", of_each_source("zero")),
        "Reach": trend(
            "separation (µm)", {"reach_um": ("equal pair, 1 s, just after the scan", "text")}
        ),
    }
    page.section("Trends")
    figure = Figure("trends", "The rig at each calibration", comparison.simulated)
    for panel, (title, plot) in zip(figure.panels(2, 2), plots.items(), strict=True):
        figure.draw(panel, plot, title)
        panel.ticklabel_format(useOffset=False)
    page.figure(
        figure, f"The reach is worked out for up to {MOST_REFITTED} calibrations, spread evenly."
    )
