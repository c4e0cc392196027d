"""The commands, as a user's shell runs them."""

import json
import os
import signal
import subprocess
import sys

import pytest

from spadelab.acquisition.events import DeviceChanged, ScanPoint
from spadelab.acquisition.storage.recording import Recording

from support.rigs import PAIR, SHORT_SCAN, SPADELAB, config_file, json_lines, spadelab, until


def test_the_demo_gives_one_one_two_and_its_recording_serves_every_command(tmp_path):
    out = tmp_path / "mes données"
    results = json_lines(spadelab("demo", "--headless", "--json", "--out", out))
    assert [(r["verdict"], r["source"]) for r in results] == [("one", 1), ("one", 2), ("two", None)]
    assert [r["truth"]["sources"] for r in results] == [1, 1, 2]
    assert results[2]["separation_um"]["estimate"] == pytest.approx(19.63, abs=1)

    (run,) = out.iterdir()
    replay = spadelab("replay", run, "--headless", "--json")
    assert json_lines(replay) == results and "reproduced exactly" in replay.stderr
    described = spadelab("info", next(run.glob("*.h5"))).stdout
    assert "complete" in described and "[simulated data]" in described
    assert spadelab("export", run, "--scenes-only").returncode == 0
    tables = [run / "export" / "scene-003.csv", "--calibration", run / "export" / "scan.csv"]
    again = json_lines(spadelab("analyze", run, *tables, "--json"))
    assert [result["verdict"] for result in again] == ["one", "one", "two", "two"]


def test_one_seed_gives_one_output_and_no_display_means_headless(tmp_path):
    path = config_file(tmp_path, SHORT_SCAN, PAIR)
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    options = ["--headless"] * (sys.platform != "linux")
    first, again, other = (
        spadelab("run", path, "--json", "--seed", seed, *options, env=env) for seed in (7, 7, 8)
    )
    assert json_lines(first) == json_lines(again) != json_lines(other)
    assert options or "running headless" in first.stderr.splitlines()[0]


def test_init_check_and_dry_run_touch_nothing_else(tmp_path):
    assert spadelab("init", cwd=tmp_path).returncode == 0
    path = tmp_path / "spadelab.yaml"
    assert "simulated stage" in spadelab("check", path, "--devices").stdout
    (outlook,) = json_lines(spadelab("run", path, "--dry-run", "--json", cwd=tmp_path))
    assert outlook["beam_range_um"]["1"] == [-150, 150] and outlook["disk_mb"] > 10

    path.write_text(path.read_text("utf-8").replace("passes", "pases"), "utf-8")
    again, refused = spadelab("init", path), spadelab("run", path, "--headless", cwd=tmp_path)
    assert (again.returncode, refused.returncode, refused.stdout) == (2, 2, "")
    assert "did you mean 'passes'" in refused.stderr and list(tmp_path.iterdir()) == [path]


def test_monitor_records_for_its_duration_and_moves_nothing(tmp_path):
    options = ["--headless", "--light", "2", "--out", tmp_path]
    assert spadelab("monitor", "demo", "--duration", "2s", *options).returncode == 0
    recording = Recording(tmp_path)
    assert recording.duration_s == pytest.approx(2.25, abs=0.15)
    assert recording.samples()[-1, 0] > 3
    assert not any(change.state.get("moving") for change in recording.events(DeviceChanged))
    refused = spadelab("monitor", "demo", "--duration", "2", *options)
    assert refused.returncode == 2 and "--duration: '2' has no unit" in refused.stderr


def test_a_prompt_with_nobody_there_and_a_bad_output_folder_are_refused(tmp_path):
    path = config_file(tmp_path, {"step": "prompt", "message": "Lights off"})
    refused = spadelab("run", path, "--headless")
    assert refused.returncode == 2 and "unattended" in refused.stderr
    refused = spadelab("monitor", "demo", "--headless", "--duration", "1s", "--out", path)
    assert refused.returncode == 2 and "it is a file" in refused.stderr


def test_odd_names_stay_text_and_a_reader_that_leaves_is_no_failure(tmp_path):
    path = config_file(tmp_path, SHORT_SCAN, PAIR | {"name": "NAME"}, PAIR)
    typed = r'"\e[2J\r \ud83d\ude00 \ud83d 光"'
    path.write_text(path.read_text("utf-8").replace("NAME", typed), "utf-8")
    env, log = os.environ | {"PYTHONIOENCODING": "cp1252"}, tmp_path / "messages.txt"
    with log.open("wb") as stderr:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        with subprocess.Popen([*SPADELAB, "run", path, "--headless"], env=env, **pipes) as process:
            first = process.stdout.readline().decode()
            process.stdout.close()
    messages = log.read_bytes().decode()
    shown = r"\x1b[2J\r 😀 � 光"
    assert shown in first and shown in messages and "\x1b" not in first + messages
    assert process.returncode == 0 and "complete; recorded in" in messages
    assert Recording(tmp_path / "runs").results()[0]["scene"] == "\x1b[2J\r 😀 � 光"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("signals", "status", "reason"),
    [
        (["SIGINT", "SIGINT"], "aborted", "Ctrl-C"),
        (["SIGTERM"], "aborted", "SIGTERM"),
        (["SIGQUIT", "SIGUSR1"], "aborted", "stopped by SIG"),
        (["SIGKILL"], "interrupted", "without closing"),
    ],
)
def test_a_signal_ends_the_run_safely_and_it_resumes(tmp_path, signals, status, reason):
    command = [
        *SPADELAB,
        "run",
        config_file(tmp_path, SHORT_SCAN, PAIR),
        "--headless",
        "--realtime",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        run = until(lambda: next(tmp_path.glob("runs/*/*.h5"), None)).parent
        until(lambda: len(list(Recording(run).events(ScanPoint))) > 3)
        for name in signals:
            process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1]
    recording = Recording(run)
    assert recording.status == status and reason in recording.ending[1]
    if status == "aborted":
        shutter = [
            c.state["open"] for c in recording.events(DeviceChanged) if c.device == "shutter 1"
        ]
        assert process.returncode == 1 and True in shutter and shutter[-1] is False
    else:
        done = spadelab("resume", run, "--headless", "--json")
        assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["two"]
