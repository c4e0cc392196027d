"""Which software made a recording."""

import functools
import json
import platform
from importlib import metadata

_PACKAGES = ("spadelab", "numpy", "scipy", "numba", "h5py", "nidaqmx", "pyserial", "pyvisa")


@functools.cache
def versions() -> dict[str, str]:
    found = {name: metadata.version(name) for name in _PACKAGES}
    origin = json.loads(metadata.distribution("spadelab").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        found["spadelab commit"] = origin["vcs_info"]["commit_id"]
    return found | {"python": platform.python_version(), "system": platform.platform()}
