import pytest

from spadelab.config.document import Document
from spadelab.config.errors import InputError


@pytest.mark.parametrize(
    "typed",
    [
        "[1,5 mm, 2,5 mm]",
        "[-1,5mm,2,5mm]",
        "[1,5 mm; 2 mm]",
        "[2, 1,5]",
        "{at: 1,5 s}",
        "{q: 1,5, b: 2}",
    ],
)
def test_decimal_comma_within_brackets_is_named(typed):
    with pytest.raises(InputError, match=r"a\.yaml, line 2: b: '-?1,5.*decimal comma"):
        Document(f"a: 1\nb: {typed}\n", "a.yaml")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("[1,2,3]", [1, 2, 3]),
        ("[1,2,\n  3,4]", [1, 2, 3, 4]),
        ("[0.1,0.5, 1]", [0.1, 0.5, 1]),
        ("[1 mm,2 mm]", ["1 mm", "2 mm"]),
        ("['1,5 mm', 2]", ["1,5 mm", 2]),
        ("{1: 5,2: 6}", {"1": 5, "2": 6}),
    ],
)
def test_commas_between_items_are_left_alone(typed, values):
    assert Document(f"b: {typed}", "a.yaml").values == {"b": values}
