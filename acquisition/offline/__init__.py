"""Analysing data that are already there."""
