"""The dashboard's memory over half an hour of recording and judging."""

import psutil
from dashboard import wait, watching_a_pair
from harness import Row, main

SOAK_MINUTES = 30


def measure():
    """The live views take turns, so that each of them has the chance to leak."""
    sizes_mb = []
    with watching_a_pair() as window:
        for _ in range(SOAK_MINUTES):
            for name, duration_s in (("Align", 25), ("Runs", 5), ("Discriminate", 30)):
                window.show_view(name)
                wait(duration_s)
            sizes_mb.append(psutil.Process().memory_info().rss / 1e6)
    shown = ", ".join(f"{sizes_mb[minute - 1]:.0f}" for minute in (5, 10, 20, SOAK_MINUTES))
    flat = max(sizes_mb[4:]) <= 1.05 * sizes_mb[4]
    yield Row("Dashboard memory after 5, 10, 20 and 30 minutes", "within 5 %", f"{shown} MB", flat)


if __name__ == "__main__":
    main(measure)
