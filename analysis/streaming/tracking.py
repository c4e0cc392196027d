"""Follows a stream of samples: the latest window, and the whole scene since it last changed."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..calibration.ageing import Timing
from ..discrimination import Discriminator
from ..moments import MomentAccumulator, Moments
from ..reasons import Reason
from ..verdict.assessment import Assessment
from .changes import detector_for

_MAX_STRETCHES = 40  # a long window is kept in about this many parts


class LiveAssessment(NamedTuple):
    window: Assessment
    scene: Assessment
    changed: bool  # without a command; the scene starts afresh from here


class SceneTracker:
    """Make a new one for each commanded scene. Results depend only on the samples and the calls.

    `channels` names the columns of the blocks; by default they are all the discriminator's.
    """

    def __init__(
        self,
        discriminator: Discriminator,
        rate_hz: float,
        clip_v: Mapping[str, float] | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        self._rate_hz, self._clip_v = rate_hz, clip_v
        self._channels = channels or discriminator.data_channels
        self._fresh = self._joined([])  # since the last update
        self._changed = self._moved = False
        self._window: deque[MomentAccumulator] = deque()
        self._scene: MomentAccumulator | None = None
        self._so_far: list[Moments] = []  # of the scene and, once that is longer, of the window
        self._latest: LiveAssessment | None = None
        self.set_discriminator(discriminator)

    def set_discriminator(self, discriminator: Discriminator) -> None:
        """The samples so far are kept, and judged by the new settings from the next update."""
        self.discriminator = discriminator
        self._detector = detector_for(discriminator)
        self._outdated = True

    def add(self, block: np.ndarray) -> None:
        self._fresh.add(block)

    def add_slow(self, values: Mapping[str, float]) -> None:
        self._fresh.add_slow(values)

    def break_window(self) -> None:
        """No window will span this point: a gap in the stream, or references. The scene goes on."""
        self._changed |= self._absorb()
        self._window.clear()
        self._so_far, self._moved = self._so_far[:1], self._scene is not None

    def update(
        self, timing_of: Callable[[int], Timing | None] = lambda rows: None, hurried: bool = False
    ) -> LiveAssessment | None:
        """Assess what has come in. With no samples, both assessments say so, as a misfit.

        `timing_of` says when that many of the latest samples were taken. If `hurried`, only a
        change is looked for, and without one the answer is None. Later answers stay the same.
        """

        def assess(moments: Moments, fault: Reason | None = None) -> Assessment:
            return self.discriminator.assess(moments, timing_of(moments.count), fault)

        fresh, earlier, self._changed = self._fresh, self._changed, False
        if self._absorb() or earlier:
            # These samples straddle the change, so they may look like a pair and are not kept.
            mixed = assess(fresh.moments())
            if mixed.verdict != "misfit":
                mixed = mixed.overruled("undecided", Reason("just_changed"))
            self._latest, self._outdated = LiveAssessment(mixed, mixed, False), False
            return LiveAssessment(mixed, mixed, True)
        if hurried:
            return None
        if self._latest is None or (self._outdated and self._scene):
            window = scene = assess(self._so_far[-1] if self._so_far else fresh.moments())
            if self._so_far[1:]:
                # The scene holds the window, so what is wrong with the one is with the other.
                fault = window.reason if window.verdict == "misfit" else None
                scene = assess(self._so_far[0], fault)
            self._latest, self._outdated = LiveAssessment(window, scene, False), False
        return self._latest

    def _absorb(self) -> bool:
        """Move the fresh samples into window and scene, unless they show a change."""
        fresh = self._fresh
        if not fresh.count:
            return False
        self._fresh, self._outdated = self._joined([]), True
        latest = fresh.moments()
        earlier = zip(self._so_far, (self._moved, False), strict=False)
        if any(self._detector.differs(before, latest, moved) for before, moved in earlier):
            self._window.clear()
            self._scene, self._so_far, self._moved = None, [], False
            return True
        self._scene = self._scene or self._joined([])
        self._scene.extend(fresh)

        wanted = self.discriminator.settings.window_s * self._rate_hz
        if self._window and self._window[-1].count < wanted / _MAX_STRETCHES:
            self._window[-1].extend(fresh)
        else:
            self._window.append(fresh)
        held = sum(each.count for each in self._window)
        while held - self._window[0].count >= wanted - 0.5:
            held -= self._window.popleft().count
        self._so_far = [self._scene.moments()]
        if held < self._scene.count:
            self._so_far.append(self._joined(self._window).moments())
        return False

    def _joined(self, parts: Iterable[MomentAccumulator]) -> MomentAccumulator:
        whole = MomentAccumulator(self._channels, self._rate_hz, self._clip_v)
        for part in parts:
            whole.extend(part)
        return whole
