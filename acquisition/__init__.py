"""Rig assembly, the event stream, the sequencer, the live engine and all files.

The names here are the API for scripts and notebooks. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..analysis.calibration import Calibration as Calibration
    from ..config.analysis import AnalysisSettings as AnalysisSettings
    from ..config.errors import InputError as InputError
    from ..config.errors import SpadelabError as SpadelabError
    from ..config.loading import load_config as load_config
    from .calibrations import load_calibration as load_calibration
    from .calibrations import save_calibration as save_calibration
    from .offline import analyze as analyze
    from .recording import Recording as Recording
    from .replay import Replay as Replay
    from .results import Result as Result
    from .results import Results as Results
    from .scripting import resume as resume
    from .scripting import run as run
    from .session import Session as Session
    from .tables.table import DataWarning as DataWarning

_HOMES = {
    "AnalysisSettings": "..config.analysis",
    "Calibration": "..analysis.calibration",
    "DataWarning": ".tables.table",
    "InputError": "..config.errors",
    "Recording": ".recording",
    "Replay": ".replay",
    "Result": ".results",
    "Results": ".results",
    "Session": ".session",
    "SpadelabError": "..config.errors",
    "analyze": ".offline",
    "load_calibration": ".calibrations",
    "load_config": "..config.loading",
    "resume": ".scripting",
    "run": ".scripting",
    "save_calibration": ".calibrations",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return list(_HOMES)
