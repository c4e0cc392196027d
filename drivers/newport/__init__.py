"""Newport's motion controllers."""
