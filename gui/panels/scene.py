"""The controls beside the verdict: the scene, the analysis, and the simulator."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QSlider, QStackedWidget

from ...acquisition.events import Json
from ...config import plan
from ...config.analysis import AnalysisSettings
from ...config.bench import Fault
from ...config.channels import FIRST_ORDER, FUNDAMENTAL, SOURCES, SourceNumber
from ...reports.plots.series import VERDICT_ROLES
from ..model import wording
from ..model.app import App
from ..widgets import theme
from ..widgets.form import Form
from ..widgets.parts import (
    CheckBox,
    Label,
    Paragraph,
    Switch,
    boxed,
    button,
    column,
    enable,
    row,
    scrolling,
    show_quietly,
)
from ..widgets.table import Cell, TextTable
from .base import Panel, light_switch

_SCENE_KEYS = ("separation", "centroid", "q", "power", "duration", "references", "centre")
_ANALYSIS_KEYS = (
    "model", "window", "channels", "use_quadrant", "decision_posterior",
    "prior.centroid", "prior.max_separation", "prior.q0",
)  # fmt: skip
_FAULT_KEYS = ("kind", "size", "source", "channel", "other_channel", "duration")
_ABOUT_CHANGES = (
    "A change applies at once, and is recorded. "
    "A replay is judged again with it, and its recording stays as it is."
)
_RESULTS_SHOWN = 50
_TRUTH_EVERY_S = 0.3


class ScenePanel(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app, "card")
        self.light = light_switch(with_none=False)
        self.light.show_value(SOURCES)
        self.light.chosen.connect(self._switch_light)
        self.scene = Form(plan.Scene, plan.Scene(separation_um=20), _SCENE_KEYS)
        tip = "One scene of this duration, with references around it, and its verdict"
        self.take = button("Take this scene", self._take, tip, "primary")
        tip = "Sets the stages, attenuators and shutters. Watching takes no references."
        self.place, self.watch = button("", self._place, tip), button("", self._watch)
        self.results = TextTable("Scene", "Verdict", stretch=0, hint="Finished scenes appear here")
        scene = column(
            self.light, self.scene, self.take, row(self.place, self.watch), (self.results, 1), gap=6
        )

        self.analysis = Form(AnalysisSettings, AnalysisSettings(), _ANALYSIS_KEYS)
        self.analysis.edited.connect(self._apply_analysis)
        remark = Paragraph(_ABOUT_CHANGES, "muted")
        self.simulator = SimulatorPanel(app)

        pages = QStackedWidget()
        pages.addWidget(boxed(scene))
        pages.addWidget(scrolling(column(self.analysis, remark, None)))
        pages.addWidget(scrolling(column(self.simulator, None)))
        self.tabs = Switch({0: "Scene", 1: "Analysis", 2: "Simulator"})
        self.tabs.chosen.connect(pages.setCurrentIndex)
        for segments in (self.tabs, self.light):
            segments.fill_width()
        self.setLayout(column(self.tabs, pages, gap=10, margin=10))

    @property
    def showing_truth(self) -> bool:
        return self.simulator.show_truth.isChecked()

    def truth(self) -> Json | None:
        """Of the scene on the screen, if it is known."""
        app, state = self.app, self.app.state
        if not state.judging:
            return (
                None
                if state.in_scene or not state.scenes
                else state.scenes[-1].to_json().get("truth")
            )
        return app.session.rig.truth() if app.bench and app.session else None

    def refresh(self) -> None:
        app, state = self.app, self.app.state
        watching = app.in_command and app.watching
        self.place.setText("Set scene" if watching else "Set and watch")
        self.place.setEnabled(app.can_move if watching else app.can_start)
        self.watch.setText("Stop watching" if watching else "Watch as it is")
        enable(watching or app.can_start, self.take, self.watch, self.light, self.scene)
        if self.changed("light", state.lit, state.mark) and state.judging and state.lit:
            self.light.show_value(state.lit)
        enable(app.in_command or app.player, self.analysis)
        if self.changed("analysis", state.analysis):
            self.analysis.show_typed(state.analysis.as_typed())
        if self.changed("results", state, state.run_number, state.revision):
            latest = state.scenes[::-1][:_RESULTS_SHOWN]
            self.results.show_rows([_cells(scene.to_json()) for scene in latest])
        self.tabs.buttons[2].setEnabled(state.simulated)
        enable(app.bench, self.simulator.controls)
        if self.simulator.isVisible():
            self.simulator.refresh()

    def _switch_light(self, lit: tuple[SourceNumber, ...]) -> None:
        if self.app.watching and self.app.can_move:
            self.app.do(plan.Light(sources=lit))

    def _take(self) -> None:
        if scene := self.scene.value():
            if self.app.watching:
                self.app.abort()
            self.app.run_steps("scene", scene.model_copy(update={"sources": self.light.value}))

    def _place(self) -> None:
        app, scene = self.app, self.scene.value()
        if scene is None:
            return
        layout = {
            name: getattr(scene, name) for name in ("separation_um", "centroid_um", "q", "power")
        }
        step = plan.Arrange(**layout, sources=self.light.value)
        if app.watching:
            app.do(step)
        else:
            app.run_steps("watch", step, plan.Watch())

    def _watch(self) -> None:
        if not self.app.watching:
            self.app.run_steps("watch", plan.Watch())
        else:
            self.app.abort()

    def _apply_analysis(self) -> None:
        app, settings = self.app, self.analysis.value()
        if settings is not None and settings != app.state.analysis:
            app.set_analysis(
                settings, lambda error: self.analysis.complain(f"Not applied: {error}")
            )


def _cells(result: Json) -> list[Cell]:
    aside = result.get("changes") or result.get("doubted")
    role = "orange" if aside else VERDICT_ROLES[result["verdict"]]
    return [result["scene"], (wording.outcome(result), role)]


class SimulatorPanel(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.brightness: dict[SourceNumber, QSlider] = {}
        self._percentages = {source: Label(size=12) for source in SOURCES}
        sliders = []
        for source in SOURCES:
            slider = self.brightness[source] = QSlider(Qt.Orientation.Horizontal)
            slider.setRange(0, 100)
            slider.setTracking(False)
            slider.valueChanged.connect(partial(self._dim, source))
            self._percentages[source].setMinimumWidth(theme.px(36))
            name = Label(f"brightness {source}", "muted", 12)
            sliders.append(row(name, (slider, 1), self._percentages[source]))
        example = Fault(kind="gain", channel=FIRST_ORDER, other_channel=FUNDAMENTAL)
        self.fault = Form(Fault, example, _FAULT_KEYS)
        self.inject = button("Inject fault", self._inject)
        self.clear = button("Clear faults", self._clear)
        self.controls = boxed(
            column(*sliders, Label("Fault", bold=True), self.fault, row(self.inject, self.clear))
        )
        self.show_truth = CheckBox("Show the truth")
        self.truth = Paragraph(tone="red")
        self.setLayout(column(self.show_truth, self.truth, self.controls))

    def refresh(self) -> None:
        app, bench = self.app, self.app.bench
        showing = self.show_truth.isChecked()
        self.truth.setVisible(showing and bench is not None)
        if bench is None or app.session is None:
            return
        for source, slider in self.brightness.items():
            slider.setEnabled(app.can_move and app.session.rig.arms[source].attenuator is not None)
            percent = round(100 * bench.transmission(source))
            if self.changed(f"brightness {source}", percent):
                show_quietly(slider, percent)
            self._percentages[source].say(f"{slider.sliderPosition()} %")
        if showing and self.changed("truth", app.state.head, every_s=_TRUTH_EVERY_S):
            truth = bench.truth()
            lines = [
                f"source {source} at {wording.number(x_um, '.2f')} µm, power {power:.3f}"
                for source, x_um, power in zip(
                    SOURCES, truth.positions_um, truth.powers, strict=True
                )
            ]
            self.truth.say("\n".join(lines))

    def _dim(self, source: SourceNumber, percent: int) -> None:
        self.app.do(plan.Attenuate(source=source, transmission=percent / 100))

    def _inject(self) -> None:
        session, fault = self.app.session, self.fault.value()
        if fault and session and session.bench:
            session.bench.inject(fault)
            settings = ", ".join(
                f"{key} {value}" for key, value in fault.as_typed().items() if value
            )
            session.note(f"fault injected: {settings}")

    def _clear(self) -> None:
        if (session := self.app.session) and session.bench:
            session.bench.clear_faults()
            session.note("faults cleared")
