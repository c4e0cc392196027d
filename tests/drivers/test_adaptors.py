import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spadelab.acquisition.rig.registry import driver_class
from spadelab.config.problems import validate
from spadelab.drivers.errors import DeviceError, DeviceNeedsAttention, MoveStopped
from spadelab.drivers.protocols import DriverContext

from support import foreign_stages
from support.foreign_stages import kept
from support.rigs import until

any_library = pytest.mark.parametrize("library", ["ophyd", "qcodes", "pymeasure"])


@contextlib.contextmanager
def adapted(library, **options):
    kept.clear()
    driver = driver_class("stage", library)
    options = validate(driver.Options, foreign_stages.options(library) | options)
    with contextlib.closing(driver(options, DriverContext("my stage"))) as stage:
        assert stage.connect().simulated and "sent" not in kept
        yield stage


@any_library
def test_the_library_gets_its_own_unit_in_short_steps_and_nothing_beyond_the_limits(library):
    with adapted(library) as stage:
        stage.home()
        with pytest.raises(DeviceNeedsAttention, match="soft limits"):
            stage.move_to(99)
        assert "sent" not in kept
        stage.move_to(620)
    assert kept["sent"] == pytest.approx([0.54, 0.58, 0.62])


@any_library
def test_a_stop_holds_though_the_device_has_none(library):
    with adapted(library, speed="1 mm/s") as stage, ThreadPoolExecutor(1) as pool:
        move = pool.submit(stage.move_to, 20_000)
        until(lambda: kept.get("sent"))
        stage.stop()
        sent = list(kept["sent"])
        assert isinstance(move.exception(), MoveStopped)
    assert kept["sent"] == sent and sent[-1] < 19 and np.diff([0.5, *sent]).max() < 0.0501


def test_the_devices_own_stop_is_used_and_a_jam_ends_the_move():
    with adapted("qcodes", stop="print_readable_snapshot", timeout="0.05 s") as stage:
        stops = []
        kept["device"].print_readable_snapshot = lambda: stops.append(1)
        kept["device"].position.get = lambda: 0.5
        with pytest.raises(DeviceNeedsAttention, match=r"stands at 500\.0 um"):
            stage.move_to(700)
    assert stops and kept["sent"] == pytest.approx([0.55])


@pytest.mark.parametrize(
    ("library", "options", "message"),
    [
        ("ophyd", {"unit": "1 um"}, "counts in mm, so write `unit: 1 mm`"),
        ("qcodes", {"position": "x.position"}, "no attribute 'x'"),
        ("pymeasure", {"stop": "halt"}, "no attribute 'halt'"),
        ("ophyd", {"factory": "no_such_lab:stage"}, "No module named 'no_such_lab'"),
    ],
)
def test_a_mistake_shows_on_connecting(library, options, message):
    with pytest.raises(DeviceError, match=f"^my stage: .*{message}"), adapted(library, **options):
        pass
