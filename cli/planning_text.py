"""What `plan` and `power` print for people."""

import math
from typing import Any


def describe_power(result: dict[str, Any]) -> str:
    needed, blind = result["photons_needed"], result["blind_separation"]
    quantum = result["quantum_kl_divergence"]
    lines = {
        "Power": f"{result['power']:.6f} with {result['photons']:,} photons "
        f"at alpha = {result['alpha']:g}",
        f"Photons for power {result['target']:g}": f"{needed:,}" if needed else "over 1e12",
        "KL divergence": f"{result['kl_divergence']:.4g} per photon",
        "Quantum limit": f"{quantum:.4g} per photon" if math.isfinite(quantum) else "infinite",
        "Blind separation": f"{blind:.4g} sigma" if blind else "none",
        "Singular invariants": f"lambda = {result['lambda']:.3g}, m = {result['multiplicity']}",
    }
    if "free_energy" in result:
        exact, local = result["free_energy"], result["local_free_energy"]
        lines["Free energy"] = f"{exact:.5g} exact, {local:.5g} local"
        factor = f"{math.exp(-exact):.4g}" if exact > -700 else "over 1e300"
        lines["Bayes factor for two"] = factor
    if "local_statistic" in result:
        lines["Local statistic J"] = f"{result['local_statistic']:.7g}"
    return f"{result['scheme']}, {result['placement']}\n{_aligned(lines)}"


def _aligned(lines: dict[str, str]) -> str:
    width = max(map(len, lines))
    return "\n".join(f"  {name:<{width}}  {text}" for name, text in lines.items())
