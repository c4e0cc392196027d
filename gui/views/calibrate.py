"""The Calibrate view: set up a scan, watch its curves grow, and judge the result."""

import numpy as np

from ...acquisition.rig.assembly import Rig
from ...acquisition.sequencer.preflight import CheckedPlan, examine
from ...acquisition.storage.scan_points import scan_of
from ...config import plan
from ...config.channels import CHANNELS
from ...reports.plots.calibration import POSITION, Channels, of_calibration, of_scan
from ...reports.plots.series import Plot
from ..model import wording
from ..model.app import App
from ..model.state import RigState
from ..panels.base import WIDE, Panel, grid, side_by_side
from ..panels.calibration import CalibrationCard
from ..plots.chart import Chart
from ..widgets.form import Form
from ..widgets.parts import Card, Dropdown, ElidedLabel, boxed, button, column, row, scrolling

_REDRAW_S = 0.3


class CalibrateView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self._plots: Channels = {}
        self._undrawn: list[ChannelCard] = []
        self.form = Form(plan.ScanStep)
        self.form.edited.connect(self._estimate)
        self.cost = ElidedLabel(tone="muted", size=12)
        self.start = button("Start scan", self._start, "Moves both stages", "primary")
        self.check = button(
            "Check", self._check, "Shows each source alone, to see whether the calibration holds"
        )
        actions = row((self.start, 1), self.check)
        setup = Card("Scan", scrolling(column(self.form, None)), actions, beside=[self.cost])
        self.calibration = CalibrationCard(app)
        self.cards = [ChannelCard(channel) for channel in CHANNELS[:4]]
        for card in self.cards:
            card.channel.activated.connect(lambda _, card=card: self._undrawn.append(card))
        left = boxed(column((setup, 1), (self.calibration, 1)))
        self.setLayout(
            row(side_by_side("calibrate", (300, WIDE), left, grid(self.cards)), margin=8)
        )

    def refresh(self) -> None:
        app, state = self.app, self.app.state
        calibration, points = state.calibration, state.scan_points
        self.start.setEnabled(app.can_start)
        self.check.setEnabled(app.can_start and calibration is not None)
        self.calibration.refresh()
        config = app.edited.config
        scans = [s for s in config.plan.steps if isinstance(s, plan.ScanStep)] if config else []
        if self.changed("scan", scans, config is None):
            self.form.show_typed((scans[0] if scans else plan.ScanStep()).as_typed())
            self._estimate()
        earlier = self.calibration.earlier
        if self._undrawn:  # one a frame, so that none is late
            self._undrawn.pop(0).show_plots(self._plots, state)
        elif self.changed("curves", state, calibration, len(points), earlier, every_s=_REDRAW_S):
            signals, so_far = state.signals, list(points)

            def plots() -> Channels:
                if so_far and signals:
                    return of_scan(scan_of(so_far, signals))
                return of_calibration(calibration, earlier) if calibration else {}

            app.background.run(plots, self._take_plots, key="curves")

    def _take_plots(self, plots: Channels) -> None:
        self._plots, self._undrawn = plots, list(self.cards)

    def _estimate(self) -> None:
        config, scan = self.app.edited.config, self.form.value()
        self.cost.say("")
        if config is None or scan is None:
            return

        def show(checked: CheckedPlan) -> None:
            if self.form.value() == scan:
                self.cost.say(f"about {wording.cost(checked)}")

        trial = config.with_plan(steps=(scan,), calibration=None)
        self.app.background.run(
            lambda: examine(trial, Rig(trial.rig)),
            show,
            lambda error: self.form.complain(str(error)),
        )

    def _start(self) -> None:
        if scan := self.form.value():
            self.app.run_steps("calibration", scan)

    def _check(self) -> None:
        self.app.run_steps("check", plan.Check(if_stale="continue"))


class ChannelCard(Card):
    """One channel's curves, above their residuals."""

    def __init__(self, channel: str) -> None:
        self.channel = Dropdown({name: name for name in CHANNELS})
        self.channel.show_value(channel)
        self.curves, self.residuals = Chart(), Chart()
        self.curves.hide_x_labels()
        beside = self.curves.legend, self.channel
        super().__init__(channel, (self.curves, 3), (self.residuals, 2), beside=beside, gap=0)

    def show_plots(self, plots: Channels, state: RigState) -> None:
        channel = self.channel.currentData()
        self.title.setText(channel)
        plot = plots.get(channel)
        if plot is None or not plot.curves or state.signals is None:
            wired = not plots or plot is not None
            hint = "Points appear as they are measured" if wired else "Not wired"
            self.curves.draw(Plot(hint=hint))
            self.residuals.draw(Plot())
            return
        unit = wording.unit_of(channel, state.signals)
        x_um = np.concatenate([series.x for series in plot.curves])
        margin_um = 0.03 * np.ptp(x_um) or 1.0
        x_range = x_um.min() - margin_um, x_um.max() + margin_um
        charts = {"signal": self.curves, "residual": self.residuals}
        for (word, chart), shown in zip(charts.items(), plot, strict=True):
            largest = max((np.nanmax(np.abs(each.y), initial=0) for each in shown), default=0.0)
            factor, prefixed = wording.scale_for(float(largest), unit)
            scaled = [each.scaled(factor) for each in shown]
            chart.draw(Plot(scaled, POSITION, f"{word} ({prefixed})", x_range=x_range))
