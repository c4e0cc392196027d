"""The Align view: what to look at from across the table while turning a knob."""

import numpy as np

from ...analysis.alignment.advice import RATIO_MODES, advice
from ...config import plan
from ...config.channels import FIRST_ORDER, FUNDAMENTAL, QUAD_SUM, SOURCES, describe
from ...reports.plots.series import Plot, Series
from ..model import wording
from ..model.app import App
from ..model.meter import Readout
from ..model.state import TRACE_SPANS_S
from ..panels.base import WIDE, Panel, light_switch, side_by_side
from ..plots.chart import Chart
from ..plots.gauges import QuadrantDisplay, RatioGauge
from ..plots.traces import Traces
from ..widgets import theme
from ..widgets.parts import (
    Card,
    Dropdown,
    ElidedLabel,
    Paragraph,
    Switch,
    boxed,
    button,
    column,
    enable,
    row,
)

_NOTHING = Readout()
_SPECTRUM_EVERY_S = 0.5
_ALLAN_EVERY_S = 0.9


class AlignView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.gauges = {mode: RatioGauge(mode) for mode in RATIO_MODES}
        self._best = {mode: ElidedLabel("", "muted", 11) for mode in RATIO_MODES}
        gauges = []
        for mode, gauge in self.gauges.items():
            gauge.setToolTip(f"Rises with {_cause(mode)}. The arrow marks the best so far.")
            gauges.append(
                (Card(f"{mode} / {FUNDAMENTAL}", gauge, beside=[self._best[mode]], gap=0), 1)
            )

        self.hint = Paragraph(size=15)
        self.light = light_switch()
        self.light.chosen.connect(lambda lit: app.do(plan.Light(sources=lit)))
        self.centre = {
            source: button(
                f"Centre {source}",
                lambda source=source: app.do(plan.Centre(source=source)),
                f"Scans source {source} alone across ±100 µm, and leaves it on the null",
            )
            for source in SOURCES
        }
        self.forget = button("Reset best", self._forget, "Also restarts the Allan deviation")
        controls = self.light, *self.centre.values(), self.forget
        actions = row((self.hint, 1), *controls, margin=(12, 6, 8, 6))

        self.traces = Traces()
        self.span = Switch({span_s: f"{span_s:g} s" for span_s in TRACE_SPANS_S})
        self.span.show_value(self.traces.span_s)
        self.spot = QuadrantDisplay()
        self.channel = Dropdown()
        self.spectrum, self.allan = Chart(), Chart()
        self._show_spectrum((FIRST_ORDER, None))
        spectrum = Card("Noise spectrum", self.spectrum, beside=[self.channel], gap=0)
        allan = self.allan.card("Allan deviation")
        noise = column((row((Card("Quadrant", self.spot), 2), (spectrum, 4), gap=8), 1), (allan, 1))
        channels = Card("Channels", self.traces, beside=[self.span], gap=2)
        lower = side_by_side("align", (WIDE + 700, WIDE), channels, boxed(noise))
        self.setLayout(
            column((row(*gauges, gap=8), 3), boxed(actions, "card"), (lower, 8), margin=8)
        )

    def refresh(self) -> None:
        app, state, meter = self.app, self.app.state, self.app.feed.meter
        readout = meter.readout if state.streaming else _NOTHING
        self.traces.span_s = self.span.value
        self.traces.follow(state, readout)
        enable(app.can_move, self.light, *self.centre.values())
        self.light.show_value(state.lit)
        if self.changed("channels", state.signals):
            channels = state.signals.channels if state.signals else [FIRST_ORDER]
            wanted = self.channel.currentData() or FIRST_ORDER
            self.channel.offer({name: name for name in channels})
            self.channel.show_value(wanted)
        if self.changed("reading", readout, state.lit, state.signals):
            self._show(readout)
        if self.changed("spectrum", readout, self.channel.currentData(), every_s=_SPECTRUM_EVERY_S):
            channel = self.channel.currentData()
            app.background.run(
                lambda: (channel, meter.spectrum(channel)), self._show_spectrum, key="spectrum"
            )
        if self.changed("allan", readout, every_s=_ALLAN_EVERY_S):
            app.background.run(meter.allan, self._show_allan, key="allan")

    def _forget(self) -> None:
        self.app.feed.meter.start_again = True

    def _show(self, readout: Readout) -> None:
        signals = self.app.state.signals
        for mode, gauge in self.gauges.items():
            gauge.show_ratio(readout.ratios.get(mode), best := readout.best.get(mode))
            text = f"▼ best {wording.scientific(best)}" if best else _cause(mode)
            self._best[mode].say("not wired" if signals and mode not in signals.channels else text)
        wired = signals is None or QUAD_SUM in signals.all_channels
        self.spot.show_spot(readout.spot, "no light on it" if wired else "this rig has none")
        self.hint.say(*self._hint(readout))

    def _hint(self, readout: Readout) -> tuple[str, str]:
        state = self.app.state
        if state.signals is None:
            return "Connect the rig in the Rig view.", "muted"
        if readout is _NOTHING:
            return "No samples are arriving from the digitizer.", "red"
        if clipped := [name for name, headroom in readout.headroom.items() if not headroom]:
            return f"Clipped: {', '.join(clipped)}. Lower the gain or the light.", "red"
        if state.lit == ():
            taken = "Darks are taken. Open one source to align it."
            return taken if readout.has_darks else "Taking darks…", "muted"
        if not readout.ratios:
            return (
                f"{FUNDAMENTAL} sees no light. Is the laser on, and the beam on the sorter?",
                "orange",
            )
        if not readout.has_darks:
            return "No darks yet, so small ratios are off. Choose None for a second.", "orange"
        if state.lit == SOURCES:
            return "Both sources shine. Align one at a time.", "muted"
        return advice(readout.ratios), ""

    def _show_spectrum(self, found: tuple[str, tuple[np.ndarray, np.ndarray] | None]) -> None:
        (channel, spectrum), signals = found, self.app.state.signals
        if spectrum is None or signals is None:
            self.spectrum.draw(Plot(hint="Appears while nothing moves"))
            return
        factor, unit = wording.scale_for(float(np.median(spectrum[1])), signals.unit)
        shown = Series(channel, theme.channel_role(channel), *spectrum, "hair").scaled(factor)
        self.spectrum.draw(Plot([shown], "frequency (Hz)", f"{unit}/√Hz", "log", "log"))

    def _show_allan(self, allan: tuple[np.ndarray, dict[str, np.ndarray]] | None) -> None:
        if allan is None or len(allan[0]) < 2:
            self.allan.draw(Plot(hint="Builds up while the light is left alone"))
            return
        times_s, curves = allan
        shown = [Series(name, theme.channel_role(name), times_s, y) for name, y in curves.items()]
        self.allan.draw(Plot(shown, "averaging time (s)", f"share of {FUNDAMENTAL}", "log", "log"))


def _cause(mode: str) -> str:
    """What puts light into a mode."""
    channel = describe(mode)
    kind = "shift or tilt" if channel.order == 1 else "waist or focus"
    return f"{kind} in {'x' if channel.follows_x else 'y'}"
