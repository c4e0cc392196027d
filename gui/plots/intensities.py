"""Each channel's mean against what the best-fitting scene predicts."""

from PyQt6.QtCore import QPointF, QRectF

from ...acquisition.events import Connected, Json
from ...reports.plots.numbers import Numbers
from ..model import wording
from ..widgets import theme
from ..widgets.canvas import RIGHT, Canvas, Painter, part
from ..widgets.theme import px

_COLUMNS = {"measured": "text", "predicted": "muted"}
_REACH_SIGMAS = 5.0
_USUAL_SIGMAS = 2.0
_SUSPECT_SIGMAS = 3.5


class IntensityTable(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, Json] = {}
        self._units: dict[str, str] = {}
        self.setMinimumSize(px(280), px(110))

    def show_result(self, result: Json | None, signals: Connected | None) -> None:
        rows = result["intensities"] if result else {}
        self._rows = {name: row for name, row in rows.items() if None not in row.values()}
        self._units = {name: wording.unit_of(name, signals) for name in rows} if signals else {}
        self.update()

    def numbers(self) -> Numbers:
        for name, values in self._rows.items():
            for key, value in values.items():
                yield {"series": key, "y_label": f"{name} ({self._units[name]})", "y": value}

    def paint(self, painter: Painter, area: QRectF) -> None:
        if not self._rows:
            hint = "Each channel against the scene that fits best, if one can be fitted"
            painter.hint(area, hint)
            return
        body = area.adjusted(0, px(16), 0, -px(16))
        edges = [min(px(edge), share * area.width()) for edge, share in ((170, 0.4), (270, 0.63))]
        strip = body.adjusted(edges[1] + px(18), 0, -px(8), 0)
        usual = _USUAL_SIGMAS / _REACH_SIGMAS / 2
        painter.pill(part(strip, 0.5 - usual, 0, 0.5 + usual, 1), theme.colour("raised", 0.7))
        middle = QRectF(round(strip.center().x()), strip.top(), 1, strip.height())
        painter.fillRect(middle, theme.colour("faint"))
        for edge, title in zip(edges, _COLUMNS, strict=True):
            painter.caption(edge, px(7), title, RIGHT)
        painter.caption(middle.x(), px(7), "difference (σ)")

        def x_of(sigmas: float) -> float:
            return middle.x() + max(-1, min(sigmas / _REACH_SIGMAS, 1)) * strip.width() / 2

        for tick in (-4, -2, 0, 2, 4):
            painter.caption(x_of(tick), body.bottom() + px(9), wording.number(tick, "d"))
        lane = body.height() / len(self._rows)
        size = min(12, max(9, lane / px(1) - 2))
        for index, (name, values) in enumerate(self._rows.items()):
            line = QRectF(0, body.top() + index * lane, 0, lane)
            sigmas = (values["measured"] - values["predicted"]) / (values["error"] or 1e-300)
            suspect = abs(sigmas) > _SUSPECT_SIGMAS
            painter.text(line, name, size, "red" if suspect else "text", bold=suspect)
            for edge, (key, role) in zip(edges, _COLUMNS.items(), strict=True):
                text = wording.quantity(values[key], self._units[name], 4)
                painter.text(line.translated(edge, 0), text, size, role, align=RIGHT)
            colour, y = theme.colour("red" if suspect else "blue"), line.center().y()
            stem = QRectF(middle.x(), y - px(1), x_of(sigmas) - middle.x(), px(2))
            painter.fillRect(stem.normalized(), colour)
            painter.dot(QPointF(x_of(sigmas), y), px(4), colour)
