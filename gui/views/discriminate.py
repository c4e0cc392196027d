"""The Discriminate view: the verdict, and everything that it rests on."""

import numpy as np

from ...acquisition.events import Json
from ...acquisition.wording import age_text, describe_age
from ...reports.plots.series import Plot, Series
from ..model.app import App
from ..model.reach import reach_text
from ..model.state import RigState, ShownResult
from ..panels.base import WIDE, Panel, grid, side_by_side
from ..panels.scene import ScenePanel
from ..plots.chart import Chart
from ..plots.intensities import IntensityTable
from ..plots.verdict import BeliefBars, VerdictDisplay
from ..widgets.parts import Card, ElidedLabel, Switch, boxed, column, row

_HISTORY_EVERY_S = 0.2
_POSTERIOR_EVERY_S = 0.5
_SHORTEST_HISTORY_S = 10.0
_LEAST_FACTOR_SHOWN = 8.0
_HEADROOM = 2.5  # of the axis, over the largest factor


class DiscriminateView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.verdict = VerdictDisplay()
        self.basis = Switch(
            {True: "Whole scene", False: "Latest window"},
            "All samples since the light last changed, or only the latest",
        )
        self.advice, self._warning = ElidedLabel(size=12), None
        top = column((self.verdict, 1), self.advice, gap=0, margin=(12, 8, 12, 4))

        self.beliefs = BeliefBars()
        self.history, self.posterior = Chart(), Chart()
        self.intensities = IntensityTable()
        self._hurried = False
        cards = (
            Card("Relative belief", self.beliefs, beside=[self.basis]),
            self.history.card("Evidence over time"),
            Card("Measured against predicted", self.intensities),
            self.posterior.card("Posterior, given two"),
        )
        self.panel = ScenePanel(app)
        main = boxed(column((boxed(top, "card"), 2), (grid(cards), 9)))
        self.setLayout(row(side_by_side("discriminate", (WIDE, 290), main, self.panel), margin=8))

    def refresh(self) -> None:
        state = self.app.state
        shown_result = state.shown_result(self.basis.value)
        result = shown_result.result if shown_result else None
        current, status, hint = state.verdict_is_current, *self._status(state, result)
        if self.changed("verdict", result, current, status, hint):
            self.verdict.show_result(result, current, status, hint)
            self.beliefs.show_result(result, current)
            if not self._hurried:  # the rest can wait a frame, and the verdict shows sooner
                self._hurried = True
                return
        self._hurried = False
        self.panel.refresh()
        if self.changed("intensities", result):
            self.intensities.show_result(result, state.signals)
        self.advice.say(*self._advice(state, result))
        latest = state.history[-1] if state.history else None
        if self.changed("history", latest, state.analysis, every_s=_HISTORY_EVERY_S):
            self.history.draw(_history_plot(state))
        if self.changed("posterior", result, self.panel.showing_truth, every_s=_POSTERIOR_EVERY_S):
            self._ask_for_details(shown_result)

    def _status(self, state: RigState, result: Json | None) -> tuple[str, str]:
        """A line above the verdict, and what to say while there is none."""
        if state.signals is None:
            return "", "Connect the rig in the Rig view."
        if result is None:
            if state.calibration is None:
                return "", "There is no calibration yet. Run a scan, or load one, under Calibrate."
            if state.taking_references:
                return "TAKING REFERENCES", "Each source is read alone, before the scene begins."
            return "", "Gathering samples…" if state.judging else "Set a scene, or watch as it is."
        duration_s = result["samples"] / state.signals.rate_hz
        signal = f"{duration_s:.{1 if duration_s >= 1 else 2}f} s of signal"
        if lost := result.get("lost_samples"):
            signal += f", {lost / state.signals.rate_hz:.2f} s lost"
        if not state.in_scene:
            when = "ENDED"
        elif not state.streaming:
            when = "NO NEW SAMPLES"
        elif not state.judging:
            when = "SO FAR, TAKING REFERENCES" if state.taking_references else "SO FAR"
        elif state.verdict_is_current:
            when = "LIVE" if state.live else "REPLAY"
        else:
            when = f"{state.verdict_lag_s:.0f} S BEHIND"
        age = f"calibration {describe_age(result)}" + ", no references" * (not result["references"])
        parts = when, signal, age, "simulated" * state.simulated, state.scene_name
        return "  ·  ".join(filter(None, parts)), ""

    def _advice(self, state: RigState, result: Json | None) -> tuple[str, str]:
        """The line below the verdict, and its tone."""
        if state.taking_references:
            lit = (
                f"source {state.lit[0]} alone"
                if len(state.lit or ()) == 1 and state.lit
                else "a dark"
            )
            reading = f": {lit}" * (state.mark.kind == "reference")
            return f"Taking references{reading}. They show how far the rig has drifted.", "blue"
        if self._warning:
            return f"⚠  {self._warning}", "orange"
        if state.calibration is None:
            return "", ""
        age = f"The calibration is now {age_text(state.calibration_age_s)}"
        if (reach := self.app.reach.of(state)) is None:
            return f"{age}.", "muted"
        if reach.advice and result and not result["references"] and result["verdict"] != "two":
            return f"This verdict has no references. {reach.advice}", "orange"
        without, referenced = map(reach_text, reach[:2])
        return f"{age}, and reaches {referenced} with references or {without} without.", "muted"

    def _ask_for_details(self, shown_result: ShownResult | None) -> None:
        state = self.app.state
        assessment, calibration = shown_result and shown_result.assessment, state.calibration
        if not (assessment and assessment.posterior and calibration and state.signals):
            self._warning = None
            self.posterior.draw(Plot(hint="Where a pair would be, and how far apart"))
            return
        basis = calibration, state.analysis, state.signals.all_channels, state.signals.rate_hz
        truth = self.panel.truth() if self.panel.showing_truth else None

        def work() -> tuple[Plot, str | None]:
            from ..plots.posterior import joint_plot, spot_watch

            return joint_plot(assessment, truth), spot_watch(*basis).warning(assessment)

        self.app.background.run(work, self._show_details, key="posterior")

    def _show_details(self, details: tuple[Plot, str | None]) -> None:
        plot, self._warning = details
        self.posterior.draw(plot)


def _history_plot(state: RigState) -> Plot:
    from ...analysis.verdict.assessment import odds_of

    if not state.history:
        return Plot(hint="Above zero the evidence is for two sources; below, for one")
    times_s, window, scene = np.array(state.history).T
    ends_s = times_s[0], max(times_s[-1], times_s[0] + _SHORTEST_HISTORY_S)
    needed = np.log(odds_of(state.analysis.decision_posterior))
    factors = np.concatenate([window, scene, [-_LEAST_FACTOR_SHOWN, _LEAST_FACTOR_SHOWN]])
    low, high = _HEADROOM * np.nanmin(factors), _HEADROOM * np.nanmax(factors)
    shown = [
        Series("two, enough", "green", ends_s, [needed] * 2, "zone", [high] * 2),
        Series("one, enough", "blue", ends_s, [low] * 2, "zone", [-needed] * 2),
        Series("window", "faint", times_s, window, "hair"),
        Series("scene", "text", times_s, scene),
    ]
    labels = "time in the run (s)", "log Bayes factor"
    return Plot(shown, *labels, "linear", "signed log", ends_s, (low, high))
