"""The list of runs."""

import shutil

from spadelab.gui.model.past_runs import list_runs

from support.reference_data import RELEASED


def test_runs_are_listed_by_when_they_began_whatever_their_names(recording, tmp_path):
    shutil.copytree(RELEASED / "run-1", tmp_path / "one" / "z-older")
    shutil.copytree(recording.folder, tmp_path / "two" / "a-newer")
    (tmp_path / "one" / "zz-broken").mkdir()
    (tmp_path / "one" / "zz-broken" / "segment-00001.h5").write_text("not HDF5")
    *_, runs = list_runs([tmp_path / "one", tmp_path / "two", tmp_path / "none"])
    assert {run.folder.name for run in runs[:2]} == {"a-newer", "z-older"}
    assert runs[0].started > runs[1].started
    assert [run.status for run in runs[1:]] == ["complete", "unreadable"]
    *_, (alone,) = list_runs([tmp_path / "two" / "a-newer"])
    assert alone.duration_s == recording.duration_s
