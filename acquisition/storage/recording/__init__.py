"""Runs on disk: crash-proof HDF5 segments, their writer and their reader."""

from .reader import Recording, find_runs

__all__ = ["Recording", "find_runs"]
