"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from spadelab.config.document import Document
from spadelab.config.problems import validate
from spadelab.config.run import RunConfig

from support.rigs import spadelab, typed_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pages_with("python")
def test_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pages_with("yaml")
def test_yaml_examples_are_valid_parts_of_a_config(page):
    def merged(whole, part):
        if not isinstance(whole, dict) or not isinstance(part, dict):
            return part
        return whole | {key: merged(whole.get(key), value) for key, value in part.items()}

    for text in blocks(page, "yaml"):
        values = Document(text, page.name).values
        if set(values) & set(RunConfig.model_fields):
            validate(RunConfig, merged(typed_config("runs"), values))


def test_the_first_steps_work_as_written(tmp_path):
    page = ROOT / "docs" / "getting-started.md"
    commands = [line for text in blocks(page, "sh") for line in text.splitlines()]
    for program, *arguments in (shlex.split(line, comments=True) for line in commands):
        if program == "spadelab":
            expanded = [p for a in arguments for p in (tmp_path.glob(a) if "*" in a else [a])]
            done = spadelab(*expanded, cwd=tmp_path)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_config_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "config_reference.py"))
    assert script["render"]() == script["PAGE"].read_text("utf-8"), "run docs/config_reference.py"
