"""A plan's outlook, drawn."""

from ..analysis.planning import Outlook
from .figure import Figure
from .plots.planning import duration_plot, paper_plot, precision_plot, spots_plot, verdicts_plot


def outlook_figures(outlook: Outlook) -> list[Figure]:
    asked = outlook.question
    title = f"Pairs at {asked.centroid_um:g} µm with q = {asked.q:g}, in {asked.duration_s:g} s"
    reach = Figure("sensitivity", title, outlook.simulated)
    reach.draw_row(
        {
            "Best case: known separation, no drift": paper_plot(outlook),
            f"Verdicts of the {outlook.model} model, with drift": verdicts_plot(outlook),
            "What averaging gains": duration_plot(outlook),
        }
    )
    spots = Figure("blind-spots", "Pairs that one source can imitate", outlook.simulated)
    spots.draw_row({name.capitalize(): spots_plot(each) for name, each in outlook.maps.items()})
    precision = Figure("precision", "Expected precision", outlook.simulated)
    precision.draw_column([precision_plot(outlook)])
    return [reach, spots, precision]
