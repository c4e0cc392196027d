"""What a calibration can resolve, before measuring."""
