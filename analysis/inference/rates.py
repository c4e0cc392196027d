"""A counted rate, with its uncertainty."""

from typing import NamedTuple

_TAIL = 0.025


class Rate(NamedTuple):
    hits: int
    trials: int

    @property
    def value(self) -> float:
        return self.hits / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's exact one, at 95 %."""
        from scipy.special import betaincinv

        hits, misses = self.hits, self.trials - self.hits
        low = betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
        high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0
        return float(low), float(high)

    def to_json(self) -> dict[str, float]:
        low, high = self.interval
        return {"rate": self.value, "low": low, "high": high, "trials": self.trials}

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.0%} ({low:.0%} to {high:.0%}; {self.hits} of {self.trials})"
