import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from mtlcore import FETR, DataError
from mtlcore.base.labels import Labels
from mtlcore.fetr.objective import RowGrams, StackedGrams, best_precision, joint_precisions
from mtlcore.fetr.problem import Problem

RAW = {"standardize": False, "fit_intercept": False}
SOLVERS = ["auto", "closed_form", "cg", "sylvester"]
SHAPES = [(6, 4), (4, 7), (5, 5)]


def problem(d, m, n=60, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    Y = X @ rng.standard_normal((d, 2)) @ rng.standard_normal((2, m)) + rng.standard_normal((n, m))
    return X, np.where(rng.random(Y.shape) < missing, np.nan, Y)


def literal_objective_and_gradient(model, X, Y):
    W, S1, S2 = model.coef_.T, model.feature_precision_, model.task_precision_
    (d, m), residuals = W.shape, np.nan_to_num(X @ W - Y)
    volume = m * np.linalg.slogdet(S1)[1] + d * np.linalg.slogdet(S2)[1]
    penalty = model.eta_ * np.sum(W**2) + model.rho_ * (np.trace(S1 @ W @ S2 @ W.T) - volume)
    gradient = 2 * (X.T @ residuals + model.eta_ * W + model.rho_ * S1 @ W @ S2)
    return np.sum(residuals**2) + penalty, gradient


@pytest.mark.parametrize("shape", SHAPES)
def test_the_four_solvers_agree_where_the_problem_is_convex(shape):
    X, Y = problem(*shape)
    eta, rho, upper = 1, 2, 3
    assert eta + np.linalg.eigvalsh(X.T @ X)[0] > rho * upper**2
    fits = [FETR(eta, rho, 0.1, upper, solver, **RAW).fit(X, Y) for solver in SOLVERS]
    assert np.abs(fits[0].coef_ - FETR(eta, 0, **RAW).fit(X, Y).coef_).max() > 0.01
    for fit in fits[1:]:
        assert_allclose(fit.coef_, fits[0].coef_, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("bounds", [("auto", "auto"), (1e-3, 1e3)])
@pytest.mark.parametrize("shape", [*SHAPES, (70, 2)])
def test_the_objective_never_rises_and_is_the_posters(shape, bounds, solver):
    X, Y = problem(*shape, missing=0 if solver == "sylvester" else 0.4)
    model = FETR(1, 1, *bounds, solver, max_iter=60, **RAW).fit(X, Y)
    values = model.history_["objective"].to_numpy()
    assert np.diff(values).max() <= 1e-9 * np.abs(values).max()
    assert values[-1] == pytest.approx(literal_objective_and_gradient(model, X, Y)[0], rel=1e-7)


@pytest.mark.parametrize("shape", [*SHAPES, (150, 8)])
def test_with_gaps_the_result_is_stationary(shape):
    X, Y = problem(*shape, missing=0.5)
    model = FETR(**RAW).fit(X, Y)
    gradient = literal_objective_and_gradient(model, X, Y)[1]
    assert np.linalg.norm(gradient) < 1e-4 * np.linalg.norm(2 * X.T @ np.nan_to_num(Y))
    state, bounds = model.state_, (model.lower_, model.upper_)
    assert_allclose(
        best_precision(state.W, state.tasks, *bounds).to_dense(),
        model.feature_precision_,
        atol=1e-6,
    )
    assert_allclose(
        best_precision(state.W.T, state.features, *bounds).to_dense(),
        model.task_precision_,
        atol=1e-6,
    )
    assert_allclose(model.task_covariance_ @ model.task_precision_, np.eye(shape[1]), atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1e-3, 0.3, 3, 100])
def test_the_joint_closed_form_is_a_fixed_point_of_the_posters_steps(shape, scale):
    W = scale * np.random.default_rng(0).standard_normal(shape)
    features, tasks = joint_precisions(W, 0.2, 5)
    assert_allclose(best_precision(W, tasks, 0.2, 5).to_dense(), features.to_dense(), atol=1e-8)
    assert_allclose(best_precision(W.T, features, 0.2, 5).to_dense(), tasks.to_dense(), atol=1e-8)


@pytest.mark.parametrize("shape", [(6, 4), (150, 8)])
@pytest.mark.parametrize("missing", [0, 0.5])
def test_without_rho_it_is_scikit_learns_ridge(shape, missing):
    X, Y = problem(*shape, missing=missing)
    X, Y = X + 3, Y - 7
    model = FETR(eta=2, rho=0, standardize=False).fit(X, Y)
    for task, y in enumerate(Y.T):
        ridge = Ridge(alpha=2).fit(X[~np.isnan(y)], y[~np.isnan(y)])
        assert_allclose(model.predict(X)[:, task], ridge.predict(X), atol=1e-4)


@pytest.mark.parametrize("n_tasks", [3, 40])
def test_rows_and_stacked_gram_matrices_give_the_same_products(n_tasks):
    rng = np.random.default_rng(0)
    X, W = rng.standard_normal((300, 5)), rng.standard_normal((5, n_tasks))
    labels = Labels.from_grouped(np.arange(300) % n_tasks, rng.standard_normal(300), n_tasks)
    centres = np.column_stack([X[labels.rows[cells]].mean(0) for cells in labels.task_slices()])
    stacked, by_rows = (kind(X, labels, centres) for kind in (StackedGrams, RowGrams))
    assert_allclose(*(g.basis @ g.apply(g.basis.T @ W) for g in (stacked, by_rows)), atol=1e-9)


def test_a_change_of_units_changes_nothing_else():
    X, Y = problem(4, 3, missing=0.3)
    moved_X, scale = X * [1, 1e-5, 1e5, 1] + [1e9, 0, 0, 0], np.array([1e-4, 1, 1e7])
    moved = FETR().fit(moved_X, Y * scale).predict(moved_X)
    assert_allclose(moved / scale, FETR().fit(X, Y).predict(X), atol=1e-4)


def test_shared_mean_serves_a_task_with_one_label_and_an_unseen_task():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((201, 3))
    tasks = np.append(np.arange(200) % 4, 4)
    y = X @ [1, -2, 0.5] + 10 + 0.1 * rng.standard_normal(201)
    Y = pd.DataFrame(Labels.from_grouped(tasks, y, 5).to_dense(), columns=list("abcde"))
    model = FETR(shared_mean=True).fit(X, Y)
    assert_allclose(model.predict_for(X, ["e"] * 201), y, atol=0.5)
    with pytest.warns(UserWarning, match="did not have: 'new'"):
        assert_allclose(model.predict_for(X, ["new"] * 201), y, atol=0.5)
    assert_allclose(model.predict_for(X, tasks), model.predict(X)[np.arange(201), tasks])


def test_an_unsuitable_solver_names_one_to_use():
    with pytest.raises(DataError, match=r"same rows.*'auto'"):
        FETR(solver="sylvester").fit(*problem(4, 3, missing=0.3))
    with pytest.raises(DataError, match=r"3,000 weights.*'auto'"):
        FETR(solver="closed_form").fit(*problem(50, 60))
    with pytest.raises(DataError, match="Lower l or raise u"):
        FETR(lower=5, upper=1).fit(*problem(4, 3))


def test_running_out_of_iterations_is_reported():
    steps = []
    with pytest.warns(ConvergenceWarning, match="did not converge in 2 iterations"):
        model = FETR(solver="cg", max_iter=2).fit(*problem(6, 4), callback=steps.append)
    assert model.stop_reason_ == "max_iter"
    assert_allclose(steps[2].variables()["task_covariance"], model.task_covariance_)


def test_a_prepared_fit_forgets_the_feature_names_of_an_earlier_one():
    X, Y = np.random.default_rng(0).normal(size=(2, 30, 2))
    model = FETR().fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    model.fit_prepared(Problem.prepare(X, Labels.from_dense(Y)))
    assert not hasattr(model, "feature_names_in_")
