"""Blocks of 500 rows by 10 channels, pushed flat out into each recorder. Closing is timed too."""

import contextlib
import io
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Row, main

from spadelab.acquisition.events import Block, Connected, RunEnded, RunStarted
from spadelab.acquisition.live.stream import Consumer, Stream
from spadelab.acquisition.storage.recording import Recording
from spadelab.acquisition.storage.recording.recorder import Recorder
from spadelab.config.channels import CHANNELS
from spadelab.config.run import OutputSettings

ROWS = 500
BLOCK = np.random.default_rng(0).standard_normal((ROWS, len(CHANNELS)))


def with_spadelab(folder, blocks):
    """The path of a real run: stream, queue, recorder thread, disk syncs and the final trim."""
    signals = Connected(
        channels=list(CHANNELS), slow_channels=[], unit="V", rate_hz=10_000.0, block_rows=ROWS,
        clip_v={}, gains={}, devices={}, simulated=True,
    )  # fmt: skip
    run = RunStarted(run_id="benchmark", started="", folder=str(folder), config={}, versions={})
    began = time.perf_counter()
    recorder, stream = Recorder(run, signals, OutputSettings(folder=folder)), Stream()
    writer = Consumer("recorder", recorder.handle)
    stream.subscribe(writer)
    for _ in range(blocks):
        stream.publish(Block(values=BLOCK.astype(np.float32)))
    stream.publish(RunEnded(status="complete", reason=""))
    writer.close()
    recorder.close()
    return time.perf_counter() - began, Recording(folder).rows


def with_qcodes(folder, blocks):
    """Tuned: array columns, no in-memory cache, and a write every 0.05 s."""
    from qcodes.dataset import Measurement, initialise_or_create_database_at, new_experiment

    initialise_or_create_database_at(folder / "data.db")
    measurement = Measurement(new_experiment("benchmark", "none"))
    measurement.write_period = 0.05
    for name in CHANNELS:
        measurement.register_custom_parameter(name, paramtype="array")
    columns = [(name, BLOCK[:, index].copy()) for index, name in enumerate(CHANNELS)]
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), measurement.run(in_memory_cache=False) as saver:
        for _ in range(blocks):
            saver.add_result(*columns)
    elapsed_s = time.perf_counter() - began
    return elapsed_s, saver.dataset.get_parameter_data("HG00")["HG00"]["HG00"].size


def with_pymeasure(folder, blocks):
    from pymeasure.experiment import Procedure, Results, Worker

    columns = {name: BLOCK[:, index].copy() for index, name in enumerate(CHANNELS)}

    class Push(Procedure):
        DATA_COLUMNS = list(CHANNELS)

        def execute(self):
            for _ in range(blocks):
                self.emit("batch results", columns)

    path = folder / "data.csv"
    began = time.perf_counter()
    worker = Worker(Results(Push(), str(path)), port=None)
    worker.start()
    worker.join(timeout=600)
    elapsed_s = time.perf_counter() - began
    return elapsed_s, sum(line[0] in "-0123456789" for line in path.read_text().splitlines())


def rate_khz(record, blocks):
    rates = []
    for _ in range(3):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            elapsed_s, rows = record(Path(folder), blocks)
        assert rows == blocks * ROWS, f"{record.__name__} stored {rows} rows"
        rates.append(rows / elapsed_s / 1000)
    return statistics.median(rates)


def measure():
    peers = {"QCoDeS": rate_khz(with_qcodes, 1500), "PyMeasure": rate_khz(with_pymeasure, 200)}
    for blocks in (1500, 15_000):
        ours = rate_khz(with_spadelab, blocks)
        yield Row(
            f"Recording 10 channels, {blocks * ROWS:,} rows",
            "1,500 kHz and 2× each peer",
            f"{ours:,.0f} kHz",
            ours >= max(1500, 2 * max(peers.values())),
            ", ".join(f"{ours / khz:.0f}× {name} ({khz:,.0f} kHz)" for name, khz in peers.items()),
        )


if __name__ == "__main__":
    main(measure)
