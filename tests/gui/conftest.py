import pytest
from PyQt6.QtCore import QSettings, Qt
from PyQt6.QtWidgets import QFileDialog

from spadelab.gui.model.app import App
from spadelab.gui.model.edited_config import EditedConfig
from spadelab.gui.window import MainWindow

from support.rigs import ALONE, PAIR, SHORT_SCAN, config_file, config_for, finished


class Operator:
    """Works a window with the mouse and the keyboard."""

    def __init__(self, qtbot, path, settings_path):
        self.qtbot = qtbot
        self.app = App(EditedConfig.read(path), "fast_until_scenes")
        self.window = MainWindow(
            self.app, QSettings(str(settings_path), QSettings.Format.IniFormat)
        )
        self.window.resize(1366, 700)
        self.window.show()

    @property
    def log(self):
        return self.window.log.lines.toPlainText()

    def until(self, condition):
        try:
            self.qtbot.waitUntil(lambda: bool(condition()), timeout=100_000)
        except self.qtbot.TimeoutError:
            pytest.fail(f"timed out; the log says:\n{self.log}")
        self.window.frame()

    def click(self, control):
        self.window.frame()
        self.until(lambda: control.isEnabled() and control.isVisible())
        self.qtbot.mouseClick(control, Qt.MouseButton.LeftButton)
        self.window.frame()

    def type(self, field, text):
        self.until(field.isEnabled)
        field.setText(text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)

    def view(self, name):
        self.click(self.window.rail[name])
        return self.window.show_view(name)

    def connect(self):
        self.click(self.view("Rig").connect_button)
        self.until(lambda: self.app.connected)
        return self.app.session.bench

    def rest(self):
        self.until(lambda: not self.app.busy)

    def choose(self, control, path):
        self.click(control)
        (dialog,) = (each for each in self.window.findChildren(QFileDialog) if each.isVisible())
        assert not dialog.isModal()
        dialog.fileSelected.emit(str(path))
        dialog.close()

    def error(self):
        self.until(self.window.error.isVisible)
        text = self.window.error.message.text()
        self.click(self.window.error.buttons["Dismiss"])
        return text


@pytest.fixture
def dashboard(qtbot, tmp_path):
    """Opens a window on a config of these steps, or on a file."""
    operators = []

    def open_window(*steps, path=None, **changes):
        path = path or config_file(tmp_path, *steps, **changes)
        operators.append(Operator(qtbot, path, tmp_path / "layout.ini"))
        return operators[-1]

    yield open_window
    for operator in operators:
        operator.window.timer.stop()
        operator.app.close()
        operator.window.deleteLater()


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """A finished run: a calibration, source 1 alone, and a pair."""
    steps = SHORT_SCAN, ALONE | {"duration": "1 s"}, PAIR | {"duration": "1 s"}
    report, _, _ = finished(config_for(tmp_path_factory.mktemp("runs"), *steps))
    return report.recording


@pytest.fixture
def calibrated(dashboard, recording):
    """A connected window whose config names a calibration."""
    operator = dashboard(plan={"calibration": str(recording.folder / "calibration.json")})
    operator.connect()
    operator.until(lambda: operator.app.state.calibration)
    return operator
