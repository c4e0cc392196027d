"""While a run only waits, its recording keeps a glimpse of the signal every few seconds."""

from ..events import Block, Event, Gap, Listener, Mark, SlowReading

WAITING = "waiting"
"""The name of an idle mark whose samples may be thinned."""
KEPT_BLOCKS = 1 / 100  # a twentieth of a second in every five
_WHOLE_BLOCKS = 40  # the first two seconds, which show the light settling


class Thinner:
    """Passes events on, with a gap marked `thinned` in place of the samples that it leaves out."""

    def __init__(self, onward: Listener) -> None:
        self._onward = onward
        self._blocks_waited: int | None = None
        self._left_out: Gap | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, Mark):
            self._blocks_waited = 0 if (event.kind, event.name) == ("idle", WAITING) else None
        if isinstance(event, Block) and self._blocks_waited is not None:
            self._blocks_waited += 1
            if self._blocks_waited > _WHOLE_BLOCKS and self._blocks_waited % round(1 / KEPT_BLOCKS):
                empty = Gap(sample=event.sample, lost=0, cause=WAITING, thinned=True)
                self._left_out = self._left_out or empty
                self._left_out.lost += len(event.values)
                return
        if self._left_out:
            if isinstance(event, SlowReading) or not event.recorded:
                return
            gap, self._left_out = self._left_out, None
            self._onward(gap)
        self._onward(event)
