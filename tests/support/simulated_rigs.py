"""Calibrated simulated rigs for the tests of inference. Each call gives a rig of its own."""

import functools

import numpy as np

from spadelab.analysis.calibration import Calibration
from spadelab.analysis.discrimination import Discriminator
from spadelab.analysis.moments import Moments
from spadelab.config.analysis import AnalysisSettings
from spadelab.config.bench import BenchSettings
from spadelab.simulators.synthetic import SyntheticRig

from support.verdict_study import CHANNELS, SETTLED, scan_of
from support.verdict_study import FRESH as FRESH

POSITIONS_UM = np.linspace(-150, 150, 31)


def new_rig(channels=CHANNELS, **bench):
    return SyntheticRig(BenchSettings(**{"drift": SETTLED} | bench), channels)


@functools.cache
def calibration(identical=False):
    rig = new_rig(identical_beams=identical)
    return Calibration.fit(scan_of(rig, positions_um=POSITIONS_UM, darks=3, dwell_s=0.1))


def discriminator(identical=False, channels=CHANNELS, **settings):
    return Discriminator(calibration(identical), AnalysisSettings(**settings), channels)


def moments_of(samples, channels=CHANNELS):
    return Moments.from_samples(channels, samples[:, : len(channels)], 10_000.0)
