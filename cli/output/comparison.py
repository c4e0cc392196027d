"""Several runs as a table in the terminal."""

from ...analysis.inference.hypotheses import VERDICTS
from ...analysis.planning.sweep import summary, tabulate
from ...reports.comparison.runs import TRENDS, Comparison

_HEADINGS = ("floor", "width 1", "width 2", "zero 1", "zero 2", "reach")
_FORMATS = (".1e", ".1f", ".1f", ".2f", ".2f", ".2g")


def describe_comparison(comparison: Comparison) -> str:
    table = [["run", "status", *VERDICTS, *_HEADINGS, ""]]
    for run in comparison.runs:
        row = run.to_json()
        numbers = zip((row[key] for key in TRENDS), _FORMATS, strict=True)
        table.append(
            [run.folder.resolve().name, run.status, *(str(row[each]) for each in VERDICTS)]
        )
        table[-1] += ["" if value is None else format(value, form) for value, form in numbers]
        table[-1].append("[simulated data]" * run.simulated)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines.append("Lengths are in µm, and are those of each run's last calibration.")
    if cells := tabulate(comparison.pooled()):
        lines += ["", f"pooled {summary(cells)}"]
    return "\n".join(lines)
