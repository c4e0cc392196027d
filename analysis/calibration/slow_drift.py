"""Slow random wander, as straight lines between knots in time, and how large a scan shows it is."""

import numpy as np

_USUAL_MEMORY_S = 100.0
_MEMORY_SPREAD = 1.2  # of its log, beforehand
_LEAK = 0.04  # per dwell between two knots; with it, known drifts are recovered without bias
_ABOUT_LINES = 0.15  # about 2/15 for a random walk, times the knots' spacing over the memory
_SIZES = np.linspace(-3.0, 5.0, 49)  # logs of a standard deviation over its usual value


class SlowDrift:
    """Independent Ornstein-Uhlenbeck processes that share one memory.

    `usual` holds the variances expected beforehand, and `spread` how far the logs of their roots
    may be off. Heavy tails let a scan overrule them.
    """

    def __init__(self, time_s: np.ndarray, usual: np.ndarray, spread: np.ndarray) -> None:
        self.usual, self.variance = usual.copy(), usual.copy()
        self.log_error = np.zeros_like(usual)  # of the variance
        self._log_prior = -4.5 * np.log1p((_SIZES / spread[..., None]) ** 2 / 8)
        duration = max(float(np.ptp(time_s)), 1e-9)
        knots = np.linspace(0, duration, int(np.clip(len(time_s) // 8, 4, 20)))
        distance = np.abs(np.subtract.outer(time_s - time_s.min(), knots))
        self.hats = np.maximum(1 - distance / knots[1], 0)

        memories = np.geomspace(knots[1] / 2, max(2 * duration, 3 * _USUAL_MEMORY_S), 7)
        self._memories_s, self._spacing_s = memories, knots[1]
        self._memory_prior = -0.5 * (np.log(memories / _USUAL_MEMORY_S) / _MEMORY_SPREAD) ** 2
        self._correlations = np.exp(-np.abs(knots[:, None] - knots) / memories[:, None, None])
        self._unresolved = _LEAK * len(time_s) / len(knots) * knots[1] / memories
        self._memory = int(self._memory_prior.argmax())

    @property
    def memory_s(self) -> float:
        return float(self._memories_s[self._memory])

    def between_knots(self) -> np.ndarray:
        """The variance of a process about the straight lines that fit it best."""
        return self.variance * _ABOUT_LINES * self._spacing_s / self.memory_s

    def precision(self) -> np.ndarray:
        """Of each process's values at the knots."""
        return np.linalg.inv(self._correlations[self._memory]) / self.variance[..., None, None]

    def unresolved(self) -> np.ndarray:
        """Wander between knots, as the variance of independent errors that do as much harm."""
        return self.variance * self._unresolved[self._memory]

    def learn(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        """Given the posterior of the values at the knots, weigh every size and memory afresh."""
        inverse = np.linalg.inv(covariance)
        information, pull = inverse - self.precision(), inverse @ mean[..., None]
        variances = self.usual[..., None] * np.exp(2 * _SIZES)
        logs = {}
        for memory in range(max(self._memory - 1, 0), min(self._memory + 2, 7)):
            root = np.linalg.cholesky(self._correlations[memory])
            seen, axes = np.linalg.eigh(root.T @ information @ root)
            along = (axes * (root.T @ pull)).sum(axis=-2)[..., None, :] ** 2
            gain = 1 + variances[..., None] * np.maximum(seen, 0)[..., None, :]
            fit = variances[..., None] * along / gain - np.log(gain)
            logs[memory] = 0.5 * fit.sum(axis=-1) + self._log_prior
        self._memory = max(
            logs, key=lambda m: np.logaddexp.reduce(logs[m], -1).sum() + self._memory_prior[m]
        )
        weights = np.exp(logs[self._memory] - logs[self._memory].max(axis=-1, keepdims=True))
        weights /= weights.sum(axis=-1, keepdims=True)
        size = weights @ _SIZES
        self.log_error = 2 * np.sqrt(np.maximum(weights @ _SIZES**2 - size**2, 0))
        # Processes that mimic each other all move at once, so a full step would overshoot.
        self.variance = self.variance**0.3 * (self.usual * np.exp(2 * size)) ** 0.7
