"""YAML text as plain values that remember their lines."""

import contextlib
import io
import itertools
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from .errors import InputError
from .problems import ConfigError, Place, Problem

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,15})(\.\d{0,15}[1-9]|\.0)?")
_COMMA_NUMBER = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?(?P<unit>\s*[^\W\d].*)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


class Document:
    """`values` holds dicts, lists and scalars. A scalar stays text unless it is plainly a number,
    so that '007' or a date reaches a text field as it was typed."""

    def __init__(self, content: bytes | str, name: str) -> None:
        content = content.encode() if isinstance(content, str) else content
        self.name = name
        self._lines: dict[Place, int] = {}
        if len(content) > MAX_BYTES:
            raise InputError(f"{name}: a config may have at most {MAX_BYTES // 1000} kB")
        # Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
        root = self._compose(content.replace("\u00a0".encode(), b" "))
        if root is None:
            raise InputError(f"{name}: is empty")
        with self.locating():
            self.values = self._read(root, (), root.start_mark.line)

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as file:
                return cls(file.read(MAX_BYTES + 1), str(path))
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None

    @contextlib.contextmanager
    def locating(self) -> Generator[None]:
        """Give file and line to the config problems raised inside."""
        try:
            yield
        except ConfigError as error:
            where = [f"{self.name}, line {self._line(p.place)}: " for p in error.problems]
            raise ConfigError(error.problems, where) from None

    def _line(self, place: Place) -> int:
        folded = _folded(place)
        known = (folded[:length] for length in range(len(folded), -1, -1))
        return next((self._lines[key] for key in known if key in self._lines), 1)

    def _compose(self, content: bytes) -> Node | None:
        try:
            return YAML(typ="safe", pure=True).compose(content)
        except MarkedYAMLError as error:
            mark: Any = error.problem_mark or error.context_mark
            cause = ", ".join(filter(None, (error.context, error.problem)))
            if "'\\t'" in cause:
                cause = "a tab stands here, and YAML allows only spaces"
            raise InputError(f"{self.name}, line {mark.line + 1}: invalid YAML: {cause}") from None
        except ReaderError as error:
            line = content[: error.position].count(b"\n") + 1
            raise InputError(
                f"{self.name}, line {line}: not UTF-8 text; save it as UTF-8"
            ) from None
        except RecursionError:
            raise InputError(f"{self.name}: nested deeper than {MAX_DEPTH} levels") from None
        except YAMLError as error:
            raise InputError(f"{self.name}: invalid YAML: {error}") from None

    def _read(self, node: Any, place: Place, line: int) -> Any:
        self._lines[_folded(place)] = line + 1
        if len(place) > MAX_DEPTH:
            raise ConfigError([Problem(place[:3], f"nested deeper than {MAX_DEPTH} levels")])
        if len(self._lines) > MAX_VALUES:
            raise ConfigError([Problem(place[:1], f"holds more than {MAX_VALUES} values")])
        if isinstance(node, ScalarNode):
            return node.value if node.style else _plain_value(node.value)
        if node.flow_style and (number := _split_at_its_comma(node)):
            advice = f"write {number.replace(',', '.')}, or a space after each comma between items"
            raise ConfigError(
                [Problem(place, f"'{number}' seems to have a decimal comma; {advice}")]
            )
        if isinstance(node, MappingNode):
            return self._read_mapping(node, place)
        return [
            self._read(item, (*place, index), item.start_mark.line)
            for index, item in enumerate(node.value)
        ]

    def _read_mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise ConfigError([Problem(place, "a key must be a plain name")])
            key, line = key_node.value.strip(), key_node.start_mark.line
            values[key] = self._read(value_node, (*place, key), line)
            if key.casefold() in first_lines:
                message = f"duplicate key; it is also on line {first_lines[key.casefold()]}"
                raise ConfigError([Problem((*place, key), message)])
            first_lines[key.casefold()] = line + 1
        if isinstance(values.get("<<"), dict):
            return values.pop("<<") | values
        return values


def to_yaml(values: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 100
    text = io.StringIO()
    yaml.dump(values, text)
    return text.getvalue()


def _split_at_its_comma(node: Node) -> str | None:
    """Within brackets YAML takes every comma for a separator, so [1,5 mm] is 1 and 5 mm."""
    keyed = isinstance(node, MappingNode)
    pairs = list(itertools.pairwise(itertools.chain(*node.value) if keyed else node.value))
    gaps = [b.start_mark.index - a.end_mark.index for a, b in pairs]
    spaced = any(
        a.end_mark.line == b.start_mark.line and gap > 1
        for (a, b), gap in zip(pairs, gaps, strict=True)
    )
    for (a, b), gap in zip(pairs, gaps, strict=True):
        if keyed and any(b is key and value.value != "" for key, value in node.value):
            continue  # a key with a value of its own
        plain = all(isinstance(item, ScalarNode) and not item.style for item in (a, b))
        match = plain and gap == 1 and _COMMA_NUMBER.fullmatch(f"{a.value},{b.value}")
        # [1,2,3] is a list of three; a unit, or spaces elsewhere, tell that this is not.
        if match and (spaced or match["unit"]):
            return match[0]
    return None


def _plain_value(text: str) -> Any:
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return _WORDS.get(text.casefold(), text)


def _folded(place: Place) -> Place:
    return tuple(part.casefold() if isinstance(part, str) else part for part in place)
