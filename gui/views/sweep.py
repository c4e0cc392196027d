"""The Sweep view: a run's scenes, cell by cell, drawn as they come in."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.planning.sweep import SweepCell, SweepSetting, cell_names, names_of
from ...reports.plots.precision import error_against_light, error_against_separation, verdict_shares
from ...reports.plots.series import VERDICT_ROLES, Plot
from ...reports.precision import Precision
from ..model.app import App
from ..panels.base import Panel
from ..plots.chart import Chart
from ..widgets.parts import Card, Dropdown, Paragraph, button, column, enable, row
from ..widgets.table import Cell, TextTable

_HEADINGS = "Cell", *VERDICTS, "Set aside", "Bias (µm)", "Spread (µm)", "RMS (µm)", "Covered"
_HINT = "Queue a sweep under Runs, or replay one"
_REDRAW_S = 1.0


class _Drawing(NamedTuple):
    precision: Precision
    groups: dict[SweepSetting, str]
    plots: list[Plot]
    rows: list[list[Cell]]


class SweepView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.precision: Precision | None = None
        self._groups: list[SweepSetting] = []
        self._of: object = None
        self.charts = self.verdicts, self.by_separation, self.by_light = Chart(), Chart(), Chart()
        self.table = TextTable(*_HEADINGS, stretch=0, hint=_HINT)
        self.group, self.note = Dropdown(), Paragraph(tone="muted", size=11)
        self.save = button("Save figure…", self._save, "As SVG and PDF, with its numbers as CSV")
        charts = row(
            (self.verdicts.card("Verdicts"), 3),
            (self.by_separation.card("Error against separation", legend_below=True), 4),
            (self.by_light.card("Error against light", legend_below=True), 4),
            gap=8,
        )
        cells = Card("Cells", self.table, self.note, beside=[self.group, self.save])
        self.setLayout(column((charts, 3), (cells, 2), margin=8))

    def refresh(self) -> None:
        state, index = self.app.state, self.group.currentData()
        enable(self.precision and self.precision.bounds, self.save)
        if not self.changed(
            "sweep", state, state.run_number, state.revision, index, every_s=_REDRAW_S
        ):
            return
        same_run = self._of == (state, state.run_number)
        known = self.precision.bounds if self.precision and same_run else None
        chosen = self._groups[index] if same_run and index is not None else None
        scenes = [(scene, state.signals) for scene in state.scenes] if state.signals else []
        self._of = state, state.run_number
        self.app.background.run(
            lambda: _drawing(Precision.of(scenes, known), chosen), self._show, key="sweep"
        )

    def _show(self, drawing: _Drawing) -> None:
        self.precision = drawing.precision
        if list(drawing.groups) != self._groups or not self.group.count():
            index = self.group.currentData()
            chosen = None if index is None else self._groups[index]
            self._groups = list(drawing.groups)
            self.group.offer({None: "All cells"} | dict(enumerate(drawing.groups.values())))
            self.group.show_value(
                self._groups.index(chosen) if chosen and chosen in self._groups else None
            )
            self.group.setVisible(len(self._groups) > 1)
        for chart, plot in zip(self.charts, drawing.plots, strict=True):
            chart.draw(plot)
        self.table.show_rows(drawing.rows)
        self.note.say(drawing.precision.note)
        self.note.setVisible(bool(drawing.precision.note))

    def _save(self) -> None:
        if (shown := self.precision) is not None:
            self.with_file(
                ("Save the figure as new files", "Figures (*.svg)", Path("precision.svg")),
                lambda path: replace(shown.figure(), name=path.stem).save(path.parent),
                lambda paths: self.app.say(f"saved {', '.join(map(str, paths))}"),
                save=True,
            )


def _drawing(whole: Precision, chosen: SweepSetting | None) -> _Drawing:
    """A group is the cells that differ only in their separation."""
    groups = sorted({c.setting._replace(separation_um=0) for c in whole.cells if c.setting})
    shown = by_light = whole
    if chosen:
        shown = whole.where(**{k: v for k, v in chosen._asdict().items() if k != "separation_um"})
        by_light = whole.where(centroid_um=chosen.centroid_um, q=chosen.q)
    plots = [
        verdict_shares(shown.cells),
        error_against_separation(shown.cells, whole.bounds),
        error_against_light(by_light.cells, whole.bounds),
    ]
    rows = [_row(*each) for each in zip(cell_names(shown.cells), shown.cells, strict=True)]
    named = dict(zip(groups, names_of(groups), strict=True))
    return _Drawing(shown, named, plots if whole.cells else [Plot(hint=_HINT)] * len(plots), rows)


def _row(name: str, cell: SweepCell) -> list[Cell]:
    counts = {VERDICT_ROLES[each]: cell.verdicts[each] for each in VERDICTS}
    counts["orange"] = cell.set_aside
    hits, trials = cell.coverage
    return [
        name,
        *((str(count), role if count else "faint") for role, count in counts.items()),
        *(str(each).replace("-", "−") for each in (cell.bias_um, cell.spread_um, cell.rms_um)),
        f"{hits} of {trials}" if trials else "",
    ]
