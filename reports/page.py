"""One self-contained HTML page. It is built as a tree, so text can never turn into markup."""

import base64
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from ..acquisition.storage.spreadsheets import writable
from .figure import Figure
from .plots.numbers import to_csv

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_ROWS = 300


class Badge(str):
    """A verdict or a grade, which a table shows in its colour."""


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    element = SubElement(parent, tag, {key.rstrip("_"): v for key, v in attributes.items()})
    element.text = text and writable(text)
    return element


class Page:
    """`files` gathers the figures and tables that go beside the page."""

    def __init__(self, title: str) -> None:
        self.files: dict[str, bytes] = {}
        self._html = Element("html", lang="en")
        head = _add(self._html, "head")
        _add(head, "meta", charset="utf-8")
        _add(head, "meta", content=_POLICY).set("http-equiv", "Content-Security-Policy")
        _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
        _add(head, "title", title)
        _add(head, "style", Path(__file__).with_name("page.css").read_text(encoding="utf-8"))
        self._body = _add(self._html, "body")
        _add(self._body, "h1", title)
        self._contents = _add(self._body, "nav")

    def section(self, heading: str) -> None:
        anchor = heading.lower().replace(" ", "-")
        _add(self._contents, "a", heading, href=f"#{anchor}")
        _add(self._body, "h2", heading, id=anchor)

    def text(self, text: str, style: str = "") -> None:
        _add(self._body, "p", text, class_=style)

    def listing(self, summary: str, text: str) -> None:
        details = _add(self._body, "details")
        _add(details, "summary", summary)
        _add(details, "pre", text)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """Empty ones are left out."""
        terms = _add(self._body, "dl")
        for name, value in facts.items():
            if value not in (None, ""):
                _add(terms, "dt", name)
                _add(terms, "dd", str(value))

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        rows = list(rows)
        table = _add(_add(self._body, "div", class_="wide"), "table")
        head, body = _add(_add(table, "thead"), "tr"), _add(table, "tbody")
        for heading in headings:
            _add(head, "th", heading)
        for row in rows[:_MOST_ROWS]:
            line = _add(body, "tr")
            for value in row:
                if isinstance(value, Badge):
                    _add(_add(line, "td"), "span", value, class_=f"badge {value}")
                else:
                    text = _shown(value)
                    _add(line, "td", text, class_="long" if len(text) > 40 else "")
        if len(rows) > _MOST_ROWS:
            self.text(f"These are the first {_MOST_ROWS} of {len(rows):,} rows.", "aside")

    def numbers(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.files[f"{name}.csv"] = to_csv(rows)
        self._links(_add(self._body, "p", "All numbers: ", class_="aside"), [f"{name}.csv"])

    def figure(self, figure: Figure, caption: str) -> None:
        files = figure.files(("svg", "pdf", "csv"))
        self.files |= files
        picture = base64.b64encode(files[f"{figure.name}.svg"]).decode()
        holder = _add(self._body, "figure")
        _add(holder, "img", src=f"data:image/svg+xml;base64,{picture}", alt=figure.title)
        self._links(_add(holder, "figcaption", f"{caption} "), files)

    def render(self) -> bytes:
        return b"<!doctype html>\n" + tostring(self._html, encoding="utf-8", method="html")

    @staticmethod
    def _links(parent: Element, names: Iterable[str]) -> None:
        for name in names:
            _add(parent, "a", name, href=name).tail = " "


def _shown(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)
