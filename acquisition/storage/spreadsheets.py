"""What every CSV file that spadelab writes has in common."""

from typing import Any

SIMULATED_MARK = "# simulated data"


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula. Numbers pass unchanged."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell
