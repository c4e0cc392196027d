"""What the window knows and does, without any widget."""
