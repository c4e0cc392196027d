"""Turns a plan into points, and works through them."""
