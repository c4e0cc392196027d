"""Bundled configs, addressed by name wherever a command takes CONFIG."""
