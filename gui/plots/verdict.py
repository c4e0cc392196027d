"""The verdict in large letters, and the relative belief behind it."""

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QPen

from ...acquisition.events import Json
from ...reports.plots.numbers import Numbers
from ...reports.plots.series import SOURCE_ROLES, VERDICT_ROLES
from ..model import wording
from ..widgets import theme
from ..widgets.canvas import CENTRE, RIGHT, WRAPPED, Canvas, Painter, part
from ..widgets.parts import as_tooltip
from ..widgets.theme import px

_HYPOTHESES = {
    "source_1": ("Source 1", SOURCE_ROLES[1]),
    "source_2": ("Source 2", SOURCE_ROLES[2]),
    "both": ("Both", VERDICT_ROLES["two"]),
}
_LARGEST_BELIEF = 4
_FIGURE_WIDTH = 164
_HEIGHT = 118
_WIDTH_WITH_A_SIGN = 680
_MOST_GROWTH = 1.7


class VerdictDisplay(Canvas):
    """A verdict that is no longer current loses its colour."""

    def __init__(self) -> None:
        super().__init__()
        self.result: Json | None = None
        self.current = False
        self.headline = self.status = self.reason = ""
        self.setMinimumHeight(px(_HEIGHT))

    def show_result(self, result: Json | None, current: bool, status: str, hint: str) -> None:
        self.result, self.current, self.status = result, current, status
        self.headline = wording.HEADLINES[result["verdict"]] if result else "No verdict"
        self.reason = " ".join([result["reason"], *result.get("notes", ())]) if result else hint
        self.setAccessibleName(f"{self.headline}. {self.reason}")
        self.setToolTip(as_tooltip(self.reason))
        self.update()

    def numbers(self) -> Numbers:
        if self.result:
            yield {"series": "verdict", "value": self.result["verdict"]}
            yield {"series": "reason", "value": self.reason}
            yield {"series": "status", "value": self.status}
            for label, figure, detail in _figures(self.result):
                yield {"series": label, "value": f"{figure} ({detail})"}

    def paint(self, painter: Painter, area: QRectF) -> None:
        verdict = self.result["verdict"] if self.result else None
        role = VERDICT_ROLES[verdict] if verdict and self.current else "muted"
        grown = max(1.0, min(area.height() / px(_HEIGHT), area.width() / px(860), _MOST_GROWTH))
        margin = (area.height() - px(_HEIGHT) * grown) / 2
        words = area.adjusted(0, margin, 0, -margin)
        if area.width() >= px(_WIDTH_WITH_A_SIGN):
            side = px(92) * grown
            sign = QRectF(0, area.center().y() - side / 2, side, side)
            painter.pill(sign, theme.colour(role, 0.14), 14)
            _draw_sign(painter, sign, verdict, role)
            words.setLeft(side + px(16))

        strong, middle = "text" if self.current else "muted", part(words, 0, 0.16, 1, 0.65)
        width = min(px(_FIGURE_WIDTH) * grown, 0.28 * words.width())
        for label, figure, detail in reversed(_figures(self.result) if self.result else []):
            middle.setRight(middle.right() - width)
            box = QRectF(round(middle.right()), middle.top(), 1, middle.height())
            painter.fillRect(box, theme.colour("line"))
            box.adjust(px(10), 0, width - px(6), 0)
            painter.fitted(part(box, 0, 0, 1, 0.26), label, 11 * grown, "muted")
            painter.fitted(part(box, 0, 0.22, 1, 0.78), figure, 24 * grown, strong, bold=True)
            painter.fitted(part(box, 0, 0.74, 1, 1.2), detail, 11 * grown, "muted", align=WRAPPED)
        painter.fitted(part(words, 0, 0, 1, 0.15), self.status, 11 * grown, role, bold=True)
        painter.fitted(middle.adjusted(0, 0, -px(12), 0), self.headline, 42 * grown, role, True)
        painter.fitted(part(words, 0, 0.75, 1, 1), self.reason, 14 * grown, strong, align=WRAPPED)


def _draw_sign(painter: Painter, box: QRectF, verdict: str | None, role: str) -> None:
    """A shape as well as a colour."""
    if verdict not in ("one", "two"):
        mark = {"undecided": "?", "misfit": "!", None: "–"}[verdict]
        painter.text(box, mark, 0.58 * box.height() / px(1), role, bold=True, align=CENTRE)
        return
    for shift in (0.0,) if verdict == "one" else (-0.19, 0.19):
        centre = box.center() + QPointF(shift * box.width(), 0)
        for share, alpha in ((0.2, 0.25), (0.125, 1.0)):
            painter.dot(centre, share * box.width(), theme.colour(role, alpha))


def _figures(result: Json) -> list[tuple[str, str, str]]:
    if (factor := result["log_bayes_factor"]) is None:
        return []
    rival = result.get("rival") or "one source"
    shown = wording.number(factor, "+.1f" if abs(factor) < 1000 else "+,.0f")
    figures = [("Log Bayes factor", shown, f"two against {rival}")]
    if result["verdict"] == "two":
        found = result["separation_um"]
        interval = f"95 %: {found['low']:.2f} to {found['high']:.2f}"
        figures.insert(0, ("Separation", f"{found['estimate']:.2f} µm", interval))
    elif result["verdict"] == "one" and result["position_um"] is not None:
        who = f"source {result['source']}" if result["source"] else "either source"
        figures.insert(0, ("Position", f"{wording.number(result['position_um'], '.2f')} µm", who))
    return figures


class BeliefBars(Canvas):
    """Each hypothesis's relative belief against the line RB = 1, with its posterior."""

    def __init__(self) -> None:
        super().__init__()
        self.hypotheses: Json = {}
        self._current = self._misfit = False
        self.setMinimumSize(px(230), px(110))

    def show_result(self, result: Json | None, current: bool) -> None:
        self._misfit = result is not None and result["verdict"] == "misfit"
        known = result is not None and result["log_bayes_factor"] is not None
        self.hypotheses, self._current = result["hypotheses"] if result and known else {}, current
        self.update()

    def numbers(self) -> Numbers:
        for name, hypothesis in self.hypotheses.items():
            for key, value in hypothesis.items():
                yield {"series": name, "y_label": key, "y": value}

    def paint(self, painter: Painter, area: QRectF) -> None:
        if not self.hypotheses:
            usual = "A bar past the line RB = 1 is evidence for its hypothesis"
            hint = "No hypothesis fits, so none is weighed" if self._misfit else usual
            painter.hint(area, hint)
            return
        plot = area.adjusted(px(72), px(18), -px(72), -px(32))
        painter.caption(area.right(), px(9), "posterior", RIGHT)
        lane = plot.height() / len(_HYPOTHESES)
        for index, (name, (label, role)) in enumerate(_HYPOTHESES.items()):
            hypothesis, line = self.hypotheses[name], QRectF(0, plot.top() + index * lane, 0, lane)
            belief, thickness = hypothesis["relative_belief"], min(0.62 * lane, px(44))
            track = QRectF(plot.left(), line.center().y() - thickness / 2, plot.width(), thickness)
            bar = part(track, 0, 0, min(belief / _LARGEST_BELIEF, 1), 1)
            painter.pill(track, theme.colour("raised", 0.6))
            painter.pill(bar, theme.colour(role if self._current else "faint"))
            painter.text(line, label, 13, "text" if belief > 1 else "muted", bold=belief > 1)
            if belief > 0.7:
                inside = bar.adjusted(0, 0, -px(6), 0)
                painter.text(inside, f"{belief:.2f}", 12, "on_colour", bold=True, align=RIGHT)
            else:
                painter.text(bar.translated(bar.width() + px(5), 0), f"{belief:.2f}", 12, "muted")
            line.moveLeft(area.right())
            tone = "text" if belief > 1 else "muted"
            painter.text(line, f"{hypothesis['posterior']:.4f}", 15, tone, belief > 1, RIGHT)
        for tick in range(_LARGEST_BELIEF + 1):
            x = plot.left() + plot.width() * tick / _LARGEST_BELIEF
            painter.caption(x, plot.bottom() + px(9), str(tick))
        best = max(self.hypotheses.values(), key=lambda each: each["relative_belief"])
        title = f"posterior / prior; strength {best['strength']:.2f}"
        painter.caption(plot.center().x(), plot.bottom() + px(24), title)
        x = round(plot.left() + plot.width() / _LARGEST_BELIEF) + 0.5
        painter.text(QRectF(x, 0, 0, plot.top()), "RB = 1", 11, align=CENTRE)
        painter.setPen(QPen(theme.colour("text"), px(1), Qt.PenStyle.DashLine))
        painter.drawLine(QPointF(x, plot.top()), QPointF(x, plot.bottom()))
