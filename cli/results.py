"""One result on standard output: a line of JSON for programs, or a few lines for people."""

import json
from typing import Any

_HEADLINES = {
    "one": "ONE SOURCE",
    "two": "TWO SOURCES",
    "undecided": "UNDECIDED",
    "misfit": "MISFIT",
}


def print_result(result: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else describe(result), flush=True)


def describe(result: dict[str, Any]) -> str:
    headline = _HEADLINES[result["verdict"]]
    if result.get("source"):
        headline += f" (source {result['source']})"
    if result.get("simulated"):
        headline += "  [simulated data]"
    return f"{headline}\n  {result['reason']}"
