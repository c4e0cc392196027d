# A real rig, to edit: `spadelab init rig.yaml --template real-rig`. See docs/hardware.md.
#   spadelab check rig.yaml --devices                    contacts each device and moves nothing
#   spadelab emulate rig.yaml --write-config trial.yaml  rehearses it with no hardware
# Any device may stay `{driver: simulated}` until you are ready for it.

rig:
  name: my rig
  digitizer:
    driver: nidaq
    options:
      device: Dev1            # as NI MAX names it
      terminal: nrse          # or differential; rse only for amplifiers that run on batteries
      rate: 10 kHz
      channels:               # scanned in this order; leave out what you lack
        # `range` is the largest voltage expected. `gain` is the amplifier's knob, in any unit:
        # it scales nothing, but a calibration is only good for the gains that it was made with.
        HG30: {pin: ai0, range: 10 V, gain: 1e6}
        HG02: {pin: ai1, range: 10 V, gain: 1e6}
        HG20: {pin: ai2, range: 10 V, gain: 1e6}
        HG01: {pin: ai3, range: 10 V, gain: 1e5}
        HG10: {pin: ai4, range: 10 V, gain: 1e5}
        HG00: {pin: ai9, range: 10 V, gain: 1e4}
        power: ai8            # short for {pin: ai8, range: 10 V}
        quad_sum: ai7
        quad_x: ai5
        # Each channel leaves a ghost in the next, and the last in the first: end near 0 V.
        quad_y: ai6

  source_1:
    stage:
      driver: kdc101
      options:
        serial: 27000001      # printed on the cube; or `port: COM3`
        counts_per_mm: 34554.96   # Z825B, Z925B and MTS25-Z8
        travel: [10 mm, 15 mm]    # soft limits: nothing is ever sent beyond them
    zero: 12.5 mm             # the stage position that puts the beam on the sorter's axis
    beam_per_stage: 1         # beam travel at the sorter per stage travel; negative if reversed
    shutter:
      driver: ksc101
      options: {serial: 68000001}
    attenuator: {driver: manual}  # you are prompted; leave it out to use full power

  source_2:
    stage:
      driver: smc100          # or conex_cc
      options:
        port: COM4            # or /dev/ttyUSB0
        address: 1
        travel: [10 mm, 15 mm]
        speed: 0.4 mm/s
    zero: 12.5 mm
    beam_per_stage: 1
    shutter:
      driver: nidaq_ttl       # or manual
      options: {device: Dev1, line: port1/line0, open_level: high}
    attenuator: {driver: manual}
    # attenuator:             # one that follows a voltage needs no operator
    #   driver: nidaq_analog
    #   options: {output: ao0, volts: [0 V, 2 V, 5 V], transmissions: [1, 0.6, 0]}

  # In place of the digitizer's quad_x, quad_y and quad_sum:
  # quadrant:
  #   driver: kpa101
  #   options: {serial: 69000001}

  # In place of the digitizer's power:
  # power_meter:
  #   driver: pm100
  #   options: {resource: "USB0::0x1313::0x8078::P0012345::INSTR", wavelength: 1550 nm}

  run_up: 20 um               # every target is approached from below by this; more than the play
  settle: 0.3 s               # samples this soon after a move are left out

plan:
  steps:
    - step: home              # only stages that are not homed; each runs to its end of travel
    - step: dark
    - step: scale             # checks counts_per_mm and beam_per_stage against the beam itself
    - step: scan              # fits and saves the calibration when it ends
      range: [-150 um, 150 um]
    - step: check             # each source alone must read "one"
    - step: scene
      name: both
      separation: 20 um
      duration: 5 s

output:
  folder: runs
