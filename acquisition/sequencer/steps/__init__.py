"""Each kind of step, as the points that carry it out. Importing this registers them all."""

from . import calibrating, first_contact, observing, preparing, repeating

__all__ = ["calibrating", "first_contact", "observing", "preparing", "repeating"]
