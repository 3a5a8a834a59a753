"""The API reference is whole, its docstrings are valid numpydoc, and every example runs."""

import ast
import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import mtlcore
import mtlcore.plots

ROOT = Path(__file__).parents[1]

# Every other check of numpydoc's applies: that the parameters are the signature's, each with a
# type and a description, that there are Returns and Examples, and the sections' order and form.
UNCHECKED = {
    "GL01",  # Our summary starts on the line of the opening quotes.
    "ES01",  # A summary may be all that there is to say.
    "SA01",  # Not every name has relatives to see also.
}
ESTIMATORS = ["AutoMultiTask", "JointGP", "FSICMultiTask", "FSICRefiner", "FETR", "FETRNetwork"]
# They give the fitted model to the product and to a model file.
PLUMBING = {"frozen", "as_part", "fit_warped"}


def read_reference():
    """Each name on the API's pages, and whether it is shown with its arguments."""
    entry = r"^\.\. auto\w+:: ([\w.]+)(\(\))?\n(?: +:members: ((?:.+\n)+))?"
    found = {}
    for page in sorted((ROOT / "docs/api").glob("*.rst")):
        for name, bare, members in re.findall(entry, page.read_text(encoding="utf-8"), re.M):
            found[name] = not bare
            found |= {f"{name}.{member}": True for member in re.findall(r"\w+", members)}
    return found


def find_examples():
    """From the source, since doctest's own finder overlooks cached properties."""

    def walk(node, name, path):
        if ">>>" in (text := ast.get_docstring(node) or ""):
            yield doctest.DocTestParser().get_doctest(
                text, {}, name, str(path), node.body[0].lineno - 1
            )
        for child in node.body:
            if isinstance(child, ast.ClassDef | ast.FunctionDef):
                yield from walk(child, f"{name}.{child.name}", path)

    for path in sorted((ROOT / "mtlcore").rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        yield from walk(ast.parse(path.read_text(encoding="utf-8")), module, path)


REFERENCE, EXAMPLES = read_reference(), list(find_examples())


def sections(name):
    return NumpyDocString(inspect.getdoc(resolve_name(name)))


def listed(name, section):
    return {each for entry in sections(name)[section] for each in entry.name.split(", ")}


@pytest.mark.parametrize("module", [mtlcore, mtlcore.plots], ids=lambda module: module.__name__)
def test_every_public_name_is_in_the_reference_and_its_overview(module):
    names = {f"{module.__name__}.{name}" for name in module.__all__}
    overview = (ROOT / "docs/api/index.rst").read_text(encoding="utf-8")
    assert names - set(REFERENCE) == set()
    assert names - set(re.findall(r"~([\w.]+)", overview)) == set()


@pytest.mark.parametrize("name", [f"mtlcore.{name}" for name in (*ESTIMATORS, "TaskKFold")])
def test_every_method_and_property_of_ours_is_in_the_reference(name):
    ours = {
        member
        for base in resolve_name(name).__mro__
        if base.__module__.startswith("mtlcore")
        for member, value in vars(base).items()
        if inspect.isfunction(value) or isinstance(value, property | cached_property)
        if not member.startswith("_")
    }
    assert "fit" in ours or "split" in ours
    assert {each for each in ours - PLUMBING if f"{name}.{each}" not in REFERENCE} == set()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_lists_the_attributes_that_fitting_gives_it(name):
    data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=2, n_rows=40)
    quick = {"FSICMultiTask": {"learners": "ridge"}, "FETRNetwork": {"epochs": 1}}
    model = getattr(mtlcore, name)(**quick.get(name, {})).fit(data.X, data.Y)
    fitted = {each for each in dir(model) if each.endswith("_") and not each.startswith("_")}
    assert listed(f"mtlcore.{name}", "Attributes") == fitted


@pytest.mark.parametrize("name", REFERENCE)
def test_the_docstring_is_valid_numpydoc(name):
    # Users do not build the classes that are shown without arguments.
    unchecked = UNCHECKED if REFERENCE[name] else UNCHECKED | {"PR01"}
    assert [error for error in validate(name)["errors"] if error[0] not in unchecked] == []
    value, parts = resolve_name(name), sections(name)
    if isinstance(value, property | cached_property):
        assert parts["Returns"]
    assert any(example.want for example in doctest.DocTestParser().get_examples(value.__doc__))
    for relatives, _ in parts["See Also"]:
        for relative, _ in relatives:
            assert any(f".{each}".endswith(f".{relative}") for each in REFERENCE), relative


@pytest.mark.parametrize(
    "name", [n for n in REFERENCE if REFERENCE[n] and callable(resolve_name(n))]
)
def test_the_stated_defaults_are_the_signatures(name):
    stated = {
        each: ast.literal_eval(entry.type.partition("default=")[2])
        for entry in sections(name)["Parameters"]
        for each in entry.name.split(", ")
        if "default=" in entry.type
    }
    defaults = {
        each.name: each.default
        for each in inspect.signature(resolve_name(name)).parameters.values()
        if each.default is not each.empty
        # None and `no_progress` may be called "optional" instead.
        if each.name in stated or not (each.default is None or callable(each.default))
    }
    assert stated == defaults


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_example_runs_as_a_reader_would_paste_it(example, tmp_path, monkeypatch, request):
    if example.name.endswith("save_figure"):
        request.getfixturevalue("chromium")
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    result = runner.run(example, out=report.append)
    assert result.attempted
    assert not result.failed, "".join(report)


def test_no_example_in_the_package_is_overlooked():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "mtlcore").rglob("*.py"))
    prompts = sum(len(re.findall(r"^ *>>> ", source, re.M)) for source in sources)
    assert sum(len(each.examples) for each in EXAMPLES) == prompts
