import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spadelab.acquisition.events import Block, Connected, Gap, Mark, Notice, RunEnded, RunStarted
from spadelab.acquisition.live.stream import Stream
from spadelab.acquisition.storage.recording import Recording, folder, segment
from spadelab.acquisition.storage.recording.recorder import Recorder
from spadelab.config.errors import InputError, SpadelabError
from spadelab.config.run import OutputSettings

from support.rigs import (
    SPADELAB,
    config_file,
    config_for,
    connected,
    finished,
    json_lines,
    spadelab,
    until,
)

WATCH = {"step": "watch", "duration": "40 s"}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def stock_samples(run):
    """As someone without spadelab reads a run."""
    pieces = []
    for path in sorted(Path(run).glob("*.h5")):
        with h5py.File(path) as file:
            pieces.append(file["samples"][:])
            for line in file["events"][:].tobytes().splitlines():
                assert "type" in json.loads(line)
    return np.concatenate(pieces)


def live_samples(log):
    first, last = (list(map(type, log.events)).index(kind) for kind in (RunStarted, RunEnded))
    return np.concatenate([e.values for e in log.events[first:last] if isinstance(e, Block)])


def recorded_events(path, script):
    """Write blocks, marks, gaps and long notes through a slow stream, so segments fill often."""
    signals = Connected(
        channels=["HG00", "HG10"], slow_channels=[], unit="V", rate_hz=20.0, block_rows=25,
        clip_v={}, gains={}, devices={}, simulated=True,
    )  # fmt: skip
    run = RunStarted(run_id="r", started="", folder=str(path), config={}, versions={})
    recorder, stream, published = Recorder(run, signals, OutputSettings(folder=path)), Stream(), []
    stream.subscribe(recorder.handle)
    stream.subscribe(published.append)
    makers = {
        "block": lambda: Block(values=np.full((25, 2), stream.head + 1, np.float32)),
        "mark": lambda: Mark(kind="scene", name='µ "x"\n'),
        "gap": lambda: Gap(lost=7, cause="overflow"),
        "note": lambda: Notice(level="note", text="x" * 500_000),
    }
    for event in (
        run,
        *(makers[kind]() for kind in script),
        RunEnded(status="complete", reason=""),
    ):
        stream.publish(event)
    recorder.close()
    return published


def comparable(event):
    return (event.sample, event.values.tolist()) if isinstance(event, Block) else event


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["block"] * 6 + ["mark", "gap", "note"]), min_size=30, max_size=60))
def test_any_stream_is_read_back_whole_and_in_order(tmp_path_factory, script):
    path = tmp_path_factory.mktemp("run")
    published = recorded_events(path, script)
    assert list(map(comparable, Recording(path).stream())) == list(map(comparable, published))


def test_a_run_holds_every_sample_and_its_provenance(tmp_path):
    config = config_for(tmp_path, WATCH).with_output(name="../é: *", notes="=1+1", operator="Zoë")
    report, log, _ = finished(config)
    recording = report.recording
    assert report.folder.parent == tmp_path and len(recording.segments) == 3
    assert np.array_equal(stock_samples(report.folder), live_samples(log))
    assert np.array_equal(recording.samples(70_000, 250_000), live_samples(log)[70_000:250_000])
    assert recording.config() == config
    info = Recording(recording.segments[-1]).info()
    assert (info["status"], info["samples"], info["simulated"]) == ("complete", 400_000, True)
    assert (info["operator"], info["notes"], info["gains"]["HG10"]) == ("Zoë", ["=1+1"], 20)
    assert {"spadelab", "numpy"} <= set(info["versions"]) and len(info["devices"]) == 7
    with h5py.File(recording.segments[-1]) as last:
        assert last["samples"].maxshape == last["samples"].shape, "a clean stop trims"
        assert last["status"][()] == b"complete"


def test_a_second_run_never_takes_the_firsts_folder(tmp_path):
    session, _ = connected(config_for(tmp_path, WATCH | {"duration": "0.1 s"}))
    with session:
        reports = [future.result(60) for future in [session.run() for _ in range(3)]]
    assert len({report.folder for report in reports}) == 3
    assert [report.recording.rows for report in reports] == [1000] * 3


def test_notes_are_added_without_touching_the_segments(tmp_path):
    recording = finished(config_for(tmp_path, WATCH | {"duration": "0.1 s"}))[0].recording
    before = recording.segments[0].read_bytes()
    recording.add_note("two\nlines")
    assert Recording(recording.folder).notes() == ["two\nlines"]
    assert recording.segments[0].read_bytes() == before


def test_a_run_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "free_mb", lambda path: 210.0)
    with pytest.raises(SpadelabError, match="the disk is too full"):
        finished(config_for(tmp_path, WATCH))
    assert not list(tmp_path.iterdir())


def test_a_disk_that_fills_ends_the_run_with_nothing_lost(tmp_path, monkeypatch):
    def full(file, size_bytes):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_later(session, log):
        log.on(Block, action=lambda: monkeypatch.setattr(segment, "_allocate", full))

    report, log, _ = finished(config_for(tmp_path, WATCH), fill_later)
    assert report.recording.ending == ("failed", report.reason)
    assert os.strerror(errno.ENOSPC) in report.reason
    assert np.array_equal(stock_samples(report.folder), live_samples(log))
    assert [path.name for path in report.folder.iterdir()] == ["segment-00001.h5"]


@posix_only
def test_a_file_size_limit_fails_the_run_cleanly(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6_000_000, 6_000_000))

    done = spadelab("run", config_file(tmp_path, WATCH), "--headless", preexec_fn=limit)
    assert done.returncode == 1 and "cannot be written" in done.stderr
    (info,) = json_lines(spadelab("info", tmp_path / "runs", "--json"))
    assert info["status"] == "failed" and info["samples"] == len(stock_samples(info["folder"])) > 0


@posix_only
def test_a_killed_run_opens_in_stock_h5py_and_holds_only_true_samples(tmp_path):
    reference = finished(config_for(tmp_path / "whole", WATCH))[0].recording.samples()
    path, rng = config_file(tmp_path, WATCH | {"duration": "1 h"}), random.Random(0)
    for attempt in range(3):
        out = tmp_path / f"killed-{attempt}"
        command = [*SPADELAB, "run", path, "--headless", "--out", out]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            run = until(lambda out=out: next(out.glob("*/*.h5"), None)).parent
            until(lambda run=run: Recording(run).rows)
            assert Recording(run).status == "running"
            time.sleep(rng.uniform(0, 0.3))
            process.send_signal(signal.SIGKILL)
        samples = stock_samples(run)
        assert (Recording(run).status, Recording(run).rows) == ("interrupted", len(samples))
        assert np.array_equal(samples[: len(reference)], reference[: len(samples)])
        assert samples.any(axis=1).all()


def test_what_is_not_a_whole_run_is_refused_by_name(tmp_path):
    recording = finished(config_for(tmp_path / "runs", WATCH))[0].recording
    (tmp_path / "text.h5").write_text("not HDF5")
    h5py.File(tmp_path / "other.h5", "w").close()
    shutil.copy(recording.segments[0], tmp_path / "newer.h5")
    with h5py.File(tmp_path / "newer.h5", "r+") as file:
        file.attrs["format_version"] = 99
    for path, cause in [
        (tmp_path / "absent", "no such run"),
        (tmp_path / "text.h5", "not a readable recording"),
        (tmp_path / "other.h5", "not a spadelab recording"),
        (tmp_path / "newer.h5", "format version 99"),
    ]:
        with pytest.raises(InputError, match=cause) as refusal:
            Recording(path)
        assert path.name in str(refusal.value)
