"""The Calibrate view: set up a scan, watch its curves grow, and judge the result."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PyQt6.QtWidgets import QGridLayout

from ...acquisition.preflight import Outlook, examine
from ...acquisition.rig import Rig
from ...config import plan
from ...config.channels import CHANNELS
from ...config.errors import InputError
from .. import wording
from ..desk import Desk
from ..state import RigState
from ..theme import SOURCE_ROLES, px
from ..widgets.chart import Chart, Legend
from ..widgets.form import Form
from ..widgets.parts import (
    Card,
    Choice,
    Label,
    Line,
    badge,
    button,
    choose_path,
    column,
    panel,
    row,
    scrolling,
)
from ..widgets.table import Table
from .base import View, side_by_side

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration
    from .curves import Plot

_GRADE_ROLES = {"good": "green", "fair": "orange", "poor": "red"}
_CALIBRATION_FILES = (
    "Calibrations, scan tables and runs (*.json *.csv *.tsv *.txt *.h5);;All files (*)"
)
_REDRAW_EVERY_S = 0.3


class CalibrateView(View):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.earlier: Calibration | None = None
        self._plots: dict[str, Plot] = {}
        self._undrawn: list[ChannelCard] = []
        self.form = Form(plan.Scan)
        self.form.edited.connect(self._estimate)
        self.outlook = Label(tone="muted", size=12, wrap=True)
        self.start = button("Start scan", self._start, "Moves both stages", "primary")
        self.check = button(
            "Check", self._check, "Shows each source alone, to see whether the calibration holds"
        )
        setup = Card(
            "Scan",
            (scrolling(column(self.form, None)), 1),
            self.outlook,
            row((self.start, 1), self.check),
        )

        self.grade = badge("", "green")
        self.summary = Line(tone="muted", size=12)
        self.checks = Table("Check", "Grade", "Finding")
        self.checks.setHeaderHidden(True)
        self.checks.setStyleSheet("QTreeWidget::item { padding: 0; border: none; }")
        self.checks.setFixedHeight(px(104))
        self.load = button("Load…", self._choose, "A saved calibration, a scan table or a run")
        self.save = button("Save…", self._save)
        self.compare = button("Compare…", self._compare, "Draws an earlier calibration, dashed")
        quality = Card(
            "Calibration",
            self.checks,
            beside=[self.summary, self.grade, self.load, self.save, self.compare],
            gap=2,
        )
        self.cards = [ChannelCard(channel) for channel in CHANNELS[:4]]
        grid = QGridLayout()
        grid.setSpacing(px(8))
        for index, card in enumerate(self.cards):
            card.channel.activated.connect(lambda _, card=card: self._undrawn.append(card))
            grid.addWidget(card, *divmod(index, 2))
        right = panel(column((grid, 1), quality))
        self.setLayout(row(side_by_side("calibrate", (264, 0), setup, right), margin=8))

    def refresh(self) -> None:
        desk, state = self.desk, self.desk.state
        calibration, points = state.calibration, state.scan_points
        self.start.setEnabled(desk.can_start)
        self.check.setEnabled(desk.can_start and calibration is not None)
        self.load.setEnabled(desk.can_start)
        for control in (self.save, self.compare):
            control.setEnabled(calibration is not None)
        config = desk.draft.config
        if self.changed("steps", config and config.plan.steps):
            scans = [s for s in config.plan.steps if isinstance(s, plan.Scan)] if config else []
            self.form.show_typed((scans[0] if scans else plan.Scan()).as_typed())
            self._estimate()
        age = calibration and wording.age(calibration.info.created)
        if self.changed("grade", calibration, bool(points), self.earlier, age):
            self._show_grade(calibration, bool(points))
        if self._undrawn:  # one a frame, so that none is late
            self._undrawn.pop(0).show_plots(self._plots, state)
        elif not desk.is_working_on(self) and self.changed(
            "plots", state, calibration, len(points), self.earlier, every_s=_REDRAW_EVERY_S
        ):
            signals, so_far, earlier = state.signals, list(points), self.earlier

            def plots() -> "dict[str, Plot]":
                from . import curves

                if so_far and signals:
                    return curves.of_scan(so_far, signals)
                return curves.of_calibration(calibration, earlier) if calibration else {}

            desk.one_at_a_time(self, plots, self._take_plots)

    def _take_plots(self, plots: "dict[str, Plot]") -> None:
        self._plots, self._undrawn = plots, list(self.cards)

    def _show_grade(self, calibration: "Calibration | None", scanning: bool) -> None:
        self.compare.setText("Compare…" if self.earlier is None else "Stop comparing")
        self.grade.setVisible(calibration is not None and not scanning)
        if calibration is None or scanning:
            self.summary.say("")
            words = "The curves above are a preview. The full fit and its grade follow the scan."
            text = words if scanning else "There is none yet. Start a scan, or load one."
            self.checks.show_rows([["", "", (text, "muted")]])
            return
        grade = calibration.grade
        self.grade.say(grade.level.upper(), _GRADE_ROLES[grade.level])
        summary = f"Rayleigh limit {calibration.rayleigh_limit_um:.1f} µm"
        summary += f"  ·  {wording.age(calibration.info.created)}"
        if (earlier := self.earlier) is not None:
            shifts = np.subtract(calibration.nulls_um, earlier.nulls_um)
            summary = "Since the earlier one, the nulls moved by "
            summary += " and ".join(wording.number(shift, "+.2f") for shift in shifts) + " µm"
        self.summary.say(summary)
        self.checks.show_rows(
            [
                [
                    f"{check.name}   ",
                    (f"{check.level}   ", _GRADE_ROLES[check.level]),
                    (check.text, "muted"),
                ]
                for check in grade.checks
            ]
        )

    def _estimate(self) -> None:
        config, scan = self.desk.draft.config, self.form.value()
        self.outlook.say("")
        if config is None or scan is None:
            return

        def show(outlook: Outlook) -> None:
            if self.form.value() == scan:
                takes = f"{wording.clock(outlook.duration_s)} and {outlook.size_mb:,.0f} MB"
                self.outlook.say(f"{len(scan.positions_um())} positions; about {takes}")

        trial = config.with_plan(steps=(scan,), calibration=None)
        self.desk.later(
            lambda: examine(trial, Rig(trial.rig)),
            show,
            lambda error: self.form.complain(str(error)),
        )

    def _start(self) -> None:
        if scan := self.form.value():
            self.earlier = None
            self.desk.run_steps("calibration", scan)

    def _check(self) -> None:
        self.desk.run_steps("check", plan.Check(if_stale="continue"))

    def _choose(self) -> None:
        def adopt(calibration: "Calibration") -> None:
            if session := self.desk.session:
                done = f"now using the calibration from {calibration.info.origin or 'the file'}"
                self.desk.when_done(
                    session.set_calibration(calibration), lambda _: self.desk.say(done)
                )

        def load(path: Path) -> None:
            self.desk.later(lambda: _load(path), adopt)

        choose_path(self, "Load a calibration", load, _CALIBRATION_FILES, self.desk.runs_folder)

    def _compare(self) -> None:
        current = self.desk.state.calibration
        if self.earlier is not None or current is None:
            self.earlier = None
            return

        def comparable(path: Path) -> "Calibration":
            earlier = _load(path)
            if earlier.scan.unit != current.scan.unit:
                raise InputError(f"{path}: is in {earlier.scan.unit}, not {current.scan.unit}")
            return earlier

        def load(path: Path) -> None:
            self.desk.later(lambda: comparable(path), lambda found: setattr(self, "earlier", found))

        choose_path(self, "Compare with", load, _CALIBRATION_FILES, self.desk.runs_folder)

    def _save(self) -> None:
        from ...acquisition.calibrations import save_calibration

        if (calibration := self.desk.state.calibration) is None:
            return

        def write(path: Path) -> None:
            self.desk.later(
                lambda: save_calibration(calibration, path),
                lambda _: self.desk.say(f"saved {path}"),
            )

        start = Path("calibration.json")
        choose_path(self, "Save as a new file", write, "Calibrations (*.json)", start, save=True)


def _load(path: Path) -> "Calibration":
    from ...acquisition.calibrations import load_calibration

    calibration = load_calibration(path)
    _ = calibration.grade  # worked out here, rather than on the GUI thread
    return calibration


class ChannelCard(Card):
    """One channel's curves, above their residuals."""

    def __init__(self, channel: str) -> None:
        self.channel = Choice({name: name for name in CHANNELS})
        self.channel.show_value(channel)
        self.curves = Chart("", "")
        self.residuals = Chart("beam position (µm)", "")
        sources = [(f"source {source}", role, "points") for source, role in SOURCE_ROLES.items()]
        legend = Legend(*sources, ("±2σ", "faint", "band"))  # pyright: ignore[reportArgumentType]
        super().__init__(
            channel, (self.curves, 5), (self.residuals, 4), beside=[legend, self.channel], gap=0
        )

    def show_plots(self, plots: "dict[str, Plot]", state: RigState) -> None:
        channel = self.channel.currentData()
        self.title.setText(channel)
        plot = plots.get(channel)
        if plot is None or not plot.curves or state.signals is None:
            wired = not plots or plot is not None
            self.curves.show_hint("Points appear as they are measured" if wired else "Not wired")
            self.residuals.show_hint("")
            return
        unit = wording.unit_of(channel, state.signals)
        x_um = np.concatenate([series.x for series in plot.curves])
        margin_um = 0.03 * np.ptp(x_um) or 1.0
        x_range = x_um.min() - margin_um, x_um.max() + margin_um
        for chart, shown, x_label, word in (
            (self.curves, plot.curves, "", "signal"),
            (self.residuals, plot.residuals, "beam position (µm)", "resid."),
        ):
            largest = max((np.nanmax(np.abs(each.y), initial=0) for each in shown), default=0.0)
            factor, prefixed = wording.scale_for(float(largest), unit)
            chart.label(x_label, f"{word} ({prefixed})")
            chart.draw([each.scaled(factor) for each in shown], x_range)
