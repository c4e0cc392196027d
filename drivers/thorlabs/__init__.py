"""Thorlabs' K-Cubes and power meters."""
