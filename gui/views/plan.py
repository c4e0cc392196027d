"""The Plan view: what today's calibration can resolve, before anything is measured."""

from ...acquisition.parallel import workers
from ...analysis.planning import Outlook, Question, Study, plan
from ...config.errors import SpadelabError
from ...reports.plots.planning import (
    duration_plot,
    paper_plot,
    precision_plot,
    spots_plot,
    verdicts_plot,
)
from ...reports.plots.series import Plot
from ..model.app import App
from ..panels.base import WIDE, Panel, grid, side_by_side
from ..plots.chart import Chart
from ..widgets.facts import Fact, Facts
from ..widgets.form import Form
from ..widgets.parts import Card, Switch, boxed, button, column, row, scrolling

_KEYS = ("duration", "separation", "centroid", "age", "references", "q", "power", "trials")
_TRIALS_WORTH_MORE_CORES = 10


class PlanView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.outlook: Outlook | None = None
        self._done_share = 0.0
        self.form = Form(Question, Question(age_s=None), _KEYS)
        self.form.suggest({"age": "as it is now"})
        self.compute = button("", self._compute, kind="primary")
        self.summary = Facts()
        scene = Card("Scene", scrolling(column(self.form, None)), self.compute)
        left = column((scene, 1), (Card("Outlook", self.summary), 1))

        self.verdicts, self.paper, self.duration, self.map = Chart(), Chart(), Chart(), Chart()
        self.quadrant = Switch({"with quadrant": "Quadrant", "without quadrant": "Without"})
        self.quadrant.chosen.connect(self._show_map)
        self.second = Switch({precision_plot: "Precision", paper_plot: "The paper's test"})
        self.second.chosen.connect(
            lambda plot: self.outlook and self.paper.draw(plot(self.outlook))
        )
        cards = (
            self.verdicts.card("Verdicts on a pair"),
            self.paper.card("Best case", self.second, legend_below=True),
            self.map.card("Hidden pairs", self.quadrant),
            self.duration.card("Resolution against time"),
        )
        self.setLayout(row(side_by_side("plan", (300, WIDE), boxed(left), grid(cards)), margin=8))

    def refresh(self) -> None:
        app, state = self.app, self.app.state
        working = app.background.is_working_on("plan")
        self.compute.setEnabled(state.calibration is not None and not working)
        self.compute.setText(f"Simulating… {self._done_share:.0%}" if working else "Compute")
        if self.changed("plan", state.calibration, state.analysis):
            self._show(None)
            if not app.queue:  # unasked, it must not compete with a live verdict
                self._compute()

    def _compute(self) -> None:
        app, state, question = self.app, self.app.state, self.form.value()
        calibration, signals, settings = state.calibration, state.signals, state.analysis
        if question is None or calibration is None or signals is None:
            return
        age_s = (
            state.calibration_age_s
            if not self.form.editors["age"].text().strip()
            else question.age_s
        )
        question = question.model_copy(update={"rate_hz": signals.rate_hz, "age_s": age_s})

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
        app.background.run(
            work, self._show, lambda error: self.form.complain(str(error)), key="plan"
        )

    def _show(self, outlook: Outlook | None) -> None:
        self.outlook = outlook
        summary = outlook.summary() if outlook else {}
        self.summary.show_facts(Fact(name, text) for name, text in summary.items())
        if outlook is None:
            known = self.app.state.calibration is not None
            for chart in (self.verdicts, self.paper, self.duration, self.map):
                chart.draw(Plot(hint="Not computed yet" if known else "Needs a calibration"))
            return
        self.form.suggest(outlook.question.as_typed() | {"age": None})
        self.verdicts.draw(verdicts_plot(outlook))
        self.paper.draw(self.second.value(outlook))
        self.duration.draw(duration_plot(outlook))
        for name, choice in self.quadrant.buttons.items():
            choice.setEnabled(name in outlook.maps)
        self.quadrant.show_value(next(iter(outlook.maps)))
        self._show_map(self.quadrant.value)

    def _show_map(self, name: str) -> None:
        if self.outlook:
            self.map.draw(spots_plot(self.outlook.maps[name]))
