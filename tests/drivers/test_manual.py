import pytest

from spadelab.acquisition.events import Request
from spadelab.acquisition.session import Session
from spadelab.config.channels import CHANNELS, MODE_CHANNELS
from spadelab.drivers.errors import DeviceNeedsAttention
from spadelab.drivers.manual import ManualAttenuator, ManualShutter

from support.emulated import Operator, quick_bench
from support.rigs import config_for

any_wiring = pytest.mark.parametrize("channels", [CHANNELS, MODE_CHANNELS], ids=["power", "modes"])


def by_hand(driver, lit, channels=CHANNELS):
    bench = quick_bench()
    for source in lit:
        bench.set_shutter(source, True)
    operator = Operator(bench, channels)
    device = driver(driver.Options(), operator.context())
    device.connect()
    return device, operator, bench


@any_wiring
@pytest.mark.parametrize("lit", [(), (1,), (2,), (1, 2)])
@pytest.mark.parametrize("first", [False, True])
def test_a_shutter_ends_as_asked_from_any_start_and_asks_once_per_change(lit, first, channels):
    shutter, operator, bench = by_hand(ManualShutter, lit, channels)
    shutter.set_open(first)
    assert bench.shutter_is_open(1) is first
    operator.prompts.clear()
    shutter.set_open(first)
    shutter.set_open(not first)
    assert operator.prompts == ["Block source 1." if first else "Unblock source 1."]
    assert bench.shutter_is_open(1) is shutter.is_open() is not first


def test_a_forgotten_block_is_asked_for_again():
    shutter, operator, bench = by_hand(ManualShutter, ())
    shutter.set_open(True)
    operator.ignores = 1
    shutter.set_open(False)
    assert operator.prompts[-1].startswith("The light did not fall: power went from")
    assert not bench.shutter_is_open(1)


@pytest.mark.parametrize("lit", [(1,), (1, 2)])
def test_a_block_that_never_happens_is_never_believed(lit):
    shutter, operator, _ = by_hand(ManualShutter, lit)
    operator.ignores = 99
    with pytest.raises(DeviceNeedsAttention, match="not confirmed"):
        shutter.set_open(False)
    assert shutter.is_open()


@any_wiring
@pytest.mark.parametrize("lit", [(1,), (1, 2)])
def test_an_attenuator_is_confirmed_whether_or_not_the_other_source_shines(lit, channels):
    attenuator, operator, bench = by_hand(ManualAttenuator, lit, channels)
    attenuator.set_transmission(1.0)
    assert operator.prompts == []
    for transmission in (0.3, 0.0, 0.8, 1.0):
        attenuator.set_transmission(transmission)
        assert bench.transmission(1) == transmission and bench.shutter_is_open(1)
        bench.set_shutter(2, not bench.shutter_is_open(2))


def test_an_attenuator_names_the_voltage_to_aim_for_and_rejects_a_miss():
    attenuator, operator, bench = by_hand(ManualAttenuator, (1,))
    attenuator.set_transmission(0.5)
    assert float(operator.prompts[-1].split()[-2]) == pytest.approx(1.5, abs=0.03)
    operator.prompts.clear()
    operator.ignores = 99
    with pytest.raises(DeviceNeedsAttention, match=r"It is at (49\.9|50\.[01]) %"):
        attenuator.set_transmission(0.45)
    assert len(operator.prompts) == 3
    operator.ignores = 0
    attenuator.set_transmission(0.45)
    assert bench.transmission(1) == 0.45


def test_a_run_prompts_and_confirms_on_its_own_stream(tmp_path):
    arm = {"zero": "2 mm", "stage": {"driver": "simulated"}, "shutter": {"driver": "manual"}}
    steps = [{"step": "light", "sources": sources} for sources in ([], [1])]
    with Session(config_for(tmp_path, *steps, source_1=arm)) as session:
        operator = Operator(session.bench)

        def obey(event):
            if isinstance(event, Request) and event.text:
                operator.ask(event.text)
                session.answer()

        session.subscribe(obey)
        session.connect(compile_kernels=False)
        assert session.run().result(100).status == "complete"
    assert operator.prompts == ["Block source 1.", "Unblock source 1."]
