"""Rig assembly, the event stream, the sequencer, the live engine and all files."""
