"""The Sweep view."""

import csv


def test_a_sweep_draws_itself_as_it_runs_and_is_saved_as_a_figure(calibrated, tmp_path):
    operator = calibrated
    queue = operator.view("Runs").queue
    typed = {"separations": "30 um, 40 um", "repeats": "500", "controls": "0", "duration": "20 ms"}
    for key, text in typed.items():
        queue.forms["sweep"].editors[key].setText(text)
    queue.forms["sweep"].editors["references"].show_value("off")
    operator.click(queue.add_step)
    view = operator.view("Sweep")
    operator.until(lambda: len(view.table.rows) == 2)
    assert operator.app.busy
    assert {"measured", "rig's Cramér-Rao"} <= set(view.by_separation.plotted.legend())
    operator.app.stop()
    operator.rest()

    scenes = len(operator.app.state.scenes)
    operator.until(lambda: sum(cell.judged for cell in view.precision.cells) == scenes)
    operator.choose(view.save, tmp_path / "mine.svg")
    operator.until(lambda: "mine.csv" in operator.log)
    with (tmp_path / "mine.csv").open(encoding="utf-8") as file:
        assert sum(int(row["scenes"]) for row in csv.DictReader(file)) == scenes
