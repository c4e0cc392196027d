"""Each kind of step, as the points that carry it out. Importing this registers them all."""

from . import calibrating, observing, preparing, repeating

__all__ = ["calibrating", "observing", "preparing", "repeating"]
