"""One result on standard output: a line of JSON for programs, or text for people."""

import json
from typing import Any

from ...acquisition.offline.results import describe, describe_briefly


def print_result(result: dict[str, Any], as_json: bool, brief: bool = False) -> None:
    if as_json:
        print(json.dumps(result, allow_nan=False), flush=True)
    else:
        print(describe_briefly(result) if brief else describe(result), flush=True)
