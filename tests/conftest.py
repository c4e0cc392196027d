import compileall
import gc
import os
import signal
import sys
import threading

import pytest
from hypothesis import settings
from xdist.scheduler import WorkStealingScheduling

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# A shell's background job inherits a Ctrl-C that is ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

RIG_THREADS = ("sequencer", "engine", "recorder", "digitizer reader", "replay")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Compile once, before the workers start, so that they all load from the cache."""
    if not hasattr(session.config, "workerinput"):
        from spadelab.analysis.discrimination import warm_up

        warm_up()
        if sys.dont_write_bytecode:  # or every command that a test starts compiles the source anew
            for package in session.config.rootpath.glob("*/__init__.py"):
                compileall.compile_dir(package.parent, quiet=2)


def pytest_xdist_make_scheduler(config, log):
    """Neighbouring tests share a worker, and so their fixtures, and no worker ends up idle."""
    return WorkStealingScheduling(config, log) if config.getvalue("dist") == "load" else None


def pytest_collection_finish():
    """Spare the garbage collector from searching every imported library again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_thread_outlives_its_test():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        if thread.name in RIG_THREADS:
            thread.join(timeout=20)
            assert not thread.is_alive(), f"the {thread.name} thread was left running"
