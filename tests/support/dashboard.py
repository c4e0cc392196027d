"""What several of the dashboard's tests share."""

from spadelab.acquisition.storage.recording import Recording, find_runs

WATCH = {"step": "light"}, {"step": "watch", "duration": "1 h"}, {"step": "wait", "duration": "1 s"}


def latest_run(folder):
    return Recording(find_runs(folder / "runs")[0])
