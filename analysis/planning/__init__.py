"""What a calibration can resolve, before measuring."""

from .blind_spots import KINDS, SpotMap, SpotWatch
from .outlook import Outlook
from .planner import plan
from .question import Question
from .reach import Reach, reach
from .trials import Study

__all__ = [
    "KINDS",
    "Outlook",
    "Question",
    "Reach",
    "SpotMap",
    "SpotWatch",
    "Study",
    "plan",
    "reach",
]
