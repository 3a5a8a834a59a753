"""A warning names controls as they are labelled, and doing as it says removes it."""

import itertools

import numpy as np
import pandas as pd
import pytest

from mtlcore import DataError, compare, load_dataset, make_tasks, run_study
from mtlcore.plots.gains import gain_map_figure
from mtlcore.results.notes import check_export
from mtlcore.study.dependence import measured
from mtlcore.study.sweeps import gain_map
from mtlcore.study.task_graph import task_graph
from mtlcore.study.verdicts import check_on_other_draws
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.fallbacks import solver_objection
from tests.wording import UNREADABLE, follow, remedies

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::mtlcore.fsic.refiner.OutlierWarning"
)


def two_features():
    """So many tasks that their weights are too large for the automatic l."""
    return make_tasks(n_tasks=30, n_clusters=2, n_features=2, n_rows=200)[0]


def noise():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 7)), columns=list("abcdxyz"))
    return load_dataset(table, targets=list("xyz"))


@pytest.fixture(scope="module")
def runs(foods, flights):
    datasets = {
        "foods": foods, "flights": flights, "voters": load_dataset("voters"),
        "two features": two_features(), "noise": noise(),
        "many tasks": make_tasks(n_tasks=110, n_features=30, n_rows=100)[0],
    }  # fmt: skip
    return {name: run_study({}, dataset) for name, dataset in datasets.items()}


def warning(run, method, about):
    return next((each.text for each in run.fit(method).warnings() if about in each.text), None)


@pytest.mark.parametrize(
    ("data", "method", "values", "about"),
    [
        ("foods", "fsic", {"lambda1": 1.0}, "collapsed"),
        ("foods", "fsic", {"lambda1": 10.0, "lambda2": 1.0}, "collapsed"),
        ("foods", "fsic", {"hold_rho": True, "admm_rho": 1000.0}, "converge"),
        ("foods", "fsic", {"hold_rho": True, "admm_rho": 0.1, "lambda2": 0.5}, "converge"),
        ("voters", "fsic", {"lambda1": 0.0, "lambda2": 10.0, "width": 0.25}, "converge"),
        ("foods", "fetr", {"lower": 3000.0}, "blank"),
        ("foods", "fetr", {"lower": 3000.0, "upper": 3000.0}, "blank"),
        ("foods", "fetr", {"lower": 0.001, "upper": 1000.0}, "blank"),
        ("foods", "fetr", {"upper": 0.001}, "blank"),
        ("flights", "fetr", {"fetr_rho": 10.0, "eta": 10.0}, "blank"),
        ("voters", "fetr", {"fetr_rho": 10.0, "lower": 10.0, "upper": 10.0}, "blank"),
        ("two features", "fetr", {"lower": 20.0, "fetr_rho": 0.001}, "blank"),
        ("foods", "fetr", {"solver": "cg", "lower": 0.001, "upper": 3000.0}, "converge"),
        ("foods", "fetr", {"labels": 10}, "mostly noise"),
    ],
)
def test_following_the_first_remedy_removes_the_warning(runs, data, method, values, about):
    run = runs[data].at(values)
    assert warning(run, method, about)
    for _ in range(25):
        if (text := warning(run, method, about)) is None:
            return
        assert not UNREADABLE.search(text)
        run = follow(run, remedies(text)[0])
    pytest.fail(text)


@pytest.mark.parametrize(
    ("method", "ends"),
    [
        ("fsic", {"lambda1": (0.0, 10.0), "lambda2": (0.0, 10.0), "width": (0.25, 8.0)}),
        ("fetr", {"eta": (0.01, 10.0), "fetr_rho": (0.0, 10.0), "lower": (0.001, "auto", 3000.0)}),
    ],
)
def test_no_remedy_moves_a_control_past_its_end(runs, method, ends):
    n_followed = 0
    for name, values in itertools.product(("voters", "noise"), itertools.product(*ends.values())):
        run = runs[name].at(dict(zip(ends, values, strict=True)))
        for finding in run.fit(method).warnings():
            is_about_the_data = finding.tone == "neutral" or "mostly noise" in finding.text
            assert is_about_the_data or remedies(finding.text) or "Data page" in finding.text
            n_followed += len([follow(run, each) for each in remedies(finding.text)])
    assert n_followed > 5


@pytest.mark.parametrize("lambda2", [0.0, 1.0, 3.0])
def test_two_warnings_never_ask_for_opposite_moves(runs, lambda2):
    findings = runs["foods"].at({"lambda1": 10.0, "lambda2": lambda2}).fit("fsic").warnings()
    asked = {
        (verb, control.key)
        for finding in findings
        for remedy in remedies(finding.text)
        for verb, control, _ in remedy
    }
    assert ("lower", "lambda1") in asked
    assert len(asked) == len({key for _, key in asked})


def test_an_exports_warning_says_which_page_has_its_control(runs):
    collapsed = next(check_export(runs["voters"].at({"lambda1": 10.0})))
    assert collapsed.text.endswith("together”. That is on the Dependence page.")


@pytest.mark.parametrize("solver", ["closed_form", "cg", "sylvester"])
@pytest.mark.parametrize("rows", ["own", "same"])
@pytest.mark.parametrize("data", ["foods", "flights", "voters", "many tasks"])
def test_a_solver_is_objected_to_exactly_where_it_cannot_run(runs, data, rows, solver):
    run = runs[data].at({"solver": solver, "rows": rows, "fetr_rho": 0.0})
    if (objection := solver_objection(run)) is None:
        run.fit("fetr")
        return
    with pytest.raises(DataError, match="Use the solver 'auto'"):
        run.fit("fetr")
    assert "Set “Solver” to Fast" in objection
    for remedy in remedies(objection):
        follow(run, remedy).fit("fetr")
    assert solver_objection(run.at({"model": "network"})) is None


def test_the_same_rows_are_offered_only_where_they_would_do(runs):
    def offers(name):
        return "“Training rows”" in solver_objection(runs[name].at({"solver": "sylvester"}))

    assert offers("two features")
    assert not offers("flights")


@pytest.mark.parametrize("source", ["labels", "explained", "left"])
def test_a_similarity_that_the_data_lacks_names_one_that_it_has(runs, source):
    run = runs["flights"].at({"source": source})
    with pytest.raises(DataError) as caught:
        task_graph(run.fit("fsic"), run.study.clusters)
    run = follow(run, *remedies(str(caught.value)))
    assert len(task_graph(run.fit("fsic"), run.study.clusters).clusters) == 65


def test_too_large_a_grid_names_the_control_that_asked_for_it(runs):
    run = runs["many tasks"].at({"locations": "grid", "width": 0.5})
    with pytest.raises(DataError) as caught:
        run.fit("fsic")
    assert follow(run, *remedies(str(caught.value))).fit("fsic").refiner.converged_


@pytest.mark.parametrize(
    ("data", "asked", "key", "value"),
    [
        ("many tasks", ("after", "grid"), "measure", "paired"),
        ("flights", ("labels",), "of", "predictions"),
    ],
)
def test_a_picture_that_cannot_be_drawn_names_the_pages_control(runs, data, asked, key, value):
    control = CONTROLS[key]
    with pytest.raises(DataError, match=f"Set “{control.label}” to {control.words(value)}"):
        measured(runs[data].fit("fsic"), *asked)


def test_a_verdict_of_harm_says_how_to_share_less():
    dataset = make_tasks(n_tasks=4, n_clusters=1, n_outliers=3, n_features=4, n_rows=200)[0]
    run = run_study({"learners": "ridge"}, dataset).at({"lambda1": 5.0, "lambda2": 0.0})
    verdict = check_on_other_draws(run, "fsic")
    assert verdict.tone == "warning"
    assert follow(run, *remedies(verdict.text)).study.fsic.lambda1 < 5
    assert not remedies(check_on_other_draws(run.at({"lambda1": 0.01}), "fsic").text)


def test_more_repeats_are_not_asked_for_at_the_most():
    dataset = make_tasks(n_tasks=3, n_clusters=1, n_features=6, n_rows=40, random_state=1)[0]
    for repeats, is_asked in ((10, True), (20, False)):
        comparison = compare(dataset, ["fetr"], repeats=repeats)
        gain = comparison.results.gain("fetr", "fetr_unshared")
        assert 1 < gain.mean < gain.margin
        assert ("More repeats" in comparison.verdict.text) == is_asked


@pytest.mark.parametrize(("data", "method"), [("flights", "fsic"), ("voters", "fetr")])
def test_tune_passes_over_the_cells_that_the_page_warns_against(runs, data, method):
    run = runs[data]
    found = gain_map(run, method)
    for cell in np.ndindex(found.gains.shape):
        texts = [each.text for each in run.at(found.values_at(cell)).fit(method).warnings()]
        is_warned = any(
            word in text for text in texts for word in ("collapsed", "converge", "blank")
        )
        assert found.passed_over[cell] == is_warned
    assert found.passed_over.any()
    assert not found.passed_over[found.best]
    if method == "fsic":
        assert found.gains[found.best] == found.gains[~found.passed_over].max() < found.gains.max()
    (heatmap,) = gain_map_figure(found, (0, 0)).data
    words = np.array(heatmap.text).T
    assert (np.char.startswith(words, "(") == found.passed_over).all()
    assert not UNREADABLE.search(" ".join(words.ravel()))


def test_tune_still_chooses_where_other_settings_warn_at_every_cell(runs):
    run = runs["voters"].at({"lower": 10.0, "upper": 10.0})
    found = gain_map(run, "fetr")
    assert run.at(found.values_at(found.best)).fit("fetr").warnings()
    assert not found.passed_over.any()
