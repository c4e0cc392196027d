"""Makes dashboard.png: the demo's rig, as it turns from one source to two.

Run it on a display, or under `xvfb-run`.
"""

import contextlib
import tempfile
from pathlib import Path

from PyQt6.QtCore import QEventLoop, QSettings, QTimer

from spadelab.config import plan
from spadelab.config.loading import load_config
from spadelab.gui.launch import running_window
from spadelab.gui.model.edited_config import EditedConfig

PICTURE = Path(__file__).resolve().with_name("dashboard.png")
SIZE = 1440, 820


def wait_until(condition):
    loop = QEventLoop()
    while not condition():
        QTimer.singleShot(50, loop.quit)
        loop.exec()


def main():
    config = load_config("demo")
    *before, last = config.plan.steps
    steps = plan.Plan(steps=(*before, last.model_copy(update={"duration_s": 20})))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        settings = QSettings(str(Path(folder, "layout.ini")), QSettings.Format.IniFormat)
        with running_window(
            EditedConfig.of(config), "fast_until_scenes", settings=settings
        ) as window:
            app, view = window.app, window.show_view("Discriminate")
            window.resize(*SIZE)
            view.panel.simulator.show_truth.setChecked(True)
            app.connect_rig(lambda: app.run("demo", steps, config.output))
            wait_until(lambda: view.verdict.headline == "Two sources")
            wait_until(lambda: view.verdict.result["samples"] >= 50_000 and app.state.judging)
            window.screen().grabWindow(window.winId()).save(str(PICTURE))


if __name__ == "__main__":
    main()
