"""Rig assembly, the event stream, the sequencer, the live engine and all files.

The names here are the API for scripts and notebooks. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..analysis.calibration.fitted import Calibration as Calibration
    from ..config.analysis import AnalysisSettings as AnalysisSettings
    from ..config.errors import InputError as InputError
    from ..config.errors import SpadelabError as SpadelabError
    from ..config.loading import load_config as load_config
    from .datasets import to_dataset as to_dataset
    from .datasets import to_frame as to_frame
    from .lab import Lab as Lab
    from .offline.analyzer import analyze as analyze
    from .offline.results import Result as Result
    from .offline.results import Results as Results
    from .replay import Replay as Replay
    from .scripting import resume as resume
    from .scripting import run as run
    from .session import Session as Session
    from .storage.calibrations import load_calibration as load_calibration
    from .storage.calibrations import save_calibration as save_calibration
    from .storage.recording import Recording as Recording
    from .storage.tables.table import DataWarning as DataWarning

_HOMES = {
    "AnalysisSettings": "..config.analysis",
    "Calibration": "..analysis.calibration",
    "DataWarning": ".storage.tables.table",
    "InputError": "..config.errors",
    "Lab": ".lab",
    "Recording": ".storage.recording",
    "Replay": ".replay",
    "Result": ".offline.results",
    "Results": ".offline.results",
    "Session": ".session",
    "SpadelabError": "..config.errors",
    "analyze": ".offline.analyzer",
    "load_calibration": ".storage.calibrations",
    "load_config": "..config.loading",
    "resume": ".scripting",
    "run": ".scripting",
    "save_calibration": ".storage.calibrations",
    "to_dataset": ".datasets",
    "to_frame": ".datasets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return list(_HOMES)
