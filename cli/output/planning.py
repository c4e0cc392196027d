"""What `plan` and `power` print for people."""

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...analysis.planning import Outlook

_MAP_SIGNS = " ?#"  # resolved, ambiguous, blind


def describe_outlook(outlook: "Outlook") -> str:
    question, paper, verdicts = outlook.question, outlook.paper, outlook.verdicts
    lines = [
        f"Pairs at {question.centroid_um:g} µm with q = {question.q:g}, "
        f"{question.samples:,} samples of {', '.join(outlook.channels)}"
        + "  [simulated data]"
        * outlook.simulated,
        _aligned(outlook.summary() | {"Noise taken from": outlook.noise_origin}),
        f"\nVerdicts of the {outlook.model} model, with drift ({question.trials} scenes each)",
        "  separation     two  undecided  one  misfit",
    ]
    for d, counts in zip(verdicts.separations_um, verdicts.counts, strict=True):
        two, undecided, one, misfit = (counts[v] for v in ("two", "undecided", "one", "misfit"))
        lines.append(f"  {d:7.3g} µm  {two:6}  {undecided:9}  {one:3}  {misfit:6}")
    lines += [
        f"\nBest case: known separation, no drift ({paper.known[0].trials} scenes each)",
        "  separation   Eq. 6  centroid and q known  unknown",
    ]
    rows = zip(paper.separations_um, paper.predicted, paper.known, paper.unknown, strict=True)
    lines += [f"  {d:7.3g} µm  {p:6.3f}  {a.value:20.3f}  {b.value:7.3f}" for d, p, a, b in rows]
    for name, spots in outlook.maps.items():
        lines.append(f"\nBlind (#) and ambiguous (?) pairs, {name}")
        for row in range(len(spots.separations_um) - 1, -1, -3):
            signs = "".join(_MAP_SIGNS[kind] for kind in spots.kinds[:, row])
            lines.append(f"  {spots.separations_um[row]:7.3g} µm |{signs}|")
        left, right = (f"{x:.4g} µm" for x in spots.centroids_um[[0, -1]])
        lines.append(f"{'':13}{left:<15}{'centroid':^13}{right:>15}")
    return "\n".join(lines)


def describe_power(result: dict[str, Any]) -> str:
    needed, blind = result["photons_needed"], result["blind_separation"]
    quantum = result["quantum_kl_divergence"]
    lines = {
        "Power": f"{result['power']:.6f} with {result['photons']:,} photons "
        f"at alpha = {result['alpha']:g}",
        f"Photons for power {result['target']:g}": f"{needed:,}" if needed else "over 1e12",
        "KL divergence": f"{result['kl_divergence']:.4g} per photon",
        "Quantum limit": f"{quantum:.4g} per photon" if math.isfinite(quantum) else "infinite",
        "Fisher information": f"{result['fisher_information']:.4g} per photon and sigma², "
        f"of at most {result['quantum_fisher_information']:.4g}",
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
