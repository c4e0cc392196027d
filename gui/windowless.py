"""`spadelab-dashboard [CONFIG]`, which has no console on Windows, so a box shows any error."""

import sys
import traceback

from ..config.errors import SpadelabError


def main() -> int:
    from PyQt6.QtCore import Qt
    from PyQt6.QtWidgets import QApplication, QMessageBox

    from .display import why_no_window

    if reason := why_no_window():
        sys.exit(f"error: {reason}")
    try:
        from ..config.loading import find_config
        from .launch import open_dashboard

        return open_dashboard(None, find_config(sys.argv[1] if sys.argv[1:] else "demo"))
    except Exception as error:
        application = QApplication.instance() or QApplication(["spadelab"])
        box = QMessageBox(QMessageBox.Icon.Critical, application.applicationName(), str(error))
        box.setTextFormat(Qt.TextFormat.PlainText)
        if not isinstance(error, SpadelabError):
            box.setDetailedText(traceback.format_exc())
        box.exec()
        return 1


if __name__ == "__main__":
    sys.exit(main())
