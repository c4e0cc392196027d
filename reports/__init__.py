"""Figures, the HTML report and the papers' figures."""
