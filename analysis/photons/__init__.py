"""Photon counting: the theory of ideal measurements, and the verdict for a real detector."""

from .bayes import (
    Invariants,
    PriorWindow,
    bayes_factor,
    fitted_invariants,
    free_energy,
    invariants,
    local_free_energy,
    local_statistic,
    mean_counts,
)
from .divergence import blind_separation, kl_divergence, quantum_kl_divergence
from .fisher import fisher_information, quantum_fisher_information
from .measurement import Measurement, Pair, pixel_counts
from .neyman_pearson import photons_needed, power

__all__ = [
    "Invariants",
    "Measurement",
    "Pair",
    "PriorWindow",
    "bayes_factor",
    "blind_separation",
    "fisher_information",
    "fitted_invariants",
    "free_energy",
    "invariants",
    "kl_divergence",
    "local_free_energy",
    "local_statistic",
    "mean_counts",
    "photons_needed",
    "pixel_counts",
    "power",
    "quantum_fisher_information",
    "quantum_kl_divergence",
]
