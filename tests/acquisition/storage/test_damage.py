"""A run that is harmed, while it is written or afterwards, gives all that is intact and no more."""

import contextlib
import csv
import errno
import io
import random
import shutil
import sys
from pathlib import Path

import filelock
import h5py
import numpy as np
import pytest

from spadelab.acquisition import DataWarning, Recording, analyze
from spadelab.acquisition.events import Block, Connected, Gap, Mark, RunEnded, RunStarted
from spadelab.acquisition.live.stream import Stream
from spadelab.acquisition.storage.export import export
from spadelab.acquisition.storage.recording import recorder, segment
from spadelab.acquisition.storage.spreadsheets import as_text
from spadelab.config import files
from spadelab.config.errors import SpadelabError
from spadelab.config.run import OutputSettings
from spadelab.reports.page import Page
from spadelab.reports.plots.numbers import to_csv

from support import damaging
from support.reference_data import RELEASED
from support.rigs import ALONE, PAIR, SHORT_SCAN, config_for, finished

posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows keeps an open file in place"
)
PAGE_BYTES = 4096


class Writing:
    """A recorder fed by hand, with 50 ms blocks whose rows are all different."""

    def __init__(self, folder, unit="V"):
        folder.mkdir()
        signals = Connected(
            channels=["HG00", "HG10", "HG20"], slow_channels=[], unit=unit, rate_hz=4000.0,
            block_rows=200, clip_v={}, gains={}, devices={}, simulated=False,
        )  # fmt: skip
        started, config = "2027-01-01T00:00:00+00:00", {"analysis": {}}
        run = RunStarted(
            run_id="r", started=started, folder=str(folder), config=config, versions={}
        )
        self.recorder, self.stream = recorder.Recorder(run, signals, OutputSettings()), Stream()
        self.stream.subscribe(self.recorder.handle)
        self.stream.publish(run)
        self.blocks, self.rng, self.unit = {}, np.random.default_rng(0), unit

    def write(self, blocks):
        for _ in range(blocks):
            dim = self.rng.poisson(self.rng.choice([0, 0.01, 3]), (200, 3))
            values = np.float32(dim if self.unit == "counts" else self.rng.normal(size=(200, 3)))
            self.blocks[self.stream.head] = values
            self.stream.publish(Block(values=values))
            self.stream.publish(Mark(kind="idle"))
        return self

    def end(self):
        with contextlib.closing(self.recorder):
            self.stream.publish(RunEnded(status="complete", reason=""))
        return self.recorder.folder

    def true_blocks_in(self, folder):
        """How many there are. Each must be what was written at that sample."""
        found = [event for event in Recording(folder).stream() if isinstance(event, Block)]
        assert all(np.array_equal(block.values, self.blocks[block.sample]) for block in found)
        return len(found)


@pytest.mark.parametrize("unit", ["V", "counts"])
def test_after_a_power_cut_no_lost_row_passes_as_signal(tmp_path, unit):
    """Each page of the file is as it was at some time since the last sync, a second before."""
    writing, rng = Writing(tmp_path / "run", unit), np.random.default_rng(1)
    path, states = tmp_path / "run" / "segment-00001.h5", []
    for _ in range(60):
        data = path.read_bytes()
        states.append(np.frombuffer(data + bytes(-len(data) % PAGE_BYTES), np.uint8))
        writing.write(1)
    writing.end()
    pages, holes = np.reshape(states, (len(states), -1, PAGE_BYTES)), 0
    truth = np.concatenate(list(writing.blocks.values()))
    for _ in range(50):
        synced = rng.integers(40)
        times = rng.choice([synced, synced + rng.integers(20), synced + 20], pages.shape[1])
        path.write_bytes(pages[times, np.arange(pages.shape[1])].tobytes())
        with h5py.File(path) as file:
            holes += not np.array_equal(file["samples"], truth[: len(file["samples"])])
        samples = Recording(path).samples()
        assert np.array_equal(samples, truth[: len(samples)]) and len(samples) >= 200 * synced
        assert writing.true_blocks_in(path) == len(samples) / 200
    assert holes > 10, "the cuts must really leave lengths without their rows"


@posix_only
@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_renamed_folder_loses_nothing(tmp_path, whole_folder):
    (tmp_path / "out").mkdir()
    writing = Writing(tmp_path / "out" / "run").write(10)
    (tmp_path / "out" / ("" if whole_folder else "run")).rename(tmp_path / "new")
    folder = writing.write(200).end()
    assert folder == tmp_path / "new" / ("run" * whole_folder)
    assert writing.true_blocks_in(folder) == 210 and Recording(folder).status == "complete"
    assert sorted(path.suffix for path in folder.iterdir()) == [".h5", ".h5"]


@posix_only
@pytest.mark.parametrize("blocked", [False, True])
def test_a_deleted_run_is_saved_again_or_said_to_be_lost(tmp_path, monkeypatch, blocked):
    monkeypatch.setattr(recorder, "_LOOK_EVERY_S", 0)
    writing = Writing(folder := tmp_path / "run").write(200)
    shutil.rmtree(folder)
    if blocked:
        folder.touch()
    with pytest.raises(SpadelabError, match="nothing could be" if blocked else "saved there again"):
        writing.write(1)
    with pytest.raises(SpadelabError) if blocked else contextlib.nullcontext():
        assert writing.true_blocks_in(writing.write(5).end()) == 206


def test_a_reader_that_locks_the_file_as_on_windows_costs_no_sample(tmp_path, monkeypatch):
    writing, write_at = Writing(tmp_path / "run").write(10), segment._write_at
    allowed = iter(range(3))  # so that the lock falls between a block's rows and their length

    def locked(file, *what):
        if str(file.name).endswith("segment-00001.h5") and next(allowed, None) is None:
            raise PermissionError(errno.EACCES, "another process has locked a portion of the file")
        write_at(file, *what)

    monkeypatch.setattr(segment, "_write_at", locked)
    folder = writing.write(10).end()
    assert writing.true_blocks_in(folder) == 20
    assert (Recording(folder).status, Recording(folder).gaps) == ("complete", [])


def test_files_held_for_a_moment_and_a_share_without_locks_or_links(tmp_path, monkeypatch):
    def held_at_first(real):
        tried = set()

        def attempt(path, *target):
            if path in tried:
                tried.remove(path)
                return real(path, *target)
            tried.add(path)
            raise PermissionError(errno.EACCES, "the file is in use")

        return attempt

    def unsupported(*_, **__):
        raise OSError(errno.ENOLCK, "no locks available")

    monkeypatch.setattr(files.time, "sleep", lambda time_s: None)
    monkeypatch.setattr(Path, "hardlink_to", unsupported)
    monkeypatch.setattr(filelock.FileLock, "acquire", unsupported)
    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, held_at_first(getattr(Path, name)))
    writing = Writing(tmp_path / "run").write(200)
    with h5py.File(tmp_path / "run" / "segment-00002.h5"):
        assert writing.true_blocks_in(tmp_path / "run") == 200
    with h5py.File(writing.end() / "segment-00002.h5") as last:
        assert last["samples"].maxshape == last["samples"].shape, "it is trimmed"


def test_a_gap_whose_line_is_damaged_shifts_no_sample(tmp_path):
    writing = Writing(tmp_path / "run").write(5)
    writing.stream.publish(Gap(lost=777, cause="overflow"))
    path = writing.write(5).end() / "segment-00001.h5"
    path.write_bytes(path.read_bytes().replace(b'"lost":777', b'"lost":177'))
    assert writing.true_blocks_in(path) == 10


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Its scan ends in the second segment, and a long wait keeps its two scenes apart."""
    look = {"references": "off"}
    steps = SHORT_SCAN, ALONE | look, {"step": "dark", "dwell": "45 s", "repeats": 1}, PAIR | look
    digitizer = {"driver": "simulated", "options": {"rate": "1 kHz"}}
    config = config_for(tmp_path_factory.mktemp("runs"), *steps, digitizer=digitizer)
    recording = finished(config)[0].recording
    assert len(recording.segments) == 4 and not recording.damage
    return recording


def spoil_line(path, text):
    path.write_bytes(path.read_bytes().replace(text, text.swapcase(), 1))


@pytest.mark.parametrize(
    ("harm", "named", "verdicts"),
    [
        (lambda run: run[0].unlink(), "segment-00001.h5 is missing", ["one", "two"]),
        (lambda run: run[1].unlink(), "segment-00002.h5 is missing", ["two"]),
        (lambda run: run[2].write_bytes(b"x"), "segment-00003.h5: not a readable", ["one", "two"]),
        (lambda run: cut(run[2], 0.7), "segment-00003.h5 is cut off", ["one", "two"]),
        (lambda run: spoil_line(run[1], b'"Update"'), "1 damaged event", ["one", "two"]),
        (lambda run: spoil_line(run[1], b'"commanded"'), "1 damaged event", ["two"]),
    ],
)
def test_a_damaged_run_gives_what_is_intact_and_names_the_rest(
    whole, tmp_path, harm, named, verdicts
):
    folder = shutil.copytree(whole.folder, tmp_path / "run")
    harm(sorted(folder.glob("*.h5")))
    info = Recording(folder).info()
    assert named in " ".join(info["damage"]) and info["duration_s"] == whole.duration_s
    with pytest.warns(DataWarning) as warned:
        results = analyze(folder)
    assert named in str(warned[0].message)
    assert [r.verdict for r in results] == [s["verdict"] for s in info["scenes"]] == verdicts
    assert (
        results[-1].intensities["HG10"]["measured"]
        == whole.results()[-1]["intensities"]["HG10"]["measured"]
    )
    export(Recording(folder), tmp_path / "export", all_samples=False)


def cut(path, share):
    path.write_bytes(path.read_bytes()[: round(share * path.stat().st_size)])


def test_a_cut_off_segment_keeps_the_rows_before_the_cut(tmp_path):
    writing = Writing(tmp_path / "run").write(50)
    path = writing.end() / "segment-00001.h5"
    path.write_bytes(path.read_bytes()[: -10 * 200 * 12 - 5])
    assert writing.true_blocks_in(path) == 39
    assert "the samples from 1.95 to 2.50 s are missing" in Recording(path).damage


def test_blank_and_damaged_lines_among_the_notes(tmp_path):
    folder = shutil.copytree(RELEASED / "run-1", tmp_path / "run")
    before = Recording(folder).notes()
    with (folder / "notes.jsonl").open("ab") as file:
        file.write(b'\r\n{"version": 1, "te')
    Recording(folder).add_note("later")
    assert Recording(folder).notes() == [*before, "later"]
    assert Recording(folder).damage == ["line 3 of notes.jsonl cannot be read"]


def test_an_interrupted_export_does_not_block_the_next(tmp_path, monkeypatch):
    def interrupt(rows):
        raise KeyboardInterrupt

    recording = Recording(RELEASED / "run-1")
    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)
        export(recording, tmp_path, on_rows=interrupt)
    assert not list(tmp_path.glob("*.csv"))
    assert export(recording, tmp_path) == sorted(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", ["a\r=3+3", "x;=4+4", "a\n@b", "a\t-1", " =1", 'a;"+1', "\ud83d=\x1b[2J"]
)
def test_no_spreadsheet_finds_a_formula_in_a_name(name):
    text = to_csv([{"scene": name, "q": -1.5}]).decode()
    for delimiter in ",;\t":
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting)
            cells = {cell.strip(' "') for row in rows for cell in row} - {"-1.5"}
            assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_an_emoji_stays_and_half_of_one_is_spelt_out():
    assert as_text("d = -5 µm, \ud83d\ude00 \udc80") == "d = -5 µm, 😀 \\udc80"
    assert "😀 \\udc80" in Page("\ud83d\ude00 \udc80").render().decode()


def test_spoilt_files_give_results_or_a_plain_refusal(whole, tmp_path):
    outcomes = []
    for seed in range(4):
        rng = random.Random(seed)
        outcomes += damaging.try_run(
            [whole.folder, RELEASED / "run-1"][seed % 2], tmp_path / "run", rng
        )
        for _ in range(2):
            outcomes += [
                damaging.try_calibration(RELEASED / "calibration-1.json", tmp_path / "c.json", rng)
            ]
    assert any(outcomes) and not all(outcomes)
