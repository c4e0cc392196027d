"""A streaming rig: the ordered stream, its readers and the engine."""
