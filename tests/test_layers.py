"""A folder imports only those before it, and the truth shares no code with the model."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["config", "analysis", "drivers", "simulators", "acquisition", "reports", "gui", "cli"]
NOT_IN_ANALYSIS = {"threading", "multiprocessing", "pathlib", "os", "h5py", "PyQt6", "socket"}


def imported_modules(path):
    package = ("spadelab", *path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, (*base, node.module, alias.name)))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_those_before_it(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1])
    if layer in ("drivers", "simulators"):
        allowed.remove("analysis")
    for path in (ROOT / layer).rglob("*.py"):
        for module in imported_modules(path):
            top, *rest = module.split(".")
            assert top != "spadelab" or rest[0] in allowed, f"{path} imports {module}"
            assert top not in LAYERS, f"{path} imports {module}, which a lab's file could shadow"
            assert layer != "analysis" or top not in NOT_IN_ANALYSIS, f"{path} imports {module}"
            assert layer == "gui" or top not in ("PyQt6", "pyqtgraph"), f"{path} imports {module}"


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {path.parent for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    packages = {".".join(("spadelab", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert packages == set(listed["packages"])


def test_help_loads_no_heavy_library():
    script = "import sys, spadelab.cli.main as m; m.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "PyQt6", "pandas", "numba"} & set(loaded)
