"""The traces' memory."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spadelab.gui.model.envelope import Envelope


@given(st.lists(st.integers(-9000, 9000).filter(bool), min_size=1, max_size=20))
def test_the_envelope_holds_every_extreme_and_every_gap(sizes):
    envelope, rng = Envelope(2, rate_hz=1000, span_s=6), np.random.default_rng(0)
    history = [np.full((2, 6000), np.nan, np.float32)]
    for size in sizes:
        block = rng.standard_normal((2, abs(size)), dtype=np.float32)
        if size < 0:
            envelope.skip(-size)
            block[:] = np.nan
        else:
            envelope.add(block)
        history.append(block)
    samples = np.concatenate(history, axis=1)
    columns = samples[:, : samples.shape[1] // 12 * 12][:, -6000:].reshape(2, 500, 12)
    lows, highs = envelope.columns(500)
    # Of a block longer than the span, only the span is kept.
    np.testing.assert_array_equal(lows[:, 1:], np.fmin.reduce(columns, axis=2)[:, 1:])
    np.testing.assert_array_equal(highs[:, 1:], np.fmax.reduce(columns, axis=2)[:, 1:])
