"""Each kind of step, as the points that carry it out."""
