"""What is wrong in a config, and at which key."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .errors import InputError
from .units import TYPED

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_MOST_REPORTED = 20
_PLAIN_MESSAGES = {
    "missing": "is required",
    "extra_forbidden": "unknown key",
    "model_type": "expected 'key: value' lines here",
    "dict_type": "expected 'key: value' lines here",
    "tuple_type": "expected a list, as in [a, b]",
}


class Problem(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in self.place)
        return f"{key.lstrip('.')}: {self.message}" if key else self.message


class ConfigError(InputError):
    """All the problems found, one a line; `where` holds each one's file and line, if known."""

    def __init__(self, problems: list[Problem], where: list[str] | None = None) -> None:
        self.problems = problems
        prefixes = where or [""] * len(problems)
        lines = [f"{prefix}{problem}" for prefix, problem in zip(prefixes, problems, strict=True)]
        if len(lines) > _MOST_REPORTED:
            lines[_MOST_REPORTED:] = [f"and {len(lines) - _MOST_REPORTED} more"]
        super().__init__("\n".join(lines))


def validate(model: type[Model], typed: Any, at: Place = ()) -> Model:
    """Read values as typed in YAML, with units. `at` is where they stand in a larger config."""
    try:
        return model.model_validate(typed, context=TYPED, by_name=False, extra="forbid")
    except ValidationError as error:
        problems = [
            Problem(at + tuple(_place(details, typed)), _message(details))
            for details in error.errors()
        ]
        # A list whose items failed is also reported as too short, which is only noise.
        parents = {problem.place[:n] for problem in problems for n in range(len(problem.place))}
        raise ConfigError([p for p in problems if p.place not in parents]) from None


def _place(details: ErrorDetails, typed: Any) -> Iterator[str | int]:
    """pydantic's location, less the names that it gives to the members of a union."""
    *path, last = (*details["loc"], None)
    if details["type"] == "at_key":
        last = details.get("ctx", {})["key"]
    elif details["type"] == "missing":
        last = path.pop()
    for part in path:
        if isinstance(typed, dict):
            children = {str(key).casefold(): value for key, value in typed.items()}
        else:
            children = {str(i): v for i, v in enumerate(typed if isinstance(typed, list) else ())}
        if str(part).casefold() in children:
            typed = children[str(part).casefold()]
            yield part if part is not None else ""
    if last is not None:
        yield last


def _message(details: ErrorDetails) -> str:
    if details["type"] in _PLAIN_MESSAGES:
        return _PLAIN_MESSAGES[details["type"]]
    message = details["msg"].removeprefix("Value error, ").replace(" after validation", "")
    if message.startswith("Input should"):
        given = "nothing" if details["input"] is None else f"'{str(details['input'])[:60]}'"
        return f"{message.removeprefix('Input ').split(', unable')[0]}, but is {given}"
    return message
