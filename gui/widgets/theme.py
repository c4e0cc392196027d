"""Colours, sizes and the style sheet. The hues are Okabe and Ito's, safe for colour-blind eyes."""

import functools
from types import SimpleNamespace

from PyQt6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PyQt6.QtWidgets import QApplication, QWidget

from ...config.channels import describe

# Each role's colour in the dark and in the light theme.
_ROLES = {
    "page": ("#0e1218", "#eef1f5"),
    "bar": ("#12171f", "#ffffff"),
    "card": ("#171d27", "#ffffff"),
    "field": ("#0f141b", "#f6f8fa"),
    "raised": ("#242d3b", "#e9edf2"),
    "line": ("#283242", "#d9dfe7"),
    "text": ("#e7ecf3", "#18212e"),
    "muted": ("#94a1b3", "#566375"),
    "faint": ("#586578", "#a0aab8"),
    "on_colour": ("#08111a", "#ffffff"),
    "blue": ("#56b4e9", "#0072b2"),
    "orange": ("#f0a828", "#b87400"),
    "green": ("#2fcf9f", "#00805d"),
    "red": ("#ff7d45", "#c94f00"),
    "purple": ("#dd92bd", "#b0568a"),
    "yellow": ("#f0e442", "#857a00"),
    "stop": ("#d5352b", "#c92a20"),
}
LEVEL_ROLES = {"note": "blue", "warning": "orange", "error": "red"}
_PORT_ROLES = {
    (0, 0): "text", (1, 0): "blue", (0, 1): "orange", (2, 0): "green", (0, 2): "purple",
}  # fmt: skip

_FAMILIES = ["Inter", "Segoe UI", "SF Pro Text", "Noto Sans", "Liberation Sans", "DejaVu Sans"]
_MONO_FAMILIES = ["Consolas", "Menlo", "DejaVu Sans Mono"]
_FULL_SIZE_SCREEN_PX = 1080


look = SimpleNamespace(dark=True, scale=1.0)


def colour(role: str, alpha: float = 1.0) -> QColor:
    return _colour(_ROLES[role][not look.dark], alpha)


@functools.lru_cache(maxsize=512)
def _colour(name: str, alpha: float) -> QColor:
    shade = QColor(name)
    shade.setAlphaF(alpha)
    return shade


def channel_role(name: str) -> str:
    channel = describe(name)
    return _PORT_ROLES.get(channel.mode, "yellow") if channel.role == "port" else "muted"


def softened(role: str, share: float = 0.72) -> QColor:
    """For large areas. It is opaque, since blending would double the time to draw them."""
    pairs = zip(colour(role).getRgb(), colour("card").getRgb(), strict=True)
    return QColor(*(round(share * (own or 0) + (1 - share) * (card or 0)) for own, card in pairs))


def px(size: float) -> int:
    """A length that grows on a large screen which the system itself does not scale."""
    return round(size * look.scale)


def font(size: float = 13, bold: bool = False, mono: bool = False) -> QFont:
    return _font(max(1, px(size)), bold, mono)


@functools.cache
def _font(size_px: int, bold: bool, mono: bool) -> QFont:
    chosen = QFont(_family(mono))
    chosen.setPixelSize(size_px)
    chosen.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return chosen


@functools.cache
def _family(mono: bool) -> str:
    """One that is installed, since an exported SVG names only the first of a list."""
    kinds, installed = QFontDatabase.SystemFont, QFontDatabase.families()
    usual = QFontDatabase.systemFont(kinds.FixedFont if mono else kinds.GeneralFont).family()
    wanted = _MONO_FAMILIES if mono else _FAMILIES
    return next((family for family in wanted if family in installed), usual)


def fit_to_screen(height_px: int) -> None:
    look.scale = max(1.0, int(4 * height_px / _FULL_SIZE_SCREEN_PX) / 4)


def choose(dark: bool) -> None:
    look.dark = dark
    palette, role = QPalette(colour("raised"), colour("page")), QPalette.ColorRole
    for name, parts in {
        "text": (role.WindowText, role.Text, role.ButtonText, role.ToolTipText),
        "field": (role.Base, role.AlternateBase),
        "blue": (role.Highlight,),
        "on_colour": (role.HighlightedText,),
        "muted": (role.PlaceholderText,),
    }.items():
        for part in parts:
            palette.setColor(part, colour(name))
            if name == "text":
                palette.setColor(QPalette.ColorGroup.Disabled, part, colour("faint"))
    QApplication.setPalette(palette)


def dress(widget: QWidget) -> bool:
    """Gives a widget, and all within it, the chosen theme. False if it had it already."""
    sheet = _style_sheet()
    if outdated := widget.styleSheet() != sheet:
        widget.setStyleSheet(sheet)
    return outdated


def _style_sheet() -> str:
    c = {role: colour(role).name() for role in _ROLES}

    def wash(role: str, alpha: float) -> str:
        return colour(role, alpha).name(QColor.NameFormat.HexArgb)

    tones = "".join(
        f"""
        QLabel[tone="{role}"] {{ color: {c[role]}; }}
        QLabel#badge[tone="{role}"] {{ background: {wash(role, 0.15)}; }}
        QFrame#banner[tone="{role}"] {{ background: {softened(role, 0.2).name()};
            border-top: 2px solid {c[role]}; }}"""
        for role in ("muted", "blue", "orange", "green", "red", "purple", "yellow")
    )
    return f"""
    QAbstractButton, QLineEdit, QComboBox, QComboBox QAbstractItemView, QHeaderView, QToolTip {{
        font-family: "{_family(False)}"; font-size: {px(13)}px; }}
    QLabel, QCheckBox {{ color: {c["text"]}; }}
    QLabel:disabled, QCheckBox:disabled {{ color: {c["faint"]}; }}
    QToolTip {{ background: {c["raised"]}; color: {c["text"]}; border: 1px solid {c["line"]};
        padding: {px(4)}px; }}
    #header {{ background: {c["bar"]}; border-bottom: 1px solid {c["line"]}; }}
    #rail {{ background: {c["bar"]}; border-right: 1px solid {c["line"]}; }}
    #log {{ background: {c["bar"]}; border-top: 1px solid {c["line"]}; }}
    #card {{ background: {c["card"]}; border: 1px solid {c["line"]}; border-radius: {px(8)}px; }}
    #badge {{ border-radius: {px(4)}px; padding: {px(3)}px {px(8)}px; }}
    #rail QToolButton {{ border: none; border-radius: {px(8)}px; color: {c["muted"]};
        padding: {px(6)}px 0; font-size: {px(11)}px; }}
    #rail QToolButton:hover, #rail QToolButton:focus {{ background: {c["raised"]}; }}
    #rail QToolButton:checked {{ background: {wash("blue", 0.15)}; color: {c["blue"]}; }}
    QCheckBox::indicator:checked:disabled {{ background: {c["faint"]};
        border-color: {c["faint"]}; }}
    QPushButton {{ background: {c["raised"]}; color: {c["text"]}; border: 1px solid {c["line"]};
        border-radius: {px(5)}px; padding: {px(5)}px {px(11)}px; outline: none; }}
    QPushButton:hover, QPushButton:focus {{ border-color: {c["blue"]}; }}
    QPushButton:pressed {{ background: {c["line"]}; }}
    QPushButton#primary {{ background: {c["blue"]}; border-color: {c["blue"]};
        color: {c["on_colour"]}; font-weight: 600; }}
    QPushButton#primary:focus {{ border-color: {c["text"]}; }}
    QPushButton:disabled, QPushButton#primary:disabled {{ background: transparent;
        border-color: {c["line"]}; color: {c["faint"]}; }}
    QPushButton#stop {{ background: {c["stop"]}; border-color: {c["stop"]}; color: white;
        font-weight: 700; padding: {px(7)}px {px(18)}px; }}
    QPushButton#stop:hover {{ border-color: {c["text"]}; }}
    #segments {{ background: {c["field"]}; border: 1px solid {c["line"]};
        border-radius: {px(6)}px; }}
    #segments QPushButton {{ background: transparent; border: none; color: {c["muted"]};
        padding: {px(3)}px {px(8)}px; border-radius: {px(4)}px; }}
    #segments QPushButton:hover, #segments QPushButton:focus {{ color: {c["text"]}; }}
    #segments QPushButton:checked {{ background: {wash("blue", 0.2)}; color: {c["blue"]}; }}
    #segments QPushButton:disabled {{ color: {c["faint"]}; }}
    #segments QPushButton:checked:disabled {{ background: {c["raised"]}; color: {c["muted"]}; }}
    QLineEdit, QComboBox {{ background: {c["field"]}; color: {c["text"]};
        border: 1px solid {c["line"]}; border-radius: {px(5)}px; padding: {px(3)}px {px(5)}px; }}
    QLineEdit:focus, QComboBox:focus {{ border-color: {c["blue"]}; }}
    QLineEdit:disabled, QComboBox:disabled {{ color: {c["faint"]}; }}
    QLineEdit[tone="red"] {{ border-color: {c["red"]}; }}
    QComboBox {{ padding: {px(3)}px {px(7)}px; combobox-popup: 0; }}
    QComboBox::drop-down {{ border: none; width: {px(18)}px; }}
    QComboBox QAbstractItemView {{ background: {c["raised"]}; color: {c["text"]}; }}
    QCheckBox::indicator {{ width: {px(14)}px; height: {px(14)}px; border-radius: {px(4)}px;
        border: 1px solid {c["faint"]}; background: {c["field"]}; }}
    QCheckBox::indicator:checked {{ background: {c["blue"]}; border-color: {c["blue"]}; }}
    QTextEdit, QPlainTextEdit, QTableView, QScrollArea, #plain {{ background: transparent;
        border: none; color: {c["text"]}; outline: none; }}
    QTableView {{ selection-background-color: transparent; }}
    QTableView::item {{ padding: 0 {px(4)}px 0 {px(2)}px;
        border-bottom: 1px solid {c["line"]}; }}
    QTableView::item:selected {{ background: {wash("blue", 0.18)}; color: {c["text"]}; }}
    QHeaderView, QHeaderView::section {{ background: {c["card"]}; color: {c["muted"]};
        border: none; font-size: {px(11)}px; }}
    QHeaderView::section {{ padding: {px(3)}px {px(5)}px; border-bottom: 1px solid {c["line"]}; }}
    QProgressBar {{ background: {c["raised"]}; border: none; border-radius: {px(2)}px; }}
    QProgressBar::chunk {{ background: {c["blue"]}; border-radius: {px(2)}px; }}
    QSlider {{ min-height: {px(18)}px; }}
    QSlider::groove {{ height: {px(4)}px; background: {c["raised"]}; border-radius: {px(2)}px; }}
    QSlider::sub-page {{ background: {c["blue"]}; border-radius: {px(2)}px; }}
    QSlider::handle {{ background: {c["text"]}; width: {2 * px(5) + px(4)}px; margin: -{px(5)}px 0;
        border-radius: {px(7) - 1}px; }}
    QSlider::handle:disabled, QSlider::sub-page:disabled {{ background: {c["faint"]}; }}
    QAbstractScrollArea::corner {{ background: transparent; border: none; }}
    QScrollBar {{ background: transparent; }}
    QScrollBar:vertical {{ width: {px(8)}px; }}
    QScrollBar:horizontal {{ height: {px(8)}px; }}
    QScrollBar::handle {{ background: {c["faint"]}; border-radius: {px(2)}px; margin: {px(2)}px;
        min-height: {px(24)}px; min-width: {px(4)}px; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page, QSplitter::handle {{ background: transparent; }}
    {tones}"""
