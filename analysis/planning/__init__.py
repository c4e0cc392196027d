"""What a calibration can resolve, before measuring."""

from .outlook import Outlook, Question
from .planner import plan
from .spots import KINDS, SpotMap, SpotWatch
from .trials import Study

__all__ = ["KINDS", "Outlook", "Question", "SpotMap", "SpotWatch", "Study", "plan"]
