"""A folder imports only those before it, and the truth shares no code with the model."""

import ast
import functools
import graphlib
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["config", "analysis", "drivers", "simulators", "acquisition", "reports", "gui", "cli"]
NOT_IN_ANALYSIS = {"threading", "multiprocessing", "pathlib", "os", "h5py", "PyQt6", "socket"}


# Within a folder, each line may import only from those before it. Names on one line are apart.
ORDER = {
    "analysis": "reasons moments scan curves chi_squared | calibration | inference | models | "
    "verdict | discrimination | streaming sensitivity | alignment photons | planning",
    "drivers": "errors clock motion | protocols links | "
    "polled_stage stepped_stage switched_shutter visa_link contract | "
    "thorlabs newport ni manual adaptors",
    "simulators": "bench | devices | synthetic | photon_counter | emulators",
    "acquisition": "events | storage | rig | live | sequencer | session replay | "
    "scripting | offline | lab datasets",
    "reports": "plots | figure | page precision | run papers planning | comparison",
    "gui": "model | widgets | plots | panels | views | window",
    "cli": "output | commands | main",
}
MOST_FILES = 16


def module_name(path):
    return ".".join(("spadelab", *path.relative_to(ROOT).with_suffix("").parts))


FILES = {
    module_name(path).removesuffix(".__init__"): path
    for layer in LAYERS
    for path in (ROOT / layer).rglob("*.py")
}


@functools.cache
def imported_modules(path):
    """Wherever the import stands: inside a function, or for types alone."""
    package, found = module_name(path).split(".")[:-1], []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else ()
            base = ".".join(filter(None, (*start, node.module)))
            found += [
                f"{base}.{a.name}" if f"{base}.{a.name}" in FILES else base for a in node.names
            ]
    return found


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


@pytest.mark.parametrize("layer", ORDER)
def test_a_part_of_a_folder_imports_only_those_before_it(layer):
    lines = enumerate(ORDER[layer].split("|"))
    rank = {f"spadelab.{layer}.{name}": index for index, line in lines for name in line.split()}
    wrong = [
        f"{name} imports {module}"
        for name, path in FILES.items()
        for module in imported_modules(path)
        for own, other in [[".".join(each.split(".")[:3]) for each in (name, module)]]
        if own != other and rank.get(other, -1) >= rank.get(own, len(rank))
    ]
    assert not wrong


def test_no_files_import_each_other():
    graph = {name: set(imported_modules(path)) & set(FILES) for name, path in FILES.items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in FILES.values() if path.name != "__init__.py")
    assert not [folder for folder, count in sizes.items() if count > MOST_FILES]


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {path.parent for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    packages = {".".join(("spadelab", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert packages == set(listed["packages"])


def test_help_loads_no_heavy_library():
    script = "import sys, spadelab.cli.main as m; m.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "PyQt6", "pandas", "numba"} & set(loaded)
