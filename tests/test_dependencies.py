"""What the project may take from other packages."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import ModuleType

import pytest
import streamlit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PRODUCT = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("mtlcore/**/*.py")]
TOOLS = [path for name in ("benchmarks", "docs", "tests") for path in ROOT.glob(f"{name}/**/*.py")]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
LINES = re.findall(r"(?m)^\w.*", (ROOT / "requirements.txt").read_text(encoding="utf-8"))
REQUIRED = {canonicalize_name(each.name): each.specifier for each in map(Requirement, LINES)}
PUBLIC_MODULES = {"column_config", "components", "testing", "typing"}


def imports(tree):
    """Each imported name in full, and what the source calls it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((start + each.name, each.asname or each.name) for each in node.names)


def private_streamlit_names(source):
    tree = ast.parse(source)
    aliases = {alias for name, alias in imports(tree) if name == "streamlit"}
    names = {name for name, _ in imports(tree) if name.startswith("streamlit.")}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            start, _, rest = ast.unparse(node).partition(".")
            if start in aliases and re.fullmatch(r"[\w.]+", rest):
                names.add(f"streamlit.{rest}")
    return sorted(filter(is_private, names))


def is_private(name):
    first = name.split(".")[1]
    # A module is an attribute only once it has been imported.
    is_module = isinstance(getattr(streamlit, first, sys), ModuleType)
    return "._" in name or (is_module and first not in PUBLIC_MODULES)


@pytest.mark.parametrize(
    ("source", "is_allowed"),
    [
        ("from streamlit.web.cli import main", False),
        ("from streamlit import runtime", False),
        ("import streamlit.config", False),
        ("import streamlit as st; st.runtime.exists()", False),
        ("import streamlit as st; st.sidebar._cursor", False),
        ("import streamlit as st; st.components.v2.component; st.context.cookies", True),
        ("from streamlit.testing.v1 import AppTest", True),
        ("from hypothesis import strategies as st; st.lists", True),
    ],
)
def test_private_names_are_told_from_public_ones(source, is_allowed):
    assert (not private_streamlit_names(source)) == is_allowed


def test_one_file_uses_streamlits_private_modules_and_the_version_is_capped():
    users = [path for path in (*PRODUCT, *TOOLS) if private_streamlit_names(path.read_bytes())]
    assert users == [ROOT / "mtlcore" / "ui" / "streamlit_internals.py"]
    major, minor = map(int, version("streamlit").split(".")[:2])
    assert version("streamlit") in REQUIRED["streamlit"]
    assert f"{major}.{minor + 1}" not in REQUIRED["streamlit"]


def test_the_requirements_are_the_packages_that_the_product_imports():
    trees = (ast.parse(path.read_bytes()) for path in PRODUCT)
    modules = {name.partition(".")[0] for tree in trees for name, _ in imports(tree)}
    modules -= {*sys.stdlib_module_names, "mtlcore"}
    owners = packages_distributions()
    imported = {canonicalize_name(owners.get(module, [module])[0]) for module in modules}
    extras = PROJECT["project"]["optional-dependencies"]
    optional = {Requirement(each).name for each in (*extras["dask"], *extras["figures"])}
    assert imported == {*REQUIRED, *optional}


def test_a_container_gets_every_file_of_the_wheel():
    copied = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert {*wheel["packages"], *wheel["force-include"]} <= set(copied)
