import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from mtlcore import FSICRefiner, make_tasks, run_study
from mtlcore.fsic.refiner import OutlierWarning
from mtlcore.models.fitting import fit
from mtlcore.models.fsic import without_admm
from mtlcore.models.settings import FSICSettings, Settings
from tests.fsic.oracle import literal_fsic, literal_objective, related_columns


def distance(F, best, S):
    return np.linalg.norm((F - best) / S.std(0)) / np.linalg.norm((best - S) / S.std(0))


@pytest.fixture(scope="module", params=["foods", "planted"])
def predictions(request, foods):
    dataset = foods if request.param == "foods" else make_tasks(n_outliers=2)[0]
    return run_study({}, dataset).fit("independent").sample()[:600]


@pytest.mark.parametrize(
    ("lambda1", "lambda2"), [(0.01, 0), (0, 0.5), (0.3, 0.1), (0.6, 0.1), (1, 0), (1, 0.5)]
)
def test_adaptive_admm_ends_at_the_direct_solvers_minimum(predictions, lambda1, lambda2):
    best = FSICRefiner(lambda1, lambda2, solver="lbfgs").fit_transform(predictions)
    for rho in (1, 10, 300):
        refiner = FSICRefiner(lambda1, lambda2, rho)
        assert distance(refiner.fit_transform(predictions), best, predictions) < 0.05
        assert refiner.converged_


def test_the_minimum_is_scipys_minimum_of_the_literal_objective():
    S = related_columns(15)[:, :3]
    best = minimize(
        lambda f: literal_objective(f.reshape(S.shape), S, 0.3, 0.1), S.ravel(), method="L-BFGS-B"
    )
    refiner = FSICRefiner()
    F = refiner.fit_transform(S)
    assert distance(F, best.x.reshape(S.shape), S) < 0.01
    assert_allclose(refiner.fsic_, literal_fsic(F, S), atol=1e-6)
    assert_allclose(refiner.initial_fsic_, literal_fsic(S), atol=1e-6)


@pytest.mark.parametrize(("locations", "width"), [("paired", 4), ("grid", 0.25)])
def test_the_sliders_corners_stay_finite_and_say_whether_they_converged(locations, width):
    S = related_columns(60)
    for corner in itertools.product((0, 10), (0, 10), (0.1, 1000), (True, False)):
        refiner = FSICRefiner(*corner[:3], width, locations, adaptive_rho=corner[3])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            F = refiner.fit_transform(S)
        assert np.isfinite([F, refiner.transform(S)]).all()
        assert bool(caught) == (not refiner.converged_)


@pytest.mark.parametrize("solver", ["admm", "lbfgs"])
def test_without_penalties_nothing_changes(solver):
    S = 5 + 3 * related_columns()
    refiner = FSICRefiner(0, 0, solver=solver)
    assert_array_equal(refiner.fit_transform(S), S)
    assert_array_equal(refiner.transform(S), S)


def test_a_change_of_units_changes_nothing_else():
    S, scale, shift = related_columns(), np.array([1, 1e-6, 1e6, 3, 1]), np.array([0, 0, 5, 0, 1e6])
    moved = FSICRefiner().fit_transform(S * scale + shift)
    assert_allclose((moved - shift) / scale, FSICRefiner().fit_transform(S), atol=1e-4)


def test_a_large_fixed_rho_damps_the_fit_and_new_rows_alike(predictions):
    adaptive = FSICRefiner().fit_transform(predictions)
    held = FSICRefiner(rho=1000, adaptive_rho=False)
    with pytest.warns(ConvergenceWarning, match="did not converge in 50 iterations"):
        F = held.fit_transform(predictions)
    assert (held.history_["rho"] == 1000).all()
    assert distance(F, adaptive, predictions) > 0.3
    moves = [np.linalg.norm(each - predictions) for each in (held.transform(predictions), F)]
    assert moves[0] == pytest.approx(moves[1], rel=0.4)


@pytest.mark.parametrize("lambda1", [0.3, 1])
def test_transform_returns_the_fitted_rows(predictions, lambda1):
    refiner = FSICRefiner(lambda1)
    F = refiner.fit_transform(predictions)
    assert distance(refiner.transform(predictions), F, predictions) < 0.05


def test_a_fit_on_a_sample_serves_the_other_rows():
    S = related_columns(6000)
    everything = FSICRefiner(max_rows=None).fit_transform(S)
    assert distance(FSICRefiner(max_rows=2000).fit_transform(S), everything, S) < 0.2


def test_an_outlying_row_is_set_aside_and_reported():
    S = related_columns()
    refiner = FSICRefiner()
    with pytest.warns(OutlierWarning, match="1 of 201 rows"):
        F = refiner.fit_transform(np.vstack([S, np.full(5, 1000)]))
    assert_array_equal(refiner.outlier_rows_, [200])
    assert_array_equal(F[-1], 1000)
    assert_allclose(F[:-1], FSICRefiner().fit_transform(S), atol=1e-6)


@pytest.mark.parametrize("n_varying", [0, 1, 3])
def test_constant_columns_come_back_unchanged(n_varying):
    S = np.column_stack([np.full(200, 0.1), related_columns()[:, :n_varying]])
    refiner = FSICRefiner()
    assert_array_equal(refiner.fit_transform(S)[:, 0], 0.1)
    assert not refiner.fsic_[0, 1:].any()


def test_the_callback_sees_every_iteration_and_may_cancel():
    steps = []
    refiner = FSICRefiner().fit(related_columns(), callback=steps.append)
    assert [step.number for step in steps] == list(range(refiner.n_iter_ + 1))
    assert not steps[0].variables()["Y"].any()
    assert_allclose(steps[-1].variables()["H"], refiner.fsic_, atol=2e-3)
    with pytest.raises(ZeroDivisionError):
        refiner.fit(related_columns(), callback=lambda step: 1 / (step.number - 2))


@pytest.mark.parametrize(
    "bad", [{"lambda1": -1}, {"rho": 0}, {"width": np.nan}, {"locations": "all"}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        FSICRefiner(**bad).fit(related_columns())


def test_nearly_identical_tasks_converge_despite_rounding():
    x = np.random.default_rng(0).random(150)
    assert FSICRefiner().fit(np.column_stack([x + 0.05 * x**3, x, 2 * x, x + 1])).converged_


@pytest.mark.parametrize("lambda1", [0.0, 0.3, 0.7])
def test_refits_without_admm_find_its_dependence(foods, lambda1):
    usual = run_study({"fsic": {"lambda1": lambda1}}, foods).fit("fsic")
    direct = fit("fsic", without_admm(usual.settings), usual.experiment, usual.work)
    assert direct.refiner.solver == "lbfgs"
    assert_allclose(direct.refiner.fsic_, usual.refiner.fsic_, atol=5e-3)


@pytest.mark.parametrize("own", [{"lambda1": 1}, {"adaptive_rho": False}, {"locations": "grid"}])
def test_refits_keep_admm_where_the_solver_decides_the_answer(own):
    settings = Settings(fsic=FSICSettings(**own))
    assert without_admm(settings) is settings
