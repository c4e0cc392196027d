"""What a calibration can resolve, before measuring."""

from .blind_spots import KINDS, SpotMap, SpotWatch
from .outlook import Outlook, Question
from .planner import plan
from .trials import Study

__all__ = ["KINDS", "Outlook", "Question", "SpotMap", "SpotWatch", "Study", "plan"]
