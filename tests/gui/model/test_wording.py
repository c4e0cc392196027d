"""Numbers as the operator reads them."""

from spadelab.gui.model import wording


def test_wording():
    assert wording.quantity(-0.0123456, "V") == "−12.3 mV"
    assert wording.quantity(4321.4, "counts") == "4321 counts"
    assert wording.scientific(8.8e-5) == "8.80×10⁻⁵"
    assert wording.clock(3725) == "1:02:05"
