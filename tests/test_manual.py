"""The code in the README, the docs, the docstrings and examples/ runs as written."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest
from napari.components import ViewerModel

import napari_tas as nt
from napari_tas import plugin

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_page_runs(page):
    namespace = {}
    for block in python_blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs(script, capsys, monkeypatch):
    monkeypatch.setattr("napari.Viewer", ViewerModel)
    monkeypatch.setattr("napari.run", lambda: None)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`(?:nt\.)?(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert {*nt.__all__, *plugin.__all__} - listed == {"__version__"}
