"""A notebook's work: blocking calls that are recorded, and their frames and datasets."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from spadelab.acquisition import InputError, Lab, Recording, analyze, to_dataset, to_frame
from spadelab.acquisition.events import DeviceChanged, Mark

from support.rigs import SHORT_SCAN, Log, config_file, config_for

CHANNELS = ["HG00", "HG10", "HG20", "quad_x", "quad_sum"]
RIG = {
    "digitizer": {"driver": "simulated", "options": {"rate": "2 kHz", "channels": CHANNELS}},
    "power_meter": {"driver": "simulated"},
}


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    with Lab(config_for(tmp_path_factory.mktemp("runs"), **RIG)) as lab:
        with pytest.raises(InputError, match="no calibration"):
            lab.judge()
        with pytest.raises(InputError, match=r"^to: '3' has no unit"):
            lab.move(1, 3)
        lab.scan(**{key: value for key, value in SHORT_SCAN.items() if key != "step"})
        lab.do("wait", duration="8 s")
        lab.move(1, "-20 um")
        lab.move(2, "20 um")
        lab.light(1, 2)
        frame, calibration = lab.read("0.5 s"), lab.calibration
        results = [lab.judge("0.2 s"), lab.scene(name="<b>", separation="30 um", duration="0.2 s")]
        bench = lab.session.bench
    assert not any(bench.shutter_is_open(source) for source in (1, 2))
    return lab.recording, calibration, frame, results


def test_calls_block_and_are_recorded_as_one_run(worked):
    recording, calibration, _, results = worked
    assert [r.separation_um["estimate"] for r in results] == pytest.approx([40, 30], abs=2)
    assert recording.status == "complete" and recording.results() == results
    assert np.array_equal(recording.calibration().scan.readings, calibration.scan.readings)


def test_samples_are_read_only_when_used_and_keep_their_times_past_a_wait(worked, monkeypatch):
    recording, _, frame, results = worked
    with monkeypatch.context() as patched:
        patched.delattr(Recording, "samples")
        dataset = to_dataset(recording)
        assert "HG10" in repr(dataset) and dataset.sizes["sample"] == recording.rows
    assert (dataset.HG10.units, dataset.power.units, dataset.time_s.units) == ("V", "W", "s")
    assert np.array_equal(dataset.HG10[::-7], recording.samples()[::-7, 1])
    assert len(frame) == 1000 and frame.power.count() >= 2
    assert np.array_equal(to_frame(recording).loc[frame.index], frame[CHANNELS])
    scene = to_frame(recording, scene=1)
    assert (len(scene), scene.index[0]) == (400, pytest.approx(results[1].start_s))
    assert scene.HG10.mean() == pytest.approx(results[1].intensities["HG10"]["measured"], abs=0.01)


def test_results_and_scans_have_names_and_units_and_can_be_saved_and_shown(worked, tmp_path):
    recording, calibration, _, results = worked
    scan, table = to_dataset(calibration), to_dataset(results)
    assert (scan.position_um.units, scan.HG00.units, scan.power.units) == ("µm", "V", "W")
    assert np.array_equal(to_frame(calibration).HG10, calibration.scan.readings[:, 1])
    assert table["separation_um.estimate"].units == "µm" and table.attrs["simulated"]
    table.to_netcdf(tmp_path / "results.nc")
    assert xr.load_dataset(tmp_path / "results.nc").verdict.values.tolist() == ["two", "two"]
    shown = analyze(recording)._repr_html_()
    assert "&lt;b&gt;" in shown and "simulated data" in shown and "<b>" not in shown
    assert calibration.grade.checks[0].name in calibration._repr_html_()


def test_an_interrupt_leaves_the_rig_safe_and_the_next_call_records_anew(tmp_path):
    with Lab(config_for(tmp_path, **RIG), realtime=True) as lab:
        lab.session.stream.subscribe(log := Log())
        lab.light(1)
        log.on(Mark, lambda mark: mark.name == "read", lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            lab.read("60 s")
        first = lab.recording
        assert not lab.session.bench.shutter_is_open(1) and first.status != "running"
        assert abs(lab.read("0.1 s").HG00.mean()) < 0.1 and lab.recording.folder != first.folder


def test_a_lab_that_is_never_closed_ends_safely_on_a_signal(tmp_path):
    script = (
        "import signal, sys; from spadelab.acquisition import Lab; "
        "lab = Lab(sys.argv[1]); lab.light(1); signal.raise_signal(signal.SIGTERM)"
    )
    command = [sys.executable, "-c", script, config_file(tmp_path, **RIG)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    recording = Recording(tmp_path / "runs")
    shutter = [c.state["open"] for c in recording.events(DeviceChanged) if c.device == "shutter 1"]
    assert recording.status == "complete" and True in shutter and shutter[-1] is False
