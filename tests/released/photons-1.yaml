# The simulated rig with a photon counter on each port of the sorter, and no quadrant detector.
# It calibrates crosstalk and background, then shows source 1, source 2 and both.

rig:
  name: photon counting
  digitizer:
    driver: simulated_photons
    options:
      rate: 1 kHz           # counting bins per second
      photon_rate: 5 MHz    # detected from one source, over all ports
      dark_rate: 100 Hz     # of each counter
  source_1:
    stage: {driver: simulated}
    zero: 2 mm
    shutter: {driver: simulated}
    attenuator: {driver: simulated}
  source_2:
    stage: {driver: simulated}
    zero: 2 mm
    shutter: {driver: simulated}
    attenuator: {driver: simulated}
  bench:
    seed: 1

plan:
  steps:
    - step: scan            # its darks measure the background
      range: [-150 um, 150 um]
      spacing: 15 um
      fine_within: 20 um
      fine_spacing: 5 um
      passes: 2
      dwell: 1 s
    - step: scene
      name: source 1
      sources: [1]
      separation: 40 um
      duration: 4 s
    - step: scene
      name: source 2
      sources: [2]
      separation: 40 um
      duration: 4 s
    - step: scene
      name: both
      separation: 40 um
      duration: 4 s

output:
  name: photons
