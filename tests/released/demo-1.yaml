# A simulated rig that calibrates itself, then shows source 1, source 2 and both.
# `spadelab check FILE` validates a config; `spadelab run FILE --dry-run` adds time and disk space.
# Every quantity needs its unit. Positions in the plan are those of the beam at the sorter.

rig:
  name: demo
  digitizer:
    driver: simulated
    options:
      rate: 10 kHz
  source_1:
    stage: {driver: simulated}
    zero: 2 mm              # the stage position that puts the beam on the sorter's axis
    beam_per_stage: 1
    shutter: {driver: simulated}
    attenuator: {driver: simulated}
  source_2:
    stage: {driver: simulated}
    zero: 2 mm
    beam_per_stage: 1
    shutter: {driver: simulated}
    attenuator: {driver: simulated}
  settle: 0.2 s             # samples this soon after a move are left out
  bench:                    # the simulated world: optics, noise, drift and faults
    seed: 1
    crosstalk: 0.0004       # the share of power that one mode leaks into another

plan:
  steps:
    - step: dark
      dwell: 0.25 s
      repeats: 3
    - step: scan            # fits and saves the calibration when it ends
      range: [-150 um, 150 um]
      spacing: 15 um
      fine_within: 20 um    # denser points near the null
      fine_spacing: 5 um
      passes: 2
      dwell: 0.25 s
    - step: scene
      name: source 1
      sources: [1]
      separation: 19.63 um
      centroid: -1.06 um
      duration: 4 s
    - step: scene
      name: source 2
      sources: [2]
      separation: 19.63 um
      centroid: -1.06 um
      duration: 4 s
    - step: scene
      name: both
      separation: 19.63 um
      centroid: -1.06 um
      q: 0.5                # source 1's share of the light
      duration: 4 s

analysis:
  model: robust             # or paper: the published likelihood, for comparison

output:
  folder: runs              # each run gets a new folder in here
  name: demo
