"""`spadelab emulate`, and whole runs through the real drivers."""

import contextlib
import math
import re
import subprocess
import sys

import pytest

from spadelab.acquisition.events import SlowReading
from spadelab.acquisition.rig.assembly import Rig
from spadelab.acquisition.sequencer.preflight import examine
from spadelab.acquisition.storage.recording import Recording
from spadelab.cli.commands.emulate import _refuse_to_overwrite, emulate
from spadelab.config.errors import InputError
from spadelab.config.loading import load_config
from spadelab.simulators.emulators.launcher import Emulation, shortened_demo

from support.emulated import side_by_side
from support.faulted_runs import MODES_AND_SLOW_READERS, endings
from support.rigs import (
    ALONE,
    PAIR,
    SHORT_SCAN,
    SPADELAB,
    config_file,
    config_for,
    json_lines,
    spadelab,
    until,
)


@contextlib.contextmanager
def emulating(config, written, *arguments):
    command = [*SPADELAB, "emulate", config, "--write-config", written, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as server:
        try:
            until(lambda: written.exists() or server.poll() is not None, 120)
            assert server.poll() is None, server.stdout.read()
            yield server
        finally:
            server.terminate()
            server.wait()
    assert server.returncode == 0 or sys.platform == "win32"


def a_run_gives_one_one_two(folder):
    scan = SHORT_SCAN | {"spacing": "25 um", "passes": 1}
    alone = ALONE | {"references": "off"}  # they take seconds, in real time
    steps = {"step": "home"}, scan, alone, alone | {"sources": [2]}, PAIR
    bench = {"stages": {"homed": False, "speed": "20 mm/s", "acceleration": "500 mm/s^2"}}
    config = config_file(folder, *steps, bench=bench, **MODES_AND_SLOW_READERS)
    with emulating(config, folder / "emulated.yaml"):
        results = json_lines(spadelab("run", folder / "emulated.yaml", "--headless", "--json"))
    assert [result["verdict"] for result in results] == ["one", "one", "two"]
    assert results[2]["separation_um"]["estimate"] == pytest.approx(30, abs=1.5)
    recording = Recording(next((folder / "runs").iterdir()))
    info = recording.info()
    assert (info["status"], info["lost_samples"], info["simulated"]) == ("complete", 0, True)
    models = {device["model"].split()[0] for device in info["devices"].values()}
    assert models == {"USB-6363", "KDC101", "SMC100", "KSC101", "KPA101", "PM100D"}
    slow = {name for reading in recording.events(SlowReading) for name in reading.values}
    assert (
        slow == {"quad_x", "quad_y", "quad_sum", "power"} <= set(recording.calibration().channels)
    )


def faults_end_safely():
    expected = {
        "digitizer disconnect for 1 s": ("complete", "the card is gone"),
        "stage_1 disconnect for 1 s": ("complete", "stage 1: the link was lost"),
        "stage_2 limit_switch": ("failed", "stage 2: .* limit switch"),
    }
    for order, ending in endings(list(expected), at_once=len(expected)).items():
        status, message = expected[order]
        assert (ending.status, ending.safe, ending.wrong_points) == (status, True, 0), ending
        assert re.search(message, " ".join([ending.reason, *ending.warnings])), ending
        assert ending.gaps > 0 or not order.startswith("digitizer")


def faults_come_from_the_command_line_and_the_keyboard_and_check_reports_them_all(folder):
    written = folder / "demo.yaml"
    with emulating("demo", written, "--fault", "power meter garbage") as server:
        server.stdin.write("stage_3 silence\nShutter 1 disconnect\n")
        server.stdin.close()  # which must not end it
        said = "".join(iter(server.stdout.readline, "ok: Shutter 1 disconnect\n"))
        done = spadelab("check", written, "--devices")
    _refuse_to_overwrite(written)
    written.write_text(written.read_text("utf-8") + "# my edit\n", "utf-8")
    with pytest.raises(InputError, match="already exists"):
        _refuse_to_overwrite(written)
    assert "error: 'stage_3' has no emulator of its own" in said
    assert done.returncode == 1 and "2 of 9 devices failed" in done.stderr
    assert "shutter 1: " in done.stderr and "power meter: unreadable reply" in done.stderr


def test_whole_runs_with_and_without_faults(tmp_path):
    """Together, since all run in real time and mostly wait. The benchmark tries every fault."""
    checks = [
        (a_run_gives_one_one_two, tmp_path),
        (faults_come_from_the_command_line_and_the_keyboard_and_check_reports_them_all, tmp_path),
        (faults_end_safely,),
    ]
    side_by_side(lambda check, *arguments: check(*arguments), checks)


def test_the_emulated_demo_homes_needs_nobody_and_is_short():
    with Emulation(shortened_demo(load_config("demo"))) as emulation:
        config = emulation.config
        assert not any(stage.homed for stage in emulation.bench.stages.values())
    assert config.plan.steps[0].step == "home"
    assert examine(config, Rig(config.rig), attended=False).duration_s < 120


def test_the_real_rigs_config_keeps_its_wiring_and_reaches_nothing_but_emulators():
    real = load_config("real-rig")
    with Emulation(real) as emulation:
        rig = Rig(emulation.config.rig)
        assert all("127.0.0.1" in device.address for device in rig.devices.values())
        try:
            signals = rig.connect()
        finally:
            rig.close()
    assert signals.channels == list(real.rig.digitizer.options["channels"])
    assert signals.simulated and signals.gains["HG00"] == 1e4


def test_piezos_attenuators_and_counters_on_the_card_make_the_scene_asked_for(tmp_path):
    piezo = {"output": "ao0", "volts": ["0 V", "10 V"], "positions": ["0 um", "100 um"]}
    arm = {"stage": {"driver": "nidaq_piezo", "options": piezo | {"speed": "5 mm/s"}}}
    arm |= {"zero": "50 um", "beam_per_stage": -3, "shutter": {"driver": "simulated"}}
    arm |= {"attenuator": {"driver": "manual"}}
    counters = {"driver": "simulated_photons", "options": {"channels": ["HG00", "HG10", "quad_x"]}}
    bench = {"stages": {"backlash": "0 um"}}
    config = config_for(tmp_path, source_1=arm, digitizer=counters, bench=bench)
    with Emulation(config) as emulation:
        rig = Rig(emulation.config.rig)
        with contextlib.closing(rig):
            assert rig.connect().unit == "counts"
            arm = rig.arms[1]
            arm.home()
            arm.move_to(60, lambda: None, by_zero=True)
            arm.set_transmission(0.25)
            arm.set_open(True)
            rig.digitizer.start()
            counts, _, x_v = rig.digitizer.read(100).mean(axis=0)
    assert counts == pytest.approx(0.25 * 2000 * math.exp(-((60 / 330) ** 2)), rel=0.04)
    assert x_v == pytest.approx(0.25 * 4 * math.erf(2**0.5 * 60 / 340), rel=0.05)


def test_real_and_simulated_devices_mix(tmp_path):
    simulated = config_for(tmp_path)
    with Emulation(simulated) as emulation:
        rig = Rig(simulated.rig.model_copy(update={"source_2": emulation.config.rig.source_2}))
        try:
            rig.connect()
            for source in (1, 2):
                rig.arms[source].move_to(10 * source, lambda: None, by_zero=True)
        finally:
            rig.close()
    assert not rig.all_simulated
    assert rig.bench.stages[1].encoder_um() == pytest.approx(2010)
    assert emulation.bench.stages[2].encoder_um() == pytest.approx(2020)


def test_orders_are_checked_and_a_benchs_device_faults_reach_the_wire(tmp_path):
    bench = {"faults": [{"kind": "stage_disconnect", "source": 2}]}
    with Emulation(config_for(tmp_path, bench=bench)) as emulation:
        for order, message in {
            "silence": "write DEVICE FAULT",
            "stage_1 overflow": "stage_1 has no fault 'overflow'",
            "stage_1 silense": "did you mean 'silence'",
            "stage_1 silence for 3": "has no unit",
            "stage_1 silence at -3 s": "must be positive",
            "shutter_2 silence": "no emulator of its own",
        }.items():
            with pytest.raises(InputError, match=message):
                emulation.inject(order)
        emulation.inject("Stage1 Limit-Switch at 0 ms for 1 h")
        first, second = (emulation.emulators[f"stage_{source}"].faults for source in (1, 2))
        first.note_contact()
        second.note_contact()
        assert first.active("limit_switch") and second.active("disconnect")
        emulation.clear_faults()
        assert not second.active("disconnect")


def test_a_file_that_emulate_did_not_write_is_left_alone(tmp_path):
    mine = config_file(tmp_path)
    before = mine.read_bytes()
    with pytest.raises(InputError, match="already exists"):
        emulate(str(mine), write_config=mine)
    assert mine.read_bytes() == before
