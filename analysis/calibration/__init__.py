"""Fitting a scan, its error budget, its grade, and how it ages."""

from .fitted import Calibration, CalibrationInfo

__all__ = ["Calibration", "CalibrationInfo"]
