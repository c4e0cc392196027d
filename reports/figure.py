"""A figure together with its numbers, and the files that it is published as."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch
from matplotlib.ticker import LogFormatterSciNotation, LogLocator
from numpy.typing import ArrayLike

from ..analysis.inference.rates import Rate
from ..config.files import write_files
from .plots.numbers import rows_of, to_csv
from .plots.series import HeatMap, Plot, Series

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED, GREEN, ORANGE, PURPLE, GREY = (
    "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#666666",
)  # fmt: skip
_ROLE_COLOURS = {
    "blue": BLUE, "red": RED, "green": GREEN, "orange": ORANGE, "purple": PURPLE,
    "yellow": "#857a00", "muted": GREY, "text": "black",
}  # fmt: skip
_LINE_STYLES: dict[str, Any] = {
    "line": {"lw": 1.4},
    "thin": {"lw": 1.0},
    "hair": {"lw": 0.5},
    "dashed": {"lw": 1.0, "ls": "--"},
    "points": {"ls": "", "marker": "o", "ms": 2.5},
    "cross": {"ls": "", "marker": "P", "ms": 9, "mec": "white"},
}
_COLUMN_INCHES, _COLUMN_PANEL_INCHES, _COLUMN_POINTS = 3.4, 2.7, 7
_SHORT_LOG_SPAN = 300  # such a logarithmic axis is labelled between its decades too
_PLAIN_NUMBERS = 1e-4, 1e3
_FILE_STYLE: Any = {"pdf.fonttype": 42, "svg.hashsalt": "spadelab"}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}}


@dataclass
class Figure:
    name: str
    """The stem of its files."""
    title: str
    simulated: bool
    canvas: Canvas = field(default_factory=lambda: Canvas(layout="constrained"))
    rows: list[dict[str, Any]] = field(default_factory=list)

    def panels(self, rows: int, columns: int, height: float = 3.1, **shared: Any) -> list[Axes]:
        self.canvas.set_size_inches(max(6.5, 3.7 * columns), 0.4 + height * rows)
        title = f"{self.title} (simulated)" if self.simulated else self.title
        self.canvas.suptitle(title, fontsize=11, parse_math=False)
        panels = list(self.canvas.subplots(rows, columns, squeeze=False, **shared).flat)
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
            panel.tick_params(labelsize=9)
        return panels

    def record(self, **columns: Any) -> None:
        """Add rows to the table of numbers. Single values are repeated."""
        self.rows += rows_of(**columns)

    def draw_row(self, plots: Mapping[str, Plot]) -> None:
        """Side by side, by title."""
        panels = self.panels(1, len(plots), height=3.4)
        for panel, (title, plot) in zip(panels, plots.items(), strict=True):
            self.draw(panel, plot, title)

    def draw_column(self, plots: Sequence[Plot]) -> None:
        """One above the other, at the size that they will have in one column of a journal."""
        panels = self.panels(len(plots), 1)
        self.canvas.set_size_inches(_COLUMN_INCHES, 0.3 + _COLUMN_PANEL_INCHES * len(plots))
        self.canvas.texts[0].set_fontsize(_COLUMN_POINTS + 1)
        for panel, plot in zip(panels, plots, strict=True):
            above = {"loc": "lower center", "bbox_to_anchor": (0.45, 1), "ncols": 2}
            self.draw(panel, plot, fontsize=_COLUMN_POINTS, frameon=False, **above)
            panel.tick_params(which="both", labelsize=_COLUMN_POINTS)
            for axis in (panel.xaxis, panel.yaxis):
                axis.label.set_fontsize(_COLUMN_POINTS + 1)

    def draw(
        self, panel: Axes, plot: Plot, title: str = "", with_legend: bool = True, **style: Any
    ) -> None:
        """Also records the plot's numbers. `style` is the legend's."""
        panel.set(xscale=plot.x_scale, yscale=plot.y_scale)
        drawn = {each: _draw(panel, each) for each in plot.shown}
        panel.set(xlim=plot.x_range, ylim=plot.y_range)
        for axis, (low, high) in ((panel.xaxis, panel.get_xlim()), (panel.yaxis, panel.get_ylim())):
            if axis.get_scale() == "log" and high < _SHORT_LOG_SPAN * low:
                plain = _PLAIN_NUMBERS[0] < low < _PLAIN_NUMBERS[1]
                every = LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf))
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if plain else (1, 3)))
                axis.set_major_formatter("{x:g}" if plain else every)
                axis.set_minor_formatter("")
        label(panel, title, plot.x_label, plot.y_label)
        if not drawn:
            panel.text(0.5, 0.5, fill(plot.hint, 36), ha="center", transform=panel.transAxes)
            panel.set_axis_off()
        elif with_legend:
            entries = plot.legend()
            legend(
                panel,
                handles=[drawn[each] for each in entries.values()],
                labels=list(entries),
                **style,
            )
        self.rows += ({"panel": title} | row for row in plot.numbers())

    def render(self, kind: str) -> bytes:
        """As `pdf`, `png`, `svg` or `csv`."""
        if kind == "csv":
            return to_csv([row | {"simulated": self.simulated} for row in self.rows])
        buffer = io.BytesIO()
        with matplotlib.rc_context(_FILE_STYLE):
            self.canvas.savefig(buffer, format=kind, dpi=150, metadata=_UNDATED.get(kind))
        self.canvas.set_layout_engine("none")  # laying out again would only cost time
        return buffer.getvalue()

    def files(self, kinds: Iterable[str] = ("pdf", "png", "csv")) -> dict[str, bytes]:
        return {f"{self.name}.{kind}": self.render(kind) for kind in kinds}

    def save(self, folder: str | Path) -> list[Path]:
        """As SVG, PDF and CSV. No file is replaced."""
        return write_files(Path(folder).expanduser(), self.files(("svg", "pdf", "csv")))

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()


def _draw(panel: Axes, item: Series | HeatMap) -> Artist:
    """Returns what stands for it in a legend."""
    colour = _ROLE_COLOURS[item.role]
    if isinstance(item, HeatMap):
        shades = LinearSegmentedColormap.from_list("", ["white", colour])
        shown = np.ma.masked_equal(item.values.T, 0)
        panel.pcolormesh(item.x_edges, item.y_edges, shown, cmap=shades, vmin=0, vmax=1)
        return Patch(color=colour, alpha=0.4)
    if item.y_high is None:
        return panel.plot(item.x, item.y, color=colour, **_LINE_STYLES[item.style])[0]
    if item.style == "bars":
        return panel.vlines(item.x, item.y, item.y_high, color=colour, lw=0.8)
    return panel.fill_between(item.x, item.y, item.y_high, color=colour, alpha=0.15, lw=0)


def label(panel: Axes, title: str, x: str = "", y: str = "") -> None:
    panel.set_title(title, fontsize=10, loc="left", parse_math=False)
    panel.set_xlabel(x)
    panel.set_ylabel(y)


def legend(panel: Axes, **options: Any) -> None:
    panel.legend(**{"fontsize": 8, "framealpha": 0.85, "edgecolor": "none"} | options)


def plot_rates(
    panel: Axes, x: ArrayLike, rates: Sequence[Rate], colour: str, name: str
) -> dict[str, ArrayLike]:
    """With their binomial intervals. Returns the columns to record."""
    values = np.array([rate.value for rate in rates])
    low, high = np.transpose([rate.interval for rate in rates])
    bars = [values - low, high - values]
    panel.errorbar(x, values, bars, fmt="o:", color=colour, ms=3.5, lw=0.9, label=name)
    panel.set_ylim(-0.03, 1.03)
    return {"rate": values, "low": low, "high": high, "trials": [rate.trials for rate in rates]}
