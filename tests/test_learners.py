import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from mtlcore.base import ridge as kernel_ridge
from mtlcore.base.labels import Labels
from mtlcore.base.ridge import RidgePath
from mtlcore.models.learners import QuickLearners
from mtlcore.models.rivals.simple import PooledRidge


@pytest.mark.parametrize("n_features", [4, 40])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out_errors_are_those_of_refitting(n_features, fit_intercept):
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((20, n_features)) + 1, rng.standard_normal((20, 2)) + 2
    left_out = cross_val_predict(Ridge(3, fit_intercept=fit_intercept), X, Y, cv=LeaveOneOut())
    found = RidgePath(X, Y, fit_intercept=fit_intercept).loo_errors(np.array([3.0]))
    assert_allclose(found[0], np.mean((Y - left_out) ** 2, axis=0))


def test_kernel_ridge_is_scikit_learns_with_a_free_intercept(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_PENALTIES", np.array([0.1]))
    rng = np.random.default_rng(0)
    X, Y, new = (
        rng.standard_normal((40, 3)),
        rng.standard_normal((40, 1)),
        rng.standard_normal((9, 3)),
    )
    fit = kernel_ridge.fit_kernel_ridges(X, Y)[-1].part
    expected = KernelRidge(0.1, kernel="rbf", gamma=0.8 / 3).fit(X, Y - fit.intercepts).predict(new)
    assert_allclose(fit.predict(new), expected + fit.intercepts, atol=1e-6)


def test_each_task_gets_the_learner_that_suits_it():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 2))
    Y = np.column_stack([X[:, 0], np.cos(2 * X[:, 1]), np.full((150, 2), np.nan)])
    Y[0, 2] = 7
    model = QuickLearners().fit(X, Y)
    assert list(model.chosen_) == ["ridge", "kernel_ridge", "ridge", "mean"]
    predictions, tasks = model.predict(X), np.arange(150) % 4
    assert_allclose(predictions[:, 2], 7)
    assert_allclose(model.predict_for(X, tasks), predictions[np.arange(150), tasks])


def test_pooled_ridge_finds_common_slopes_and_each_tasks_intercept():
    rng = np.random.default_rng(0)
    tasks, offsets = np.arange(600) % 3, np.array([-5.0, 0, 5])
    X = rng.standard_normal((600, 2)) + offsets[tasks, None]
    y = X @ [1, -2] + offsets[tasks] + 0.1 * rng.standard_normal(600)
    model = PooledRidge().fit(X, Labels.from_grouped(tasks, y, 3))
    assert_allclose(model.coef_, [[1, -2]] * 3, atol=0.03)
    assert_allclose(model.intercept_, offsets, atol=0.2)
