"""Device protocols and the drivers for real hardware."""
