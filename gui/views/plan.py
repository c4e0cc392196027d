"""The Plan view: what today's calibration can resolve, before anything is measured."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...acquisition.parallel import workers
from ...analysis.inference.rates import Rate
from ...analysis.planning import KINDS, Outlook, Question, Study, plan
from ...config.errors import SpadelabError
from ..model.app import App
from ..panels.base import View, grid, side_by_side
from ..plots.chart import Chart, HeatMap, Legend, LegendEntry, Series
from ..widgets.facts import Fact, Facts
from ..widgets.form import Form
from ..widgets.parts import Card, Switch, button, column, panel, row
from ..widgets.theme import VERDICT_ROLES

_KEYS = ("duration", "separation", "centroid", "q", "power", "trials")
_SPOT_ROLES = {"ambiguous": "orange", "blind": "purple"}
_SPOT_SHADE = 0.4
_TRIALS_WORTH_MORE_CORES = 10
_PROBABILITIES = (-0.04, 1.04)


class PlanView(View):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.outlook: Outlook | None = None
        self._done_share = 0.0
        self.form = Form(Question, Question(), _KEYS)
        self.compute = button("", self._compute, kind="primary")
        self.summary = Facts()
        left = column(Card("Scene", self.form, self.compute), (Card("Outlook", self.summary), 1))

        self.verdicts = Chart("separation (µm)", "share of scenes")
        self.paper = Chart("separation (µm)", "probability of success")
        self.duration = Chart("averaging time (s)", "resolved from (µm)", "log", "log")
        self.map = Chart("centroid (µm)", "separation (µm)", y_scale="log")
        self.quadrant = Switch({"with quadrant": "Quadrant", "without quadrant": "Without"})
        self.quadrant.chosen.connect(self._show_map)
        called = [
            LegendEntry(name, role, "line")
            for name, role in VERDICT_ROLES.items()
            if name != "misfit"
        ]
        tests = (
            LegendEntry("Eq. 6", "text", "line"),
            LegendEntry("scene known", "blue", "points"),
            LegendEntry("unknown", "orange", "points"),
        )
        spots = [LegendEntry(kind, role, "band") for kind, role in _SPOT_ROLES.items()]
        floor = Legend(
            LegendEntry("drift floor", "orange", "dashed"),
            LegendEntry("this scene", "text", "cross"),
        )
        cards = (
            Card("Verdicts on a pair", self.verdicts, beside=[Legend(*called)]),
            Card("The paper's test", self.paper, beside=[Legend(*tests)]),
            Card("Hidden pairs", self.map, beside=[Legend(*spots), self.quadrant]),
            Card("Resolution against time", self.duration, beside=[floor]),
        )
        self.setLayout(row(side_by_side("plan", (300, 0), panel(left), grid(cards)), margin=8))

    def refresh(self) -> None:
        app, state = self.app, self.app.state
        working = app.background.is_working_on(self)
        self.compute.setEnabled(state.calibration is not None and not working)
        self.compute.setText(f"Simulating… {self._done_share:.0%}" if working else "Compute")
        if not working and self.changed("basis", state.calibration, state.analysis):
            self._show(None)
            if not app.queue:  # unasked, it must not compete with a live verdict
                self._compute()

    def _compute(self) -> None:
        app, state, question = self.app, self.app.state, self.form.value()
        calibration, signals, settings = state.calibration, state.signals, state.analysis
        if question is None or calibration is None or signals is None:
            return
        question = question.model_copy(update={"rate_hz": signals.rate_hz})

        spare_cores = not app.queue and question.trials > _TRIALS_WORTH_MORE_CORES

        def progress(done: int, total: int) -> None:
            self._done_share = done / total
            if app.closing:
                raise SpadelabError("the window was closed")

        def work() -> Outlook:
            with workers(None if spare_cores else 1) as each:
                study = Study(map=each, progress=progress)
                return plan(calibration, settings, question, study, signals.all_channels)

        self._done_share = 0.0
        app.background.run(work, self._show, lambda error: self.form.complain(str(error)), key=self)

    def _show(self, outlook: Outlook | None) -> None:
        self.outlook = outlook
        summary = outlook.summary() if outlook else {}
        self.summary.show_facts(Fact(name, text) for name, text in summary.items())
        if outlook is None:
            known = self.app.state.calibration is not None
            for chart in (self.verdicts, self.paper, self.duration, self.map):
                chart.show_hint("Not computed yet" if known else "Needs a calibration")
            return
        verdicts, paper = outlook.verdicts, outlook.paper
        shown = []
        for name in ("one", "undecided", "two"):
            shown += _rates(
                name, VERDICT_ROLES[name], verdicts.separations_um, verdicts.rates(name)
            )
            shown.append(replace(shown[-1], style="line"))
        self.verdicts.draw(shown, y_range=_PROBABILITIES)
        self.paper.draw(
            [
                Series("Eq. 6", "text", paper.curve_um, paper.success),
                *_rates("centroid and q known", "blue", paper.separations_um, paper.known),
                *_rates("centroid and q unknown", "orange", paper.separations_um, paper.unknown),
            ]
        )
        times_s, here = outlook.durations_s, [outlook.question.duration_s]
        if math.isfinite(outlook.drift_floor_um):
            by_duration_um = outlook.resolution_by_duration_um
            coarsest_um = by_duration_um[np.isfinite(by_duration_um)].max(
                initial=outlook.drift_floor_um
            )
            self.duration.draw(
                [
                    Series(
                        "drift floor",
                        "orange",
                        times_s[[0, -1]],
                        [outlook.drift_floor_um] * 2,
                        "dashed",
                    ),
                    Series("resolution", "blue", times_s, by_duration_um),
                    Series("this scene", "text", here, [outlook.resolution_um], "cross"),
                ],
                y_range=(outlook.drift_floor_um / 2, 2 * coarsest_um),
            )
        else:
            self.duration.show_hint("Here no amount of averaging resolves the prior's widest pair")
        for name, choice in self.quadrant.buttons.items():
            choice.setEnabled(name in outlook.maps)
        self.quadrant.show_value(next(iter(outlook.maps)))
        self._show_map(self.quadrant.value)

    def _show_map(self, name: str) -> None:
        if self.outlook is None:
            return
        spots = self.outlook.maps[name]
        x_um, y_um = _edges(spots.centroids_um), np.exp(_edges(np.log(spots.separations_um)))
        shown: list[Series | HeatMap] = [
            HeatMap(kind, role, x_um, y_um, _SPOT_SHADE * (spots.kinds == KINDS.index(kind)))
            for kind, role in _SPOT_ROLES.items()
        ]
        shown.append(Series("resolved from", "text", spots.centroids_um, spots.resolution_um))
        if best := spots.best:
            shown.append(Series("best centroid", "green", [best[0]], [best[1]], "cross"))
        self.map.draw(shown, (x_um[0], x_um[-1]), (y_um[0], y_um[-1]))


def _rates(name: str, role: str, x_um: np.ndarray, rates: Sequence[Rate]) -> list[Series]:
    low, high = np.transpose([rate.interval for rate in rates])
    return [
        Series(f"{name}, 95 % interval", role, x_um, low, "bars", high),
        Series(name, role, x_um, [rate.value for rate in rates], "points"),
    ]


def _edges(centres: np.ndarray) -> np.ndarray:
    half = (centres[1] - centres[0]) / 2
    return np.append(centres - half, centres[-1] + half)
