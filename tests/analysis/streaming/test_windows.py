import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spadelab.analysis.streaming.pieces import Samples
from spadelab.analysis.streaming.windows import Windower

from support.simulated_rigs import discriminator, new_rig
from support.verdict_study import CHANNELS


def case_of(*parts):
    """One scene, whose stages were away between its parts."""
    pieces = [Samples(10 * n + np.arange(len(p)) / 1e4, p, True) for n, p in enumerate(parts)]
    (window,) = Windower(CHANNELS, 1e4).cut(pieces, one_scene=True)
    return window.case(discriminator(), None)


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), min_size=1), st.integers(2, 20))
def test_windows_are_whole_in_order_and_span_no_break(blocks, rows):
    pieces, stretches, end = [], [[]], 0
    for count, after_break in blocks:
        index = end + 5 * after_break + np.arange(count)
        pieces.append(Samples(index / 10, index[:, None], after_break))
        stretches += [[]] * after_break
        stretches[-1] += index.tolist()
        end = index[-1] + 1
    right = [s[at : at + rows] for s in stretches for at in range(0, len(s) - rows + 1, rows)]
    found = list(Windower(["HG00"], 10, window_s=rows / 10, keep_rows=rows).cut(pieces))
    assert [np.concatenate(window.kept).ravel().tolist() for window in found] == right
    assert [window.time_s(0) for window in found] == [each[0] / 10 for each in right]


@pytest.mark.parametrize("share", [0.03, 0.5, 0.95])
@pytest.mark.parametrize("then", [{}, {1: (-10, 0.5)}, {1: (0, 1)}, {1: (-5, 0.5), 2: (15, 0.5)}])
def test_a_change_is_found_and_timed(then, share):
    rig = new_rig()
    first = rig.shine({1: (-10, 0.5), 2: (10, 0.5)}, 0.2 * share).samples
    case = case_of(np.vstack([first, rig.shine(then, 0.2 * (1 - share)).samples]))
    assert case.changes_s == [pytest.approx(0.2 * share, abs=0.001)]
    assert (case.assess().verdict, case.assess().reason.code) == ("misfit", "scene_changed")


def test_hum_a_slow_creep_and_a_lone_spike_are_no_change():
    samples = new_rig().single(1, 5.0, duration_s=0.5).samples
    time_s = np.arange(len(samples))[:, None] / 1e4
    spiked = samples.copy()
    spiked[2000, 1] += 0.05
    for rows in (100, 300, 5000):
        assert not case_of((samples + 0.02 * np.sin(2 * np.pi * 50 * time_s))[:rows]).changes
    assert not case_of(samples * (1 + time_s)).changes and not case_of(spiked).changes


def test_stages_may_land_a_little_elsewhere_between_parts_but_not_far():
    rig = new_rig()

    def pair(first_um, second_um):
        return rig.shine({1: (first_um, 0.5), 2: (second_um, 0.5)}, 0.1).samples

    assert not case_of(pair(-30, 30), pair(-30.6, 30.6), pair(-29.4, 30.6)).changes
    assert case_of(pair(-30, 30), pair(-30, 45)).changes_s == [pytest.approx(10, abs=0.001)]
