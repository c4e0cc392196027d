"""Devices as they are on the wire, served on loopback from the one simulated bench."""
