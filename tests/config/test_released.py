import pytest

from spadelab.config.loading import load_config

from support.reference_data import RELEASED


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.yaml")), ids=lambda path: path.name)
def test_a_released_config_opens_with_all_its_steps(path):
    assert len(load_config(path).plan.steps) == path.read_text("utf-8").count("- step:")
