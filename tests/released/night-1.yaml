# A night's unattended work on the simulated rig: warm up, calibrate, sweep, and keep checking.
# `spadelab run night --dry-run` gives its duration and disk space.

rig:
  name: night
  digitizer: {driver: simulated}
  source_1: &arm
    stage: {driver: simulated}
    zero: 2 mm
    shutter: {driver: simulated}
    attenuator: {driver: simulated}
  source_2: *arm
  bench:
    identical_beams: true   # the hard case: only their positions tell the sources apart

plan:
  unattended: true          # refuse to start if anything would need the operator
  seed: 1                   # the order of the sweep
  steps:
    - step: home
    - step: warm_up
      interval: 10 s
    - step: scale           # calibrates the quadrant, and checks beam_per_stage
    - step: scan
      passes: 3
      dwell: 0.5 s
    - step: check           # single sources at new positions
      if_stale: recalibrate
    - step: sweep
      separations: [2 um, 4 um, 6 um, 10 um, 20 um]
      centroids: [-1.06 um]
      qs: [0.5]
      repeats: 8
      controls: 16          # one-source scenes, shuffled among the pairs
      duration: 0.5 s
      measure_truth: true   # each source is measured alone, before and after every scene
      check_every: 20
    - step: check
      if_stale: continue

output:
  name: night
  notes: Success rate against separation, with identical beams.
