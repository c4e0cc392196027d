"""Line icons on a grid of 24, drawn in the theme's colours."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QIcon, QPainter, QPixmap
from PyQt6.QtSvg import QSvgRenderer

from . import theme

_PATHS = {
    "Rig": "M3 7h4m4 0h10M3 17h10m4 0h4M9 5a2 2 0 1 0 .01 0M15 15a2 2 0 1 0 .01 0",
    "Align": "M12 5a7 7 0 1 0 .01 0M12 2v6m0 8v6M2 12h6m8 0h6",
    "Calibrate": "M3 4v16h18M6 17c4 0 3-11 7-11s3 11 7 11",
    "Discriminate": "M8.5 6.5a5.5 5.5 0 1 0 .01 0M15.5 6.5a5.5 5.5 0 1 0 .01 0",
    "Sweep": "M3 4v16h18M8 5v6M13 9v6M18 13v4M6.5 8h3M11.5 12h3M16.5 15h3",
    "Plan": "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14",
    "Runs": "M12 4a8 8 0 1 0 .01 0M12 8v4.5l3 2",
    "Export": "M12 4v11M8 11l4 4 4-4M5 19h14",
    "Log": "M5 7h14M5 12h14M5 17h9",
    "Theme": "M12 5a7 7 0 1 0 .01 0M12 5v14M12 9h6M12 12h7M12 15h6",
}
_SIDE_PX = 96


def icon(name: str) -> QIcon:
    made = QIcon()
    for role, state in (("muted", QIcon.State.Off), ("blue", QIcon.State.On)):
        drawing = (
            f'<svg viewBox="0 0 24 24"><path d="{_PATHS[name]}" fill="none" stroke-width="1.6" '
            f'stroke="{theme.colour(role).name()}" stroke-linecap="round" '
            'stroke-linejoin="round"/></svg>'
        )
        picture = QPixmap(_SIDE_PX, _SIDE_PX)
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            QSvgRenderer(drawing.encode()).render(painter)
        made.addPixmap(picture, QIcon.Mode.Normal, state)
    return made
