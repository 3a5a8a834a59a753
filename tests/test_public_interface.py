"""The package as the docs show it."""

import subprocess
import sys

import pytest

from mtlcore.base.settings import to_text
from mtlcore.models.methods import METHODS
from mtlcore.ui.controls import CONTROLS
from tests.recipes import ROOT, run_examples


def test_importing_the_package_leaves_streamlit_alone():
    check = "import sys, mtlcore, mtlcore.plots; sys.exit('streamlit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_every_control_with_a_widget_has_help_and_a_default_that_a_link_can_hold():
    for control in CONTROLS.values():
        assert control.help or control.kind == "positions"
        assert control.parse(to_text(control.default)) == control.default


def test_the_docs_list_every_method():
    page = (ROOT / "docs/comparing.md").read_text(encoding="utf-8")
    assert [name for name in METHODS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/rivals.md"])
def test_the_docs_examples_run(page, tmp_path, monkeypatch, request):
    if page == "docs/python.md":
        request.getfixturevalue("chromium")
    monkeypatch.chdir(tmp_path)
    variables, shown = run_examples(text := (ROOT / page).read_text(encoding="utf-8"))
    assert "run" in variables and len(shown) >= text.count(".show()")
    assert all(figure.data for figure in shown)
