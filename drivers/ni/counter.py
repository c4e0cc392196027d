"""An NI card's counters as the digitizer. The analog inputs' clock marks the ends of their bins."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...config.channels import SignalUnit
from ..links import on_error
from ..protocols import LARGEST_COUNT, DriverContext, Identity
from .digitizer import NiDigitizer
from .link import NiLink
from .options import CounterOptions, NiCounterOptions

if TYPE_CHECKING:
    import nidaqmx


class _Counter:
    """NI allows one counter in a task. It gives a running total, which wraps round at 32 bits."""

    def __init__(self, name: str, card: NiCounterOptions, wired: CounterOptions) -> None:
        self._card, self._wired = card, wired
        self.link = NiLink(name, card, wired.counter)
        self._total = np.zeros(1, np.uint32)

    def connect(self, rate_hz: float) -> None:
        from nidaqmx.constants import AcquisitionType

        device, wired = self._card.device, self._wired
        with self.link.opening() as (task, _):
            channel = task.ci_channels.add_ci_count_edges_chan(f"{device}/{wired.counter.lower()}")
            channel.ci_count_edges_term = f"/{device}/{wired.pin.upper()}"
            clock = f"/{device}/ai/SampleClock"
            task.timing.cfg_samp_clk_timing(rate_hz, clock, sample_mode=AcquisitionType.CONTINUOUS)
            task.in_stream.input_buf_size = self._card.buffer_rows(rate_hz)

    def read(self, rows: int) -> NDArray:
        from nidaqmx.stream_readers import CounterReader

        totals = np.empty(rows, np.uint32)
        with self.link.task() as task:
            reader = CounterReader(task.in_stream)
            reader.verify_array_shape = False
            reader.read_many_sample_uint32(totals, rows, self._card.timeout_s)
        counts, self._total = np.diff(totals, prepend=self._total), totals[-1:]
        return np.minimum(counts, LARGEST_COUNT)


class NiCounter(NiDigitizer):
    """The first bin after a start has no beginning, and goes with the disturbed samples."""

    Options = NiCounterOptions
    unit: SignalUnit = "counts"

    def __init__(self, options: NiCounterOptions, context: DriverContext) -> None:
        super().__init__(options, context)
        self._wiring = options.counters
        self._counters = [_Counter(context.name, options, w) for w in options.counters.values()]
        self.channels = (*options.counters, *options.channels)
        self._begin_afresh()
        self.clip_v |= dict.fromkeys(options.counters, LARGEST_COUNT)

    def connect(self) -> Identity:
        with on_error(self.close):
            identity = super().connect()
            for counter in self._counters:
                counter.connect(self.rate_hz)
        wiring = {f"{name}_input": f"{w.pin} {w.counter}" for name, w in self._wiring.items()}
        return dataclasses.replace(identity, details={**identity.details, **wiring})

    def close(self) -> None:
        super().close()
        for counter in self._counters:
            counter.link.close()

    def _links(self) -> list[NiLink]:
        """The counters start first and wait for the clock, so that all begin at one tick."""
        return [*(counter.link for counter in self._counters), *super()._links()]

    def _configure(self, task: "nidaqmx.Task") -> None:
        if not self._options.channels:  # the clock runs only for a task that reads something
            task.ai_channels.add_ai_voltage_chan(f"{self._options.device}/ai0")
        super()._configure(task)

    def _fetch(self, rows: int) -> NDArray[np.floating]:
        volts = super()._fetch(rows)
        return np.column_stack([*(counter.read(rows) for counter in self._counters), volts])
