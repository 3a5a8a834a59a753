"""Across a slider's settings, a larger gain is a better model, and the captions are true."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtlcore import load_dataset, make_tasks, run_study
from mtlcore.models.fsic import describe_admm_rho
from mtlcore.plots import study_figure
from mtlcore.plots.gains import gain_map_figure
from mtlcore.study.settings import CONTROLS
from mtlcore.study.sweeps import gain_map
from mtlcore.study.verdicts import describe_split
from tests.tables import planted_groups

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def runs():
    groups = load_dataset(planted_groups(20)[0], targets="y", task_column="group")
    wide = make_tasks(n_tasks=2, n_clusters=1, n_features=6, n_rows=200, labels_per_task=15)[0]
    return {"groups": run_study({}, groups), "wide": run_study({}, wide)}


def gain_from_errors(fit, baseline):
    """The documented gain, from the two models' validation errors."""
    errors = np.array([each.scores("validation") for each in (baseline, fit)])
    if fit.experiment.dataset.is_one_quantity:
        errors = np.nansum(errors * fit.experiment.validation.counts, axis=1, keepdims=True)
    return np.mean(100 * (errors[0] - errors[1]) / errors.max(axis=0))


@pytest.mark.parametrize(
    ("method", "baseline", "words"),
    [
        ("fetr", "pooled_intercepts", "pooled ridge with task intercepts"),
        ("fsic", "independent", "the best learner per task"),
    ],
)
def test_every_cell_is_measured_against_one_named_model(runs, method, baseline, words):
    run = runs["groups"]
    found = gain_map(run, method)
    for cell in np.ndindex(found.gains.shape):
        fit = run.at(found.values_at(cell)).fit(method)
        assert found.gains[cell] == pytest.approx(gain_from_errors(fit, run.fit(baseline)))
    figure = gain_map_figure(found, (0, 0))
    assert f"over {words}" in figure.layout.annotations[0].text
    colours = np.array(figure.data[0].z, dtype=float).T
    assert colours[found.best] == np.nanmax(colours)


def test_a_cell_that_is_passed_over_never_looks_better_than_the_star(runs):
    found = gain_map(runs["wide"], "fetr")
    gains = found.gains - found.gains.max() - 5
    gains[0, -1] = 10
    (heatmap,) = gain_map_figure(replace(found, gains=gains, passed_over=gains > 0), (0, 0)).data
    colours = np.array(heatmap.z, dtype=float).T
    assert heatmap.zmin < colours[found.best] == np.nanmax(colours) < 0


@pytest.mark.parametrize(("data", "baseline"), [("groups", "pooled_intercepts"), ("wide", "ridge")])
def test_a_sweep_of_eta_keeps_its_baseline(runs, data, baseline):
    run = runs[data]
    curve = study_figure(run, "eta_sweep").frames[0].data[-3].y
    fits = [run.at({"eta": eta}).fit("fetr") for eta in CONTROLS["eta"].options]
    assert_allclose(curve, [gain_from_errors(fit, run.fit(baseline)) for fit in fits])


def test_the_reading_has_the_maps_number(runs):
    run = runs["wide"]
    found = gain_map(run, "fetr")
    reading = describe_split(run.at(found.values_at(found.best)).fit("fetr"), "validation")
    gain = found.gains[found.best]
    assert f"by {gain:.{int(gain < 10)}f}% compared with ridge per task" in reading.text


@pytest.mark.parametrize(("data", "source"), [("groups", "pooled model"), ("wide", "η alone")])
def test_at_rho_zero_the_reading_says_where_a_gain_comes_from(runs, data, source):
    for rho in (0.0, 0.1):
        fit = runs[data].at({"fetr_rho": rho}).fit("fetr")
        assert (source in describe_split(fit, "validation").text) == (rho == 0)


@pytest.mark.parametrize(
    ("lambda1", "lambda2", "matters"),
    [(0.3, 0.1, False), (0.7, 0.5, False), (2.0, 1.0, True)],
)
def test_admms_rho_is_said_to_matter_where_it_does(foods, lambda1, lambda2, matters):
    run = run_study({"fsic": {"lambda1": lambda1, "lambda2": lambda2}}, foods)
    fits = [run.at({"admm_rho": rho}).fit("fsic") for rho in (0.3, 10.0, 300.0)]
    assert all(fit.refiner.converged_ for fit in fits)
    spread = np.ptp([fit.gains("validation").overall.mean for fit in fits])
    assert spread > 5 if matters else spread < 0.2
    text = describe_admm_rho(run.study.fsic)
    assert ("decides which one" in text) == matters == ("only this path" not in text)
