"""One result on standard output: a line of JSON for programs, or text for people."""

import json
from typing import Any

from ...acquisition.offline.results import describe, describe_briefly
from .text import show


def print_result(result: dict[str, Any], as_json: bool, brief: bool = False) -> None:
    if as_json:
        show(json.dumps(result, allow_nan=False))
    else:
        show(describe_briefly(result) if brief else describe(result))
