"""The one simulated world: optics, drift, detectors and mechanics."""
