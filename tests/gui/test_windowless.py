import sys

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QMessageBox

from spadelab.gui import windowless


def test_with_no_console_a_missing_config_is_told_in_a_box(qapp, monkeypatch, tmp_path):
    shown = []
    monkeypatch.setattr(
        QMessageBox, "exec", lambda box: shown.append((box.text(), box.textFormat()))
    )
    monkeypatch.setattr(sys, "argv", ["spadelab-dashboard", str(tmp_path / "gone.yaml")])
    with monkeypatch.context() as patch:
        for stream in ("stdin", "stdout", "stderr"):
            patch.setattr(sys, stream, None)
        assert windowless.main() == 1
    ((text, form),) = shown
    assert "gone.yaml: no such config" in text and form == Qt.TextFormat.PlainText
