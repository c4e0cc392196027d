"""The dashboard, while ten channels at 10 kHz are recorded and judged.

Run it on a display, or under `xvfb-run`; with neither it draws offscreen.
"""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
import pyqtgraph as pg
from harness import Row, main
from PyQt6.QtCore import QEvent, QEventLoop, QObject, QSettings, Qt, QTimer
from PyQt6.QtWidgets import QApplication

from spadelab.acquisition.events import Block, RunStarted, Update
from spadelab.config import plan
from spadelab.config.loading import load_config
from spadelab.gui.export import capture
from spadelab.gui.launch import running_window
from spadelab.gui.model.edited_config import EditedConfig
from spadelab.gui.model.meter import Readout
from spadelab.gui.model.state import RigState
from spadelab.gui.plots.traces import Traces
from spadelab.gui.window import VIEWS

WINDOW = 1600, 900
TRACES = 1200, 800

# Runs a command until the named widget has been painted with something to show.
UNTIL_PAINTED = """
import importlib, signal, sys
module, name, *sys.argv[1:] = sys.argv[1:]
widget = getattr(importlib.import_module(module), name)
paint = widget.paintEvent
def reporting(self, event):
    paint(self, event)
    if getattr(self, "result", True):
        print("painted", flush=True)
        signal.raise_signal(signal.SIGINT)
widget.paintEvent = reporting
from spadelab.cli.main import main
main()
"""


def seconds_until_painted(module, name, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", UNTIL_PAINTED, module, name, *arguments]
        environment = os.environ | {"XDG_CONFIG_HOME": folder}
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE
        ) as child:
            assert child.stdout.readline().strip() == b"painted"
            took_s = time.perf_counter() - began
            child.communicate()
    return took_s


def wait(duration_s):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * duration_s), Qt.TimerType.PreciseTimer, loop.quit)
    loop.exec()


def until(condition):
    while not condition():
        wait(0.05)


@contextlib.contextmanager
def watching_a_pair():
    """The demo's rig, calibrated, and now recording and judging two sources in real time."""
    with tempfile.TemporaryDirectory() as folder:
        config = load_config("demo").overridden(out=folder)
        settings = QSettings(str(Path(folder, "layout.ini")), QSettings.Format.IniFormat)
        with running_window(
            EditedConfig.of(config), "fast_until_scenes", settings=settings
        ) as window:
            window.resize(*WINDOW)
            app = window.app
            scan = next(step for step in config.plan.steps if isinstance(step, plan.ScanStep))
            moves = plan.Move(source=1, to_um=-11), plan.Move(source=2, to_um=9)
            app.connect_rig(lambda: app.run_steps("pair", scan, *moves, plan.Light(), plan.Watch()))
            until(lambda: app.state.verdict_is_current)
            yield window
            assert app.watching
            assert not app.state.lost_samples


class Latencies(QObject):
    """From the instant of each update's last sample to the end of the frame that shows it."""

    def __init__(self, window, verdict):
        super().__init__()
        self.state, self.verdict = window.app.state, verdict
        self.rate_hz = self.state.signals.rate_hz
        self.origin_s = np.inf
        self.ends, self.painted = [], []
        window.app.session.subscribe(self.hear)
        verdict.installEventFilter(self)

    def hear(self, event):
        assert not isinstance(event, RunStarted)
        if isinstance(event, Block):  # the promptest block of all tells when sample 0 was taken
            end_s = (event.sample + len(event.values)) / self.rate_hz
            self.origin_s = min(self.origin_s, time.perf_counter() - end_s)
        elif isinstance(event, Update):
            self.ends.append(event.end)

    def eventFilter(self, watched, event):
        update = self.state.update
        if event.type() == QEvent.Type.Paint and self.verdict.result is update.scene:
            QTimer.singleShot(0, lambda: self.painted.append((update.end, time.perf_counter())))
        return False

    def milliseconds(self):
        """An update that was never painted counts until a later one was."""
        painted_ends, painted_s = np.transpose(self.painted)
        ends = np.array([end for end in self.ends if end <= painted_ends[-1]])
        shown_s = painted_s[np.searchsorted(painted_ends, ends)]
        return 1e3 * (shown_s - self.origin_s - ends / self.rate_hz)


def frame_times_ms(signals, samples):
    """Ours, and pyqtgraph's in one plot and in ten. Each frame takes in a block, and paints."""
    rows, span = signals.block_rows, round(10 * signals.rate_hz)
    ends = range(span, len(samples), rows)
    state, traces = RigState(), Traces()
    state.take(signals)
    for start in range(0, span, rows):
        state.take(Block(sample=start, values=samples[start : start + rows]))

    def ours(end):
        state.take(Block(sample=end - rows, values=samples[end - rows : end]))
        means = dict(zip(signals.channels, samples[end].tolist(), strict=True))
        traces.follow(state, Readout(mean=means, headroom=dict.fromkeys(means, 0.5)))

    def peer(stacked):
        board = pg.GraphicsLayoutWidget()
        plots = [board.addPlot(row, 0) for row in range(10 if stacked else 1)]
        times_s, series = np.arange(span) / signals.rate_hz, np.ascontiguousarray(samples.T)
        curves = []
        for index in range(10):
            plot = plots[index % len(plots)]
            plot.setRange(xRange=(0, 10), yRange=(-5, 5) if stacked else (-5, 95))
            plot.setDownsampling(auto=True, mode="peak")
            plot.setClipToView(True)
            curves.append(plot.plot(pen=index, skipFiniteCheck=True))
        series += 0 if stacked else 10 * np.arange(10, dtype=np.float32)[:, None]

        def draw(end):
            for curve, values in zip(curves, series, strict=True):
                curve.setData(times_s, values[end - span : end])

        return board, draw

    for widget, draw in ((traces, ours), peer(False), peer(True)):
        widget.resize(*TRACES)
        widget.show()
        wait(0.3)
        durations_s = []
        for end in ends:
            began = time.perf_counter()
            draw(end)
            QApplication.processEvents()
            durations_s.append(time.perf_counter() - began)
        widget.close()
        yield 1e3 * statistics.median(durations_s)


def measure():
    up_s = statistics.median(
        seconds_until_painted("spadelab.gui.widgets.editor", "Editor", "gui") for _ in range(3)
    )
    yield Row("`spadelab gui`: window up", "2 s", f"{up_s:.2f} s", up_s <= 2)
    first_s = seconds_until_painted("spadelab.gui.plots.verdict", "VerdictDisplay", "demo")
    yield Row("`spadelab demo`: first verdict on screen", "30 s", f"{first_s:.1f} s", first_s <= 30)

    with watching_a_pair() as window:
        where = f"{window.width()}×{window.height()}, {QApplication.platformName()}"
        beats_s = []
        heart = QTimer(timerType=Qt.TimerType.PreciseTimer)
        heart.timeout.connect(lambda: beats_s.append(time.perf_counter()))
        heart.start(5)
        for name in VIEWS:
            window.show_view(name)
            wait(2)
        for dark in (False, True):
            window.set_dark(dark)
            wait(1)

        traces = window.show_view("Align").traces
        wait(1)
        before, began = traces.frames, time.perf_counter()
        wait(20)
        rate = (traces.frames - before) / (time.perf_counter() - began)
        yield Row(f"Align view, frames a second ({where})", "30", f"{rate:.1f}", rate >= 30)

        verdict = window.show_view("Discriminate").verdict
        wait(1)
        latencies = Latencies(window, verdict)
        wait(60)
        delays_ms = latencies.milliseconds()
        median_ms, worst_ms = np.percentile(delays_ms, [50, 99])
        yield Row(
            f"Last sample to verdict on screen, 99th percentile of {len(delays_ms)}",
            "100 ms",
            f"{worst_ms:.0f} ms (median {median_ms:.0f} ms)",
            worst_ms <= 100,
        )
        stall_ms = 1e3 * np.diff(beats_s).max()
        what = "Longest event-loop stall, through every view and both themes"
        yield Row(what, "100 ms", f"{stall_ms:.0f} ms", stall_ms <= 100)
        beats_s.clear()
        with tempfile.TemporaryDirectory() as folder:
            for name, kind in itertools.product(VIEWS, ("png", "svg")):
                view = window.show_view(name)
                wait(0.5)
                write = capture(view, Path(folder, f"{name}-{kind}.{kind}"), name, True)
                until(window.app.background.run(write).done)
        heart.stop()
        stall_ms = 1e3 * np.diff(beats_s).max()
        yield Row(
            "The same while exporting each view", "100 ms", f"{stall_ms:.0f} ms", stall_ms <= 100
        )
        signals, application = window.app.state.signals, QApplication.instance()
        window.hide()

    samples = np.random.default_rng(1).standard_normal((150_000, 10), dtype=np.float32)
    ours_ms, *peers_ms = frame_times_ms(signals, samples)
    yield Row(
        f"One frame of ten 10 s traces, {TRACES[0]}×{TRACES[1]}, {application.platformName()}",
        "half of pyqtgraph's",
        f"{ours_ms:.1f} ms",
        ours_ms <= min(peers_ms) / 2,
        "peak downsampling: {:.1f} ms in one plot, {:.1f} ms in ten".format(*peers_ms),
    )


if __name__ == "__main__":
    main(measure)
