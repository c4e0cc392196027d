"""The Discriminate view: the verdict, and everything that it rests on."""

from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.events import Json
from .. import wording
from ..desk import Desk
from ..state import Judgement, RigState
from ..theme import px
from ..widgets.chart import Chart, Heat, Legend, Series
from ..widgets.intensities import Intensities
from ..widgets.parts import Card, Label, Line, Segments, column, panel, row
from ..widgets.verdict import Beliefs, Verdict
from .base import View, side_by_side
from .scene_panel import ScenePanel

if TYPE_CHECKING:
    from ...analysis.estimation import PairPosterior

_HISTORY_EVERY_S = 0.2
_POSTERIOR_EVERY_S = 0.5
_SHORTEST_HISTORY_S = 10.0
_DEFAULT_DECISION = 0.95


class DiscriminateView(View):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.verdict = Verdict()
        self.basis = Segments(
            {True: "Whole scene", False: "Latest window"},
            "All samples since the light last changed, or only the latest",
        )
        self.calibration = Line(tone="muted", size=12)
        self.blind_spot = Label(tone="orange", size=12, wrap=True)
        self.blind_spot.hide()
        top = column((self.verdict, 1), self.blind_spot, gap=4)
        top.setContentsMargins(*map(px, (12, 8, 12, 6)))

        self.beliefs = Beliefs()
        self.history = Chart("time in the run (s)", "log Bayes factor", y_scale="signed log")
        self.posterior = Chart("separation (µm)", "centroid (µm)")
        self.intensities = Intensities()
        self._posterior_legend = Legend()
        self._posterior: list[Series | Heat] = []
        legend = Legend(
            ("scene", "text", "line"),
            ("window", "faint", "line"),
            ("two", "green", "band"),
            ("one", "blue", "band"),
        )
        cards = (
            Card("Relative belief", self.beliefs, beside=[self.basis]),
            Card("Evidence over time", self.history, beside=[legend], gap=2),
            Card("Measured against predicted", self.intensities, beside=[self.calibration]),
            Card("Posterior, if two", self.posterior, beside=[self._posterior_legend], gap=2),
        )
        left, right = (column((cards[i], 1), (cards[i + 2], 1)) for i in (0, 1))
        plots = row((left, 1), (right, 1), gap=8)
        self.panel = ScenePanel(desk)
        main = panel(column((panel(top, "card"), 2), (plots, 9)))
        self.setLayout(row(side_by_side("discriminate", (0, 290), main, self.panel), margin=8))

    def refresh(self) -> None:
        state = self.desk.state
        judgement = state.judgement(self.basis.value)
        result = judgement.result if judgement else None
        current, status, hint = state.verdict_is_current, *self._status(state, result)
        if self.changed("verdict", result, current, status, hint):
            # Only the quick widgets are drawn in this frame, so the verdict is on screen sooner.
            self.verdict.show_result(result, current, status, hint)
            self.beliefs.show_result(result, current)
            return
        self.panel.refresh()
        if self.changed("intensities", result):
            signals = state.signals
            units = (
                {c: wording.unit_of(c, signals) for c in signals.all_channels} if signals else {}
            )
            self.intensities.show_result(result, units)
        calibration = state.calibration
        age = calibration and wording.age(calibration.info.created)
        if self.changed("calibration", age):
            self.calibration.say(f"calibration {age}" if age else "no calibration")
        latest = state.history[-1] if state.history else None
        if self.changed("history", latest, state.analysis, every_s=_HISTORY_EVERY_S):
            self._show_history(state)
        elif not self.desk.is_working_on(self.posterior) and self.changed(
            "posterior", result, self.panel.showing_truth, every_s=_POSTERIOR_EVERY_S
        ):
            self._ask_for_posterior(judgement)

    def _status(self, state: RigState, result: Json | None) -> tuple[str, str]:
        """A line above the verdict, and what to say while there is none."""
        if state.signals is None:
            return "", "Connect the rig in the Rig view."
        if result is None:
            if state.calibration is None:
                return "", "There is no calibration yet. Run a scan, or load one, under Calibrate."
            return "", "Gathering samples…" if state.judging else "Set a scene, or watch as it is."
        signal = f"{result['samples'] / state.signals.rate_hz:.1f} s of signal"
        if lost := result.get("lost_samples"):
            signal += f", {lost / state.signals.rate_hz:.2f} s lost"
        if state.verdict_is_current:
            when = "LIVE" if state.live else "REPLAY"
        else:
            when = "NO NEW SAMPLES" if state.judging else "ENDED"
        parts = when, state.scene_name, signal, "simulated" * state.simulated
        return "  ·  ".join(filter(None, parts)), ""

    def _show_history(self, state: RigState) -> None:
        from ...analysis.assessment import odds_of

        if not state.history:
            self.history.show_hint("Above zero the evidence is for two sources; below, for one")
            return
        times_s, window, scene = np.array(state.history).T
        ends_s = times_s[0], max(times_s[-1], times_s[0] + _SHORTEST_HISTORY_S)
        needed = np.log(
            odds_of((state.analysis or {}).get("decision_posterior", _DEFAULT_DECISION))
        )
        low, high = (
            2.5 * pick.reduce([*window, *scene, 8 * sign])
            for pick, sign in ((np.fmin, -1), (np.fmax, 1))
        )
        self.history.draw(
            [
                Series("enough for two", "green", ends_s, [needed] * 2, "zone", [high] * 2),
                Series("enough for one", "blue", ends_s, [low] * 2, "zone", [-needed] * 2),
                Series("latest window", "faint", times_s, window, "thin"),
                Series("whole scene", "text", times_s, scene),
            ],
            ends_s,
            (low, high),
        )

    def _ask_for_posterior(self, judgement: Judgement | None) -> None:
        posterior = judgement.assessment.posterior if judgement and judgement.assessment else None
        if posterior is None:
            self._posterior_legend.show_entries()
            self.posterior.show_hint("Where the pair would be, and how far apart")
            return
        truth = self.panel.truth() if self.panel.showing_truth else None

        def show(shown: list[Series | Heat]) -> None:
            entries = [("plausible", "text", "line"), ("estimate", "text", "cross")]
            if truth and truth["sources"]:
                entries.append(("truth", "red", "cross"))
                place = [truth["separation_um"]], [truth["centroid_um"]]
                shown.append(Series("truth", "red", *place, "cross"))
            self._posterior_legend.show_entries(*entries)  # pyright: ignore[reportArgumentType]
            self.posterior.draw(shown)

        self.desk.one_at_a_time(self.posterior, lambda: _joint_series(posterior), show)


def _joint_series(posterior: "PairPosterior") -> list[Series | Heat]:
    from ..contours import outline

    joint = posterior.joint()
    x, y = joint.x_edges, joint.y_edges
    shade = np.sqrt(joint.density / joint.density.max())
    return [
        Heat("square root of the density over its peak", "green", x, y, shade),
        Series(
            "plausible region (RB > 1)", "text", *outline(x, y, joint.relative_belief, 1), "thin"
        ),
        Series("estimate", "text", [joint.estimate[0]], [joint.estimate[1]], "cross"),
    ]
