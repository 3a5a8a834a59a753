import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import check_grad
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from mtlcore import DataError, FSICMultiTask, make_tasks
from mtlcore.base.arrays import rejecting_singular
from mtlcore.base.metrics import ranked_pairs
from mtlcore.models import learner_families
from mtlcore.models.learner_families import (
    fit_gaussian_process,
    fit_rank_svm,
    negative_log_posterior,
)
from mtlcore.models.learners import TaskLearners
from mtlcore.models.rivals.simple import Stacking

RNG = np.random.default_rng(0)
X = RNG.standard_normal((120, 3))
NOISE = 0.1 * RNG.standard_normal((120, 2))


def test_ranked_pairs_are_all_pairs_that_differ():
    values = np.array([2.0, 1, 2, 0])
    assert sorted(zip(*ranked_pairs(values), strict=True)) == [
        (0, 1),
        (0, 3),
        (1, 3),
        (2, 1),
        (2, 3),
    ]
    higher, lower = ranked_pairs(X[:, 0], most=50)
    assert len(higher) == 50
    assert (X[higher, 0] > X[lower, 0]).all()


def test_the_rank_svm_is_liblinears_squared_hinge_on_pair_differences():
    rows, y = X[:30], np.round(X[:30] @ [1, -1, 0] + 5 * NOISE[:30, 0])
    higher, lower = ranked_pairs(y)
    differences = (rows[higher] - rows[lower]) / np.sqrt(3)
    C = 30 / (2 * 0.3 * 2 * len(higher))
    both_ways = np.vstack([differences, -differences]), np.repeat([1, -1], len(higher))
    expected = LinearSVC(C=C, fit_intercept=False, tol=1e-9).fit(*both_ways).coef_[0]
    weights = fit_rank_svm(rows, y, penalty=0.3).weights[:, 0]
    # Its scores are given the labels' spread.
    assert_allclose(weights, expected * y.std() / (rows @ expected).std(), atol=1e-3)


@pytest.mark.parametrize("scales", [[1.0, 2, 3], [2.0]])
def test_the_processs_likelihood_is_scikit_learns_and_its_gradient_is_right(scales):
    y, logs = np.sin(X[:, 0]) + NOISE[:, 0], np.log([*scales, 1.5, 0.2])
    kernel = 1.5 * Matern(scales if len(scales) > 1 else scales[0], nu=2.5) + WhiteKernel(0.2)
    expected = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y).log_marginal_likelihood()
    assert -negative_log_posterior(logs, X, y, logs)[0] - 60 * np.log(2 * np.pi) == pytest.approx(
        expected
    )
    value, gradient = (
        (lambda v, i=i: negative_log_posterior(v, X, y, logs + 1)[i]) for i in (0, 1)
    )
    assert check_grad(value, gradient, logs) < 1e-3


def test_the_process_finds_the_feature_that_matters_and_its_approximation_is_close(monkeypatch):
    y = np.sin(2 * X[:, 0]) + NOISE[:, 0]
    exact = fit_gaussian_process(X, y)
    assert exact.lengths[0] * 5 < exact.lengths[1:].min()
    monkeypatch.setattr(learner_families, "_MOST_EXACT_ROWS", 10)
    monkeypatch.setattr(learner_families, "_INDUCING_ROWS", 100)
    assert np.abs(fit_gaussian_process(X, y).predict(X) - exact.predict(X)).mean() < 0.01


def test_a_singular_trial_step_is_rejected_rather_than_fatal():
    guarded = rejecting_singular(lambda v: (np.linalg.cholesky(np.diag(v)).sum(), v))
    assert guarded(np.array([4.0]))[0] == 2
    assert guarded(np.array([-4.0]))[0] > 1e5


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("loss", ["squared", "rank"])
@pytest.mark.parametrize("family", learner_families.FAMILY_GROUPS["auto"])
def test_every_family_learns_in_the_labels_own_units(monkeypatch, family, loss, large):
    monkeypatch.setattr(learner_families, "_LARGE", 50 if large else 2000)
    y, is_training = 1000 + 50 * (X[:, 0] + NOISE[:, 0]), np.arange(120) < 90
    model = TaskLearners(family, loss, cv=(is_training, ~is_training), refit=False).fit(X, y)
    assert model.score(X[90:], y[90:]) > 0.7


def test_each_task_gets_its_own_kind_of_learner():
    Y = np.column_stack([X[:, 0], np.sign(X[:, 1])]) + NOISE
    model = TaskLearners(["linear", DecisionTreeRegressor(max_depth=1)], cv=KFold(3)).fit(X, Y)
    assert list(model.chosen_) == ["linear", "DecisionTreeRegressor"]


def test_each_task_may_have_its_own_pipeline_and_features():
    def on(column):
        return make_pipeline(make_column_transformer(("passthrough", [column])), LinearRegression())

    features, Y = pd.DataFrame(X, columns=list("abc")), pd.DataFrame({"u": X[:, 0], "v": X[:, 0]})
    model = FSICMultiTask({"u": on("a"), "v": on("b")}, lambda1=0, lambda2=0).fit(features, Y)
    errors = np.mean((model.predict(features) - Y.to_numpy()) ** 2, axis=0)
    assert errors[0] < 1e-12 < 0.5 < errors[1]


def few_labels(**structure):
    dataset, truth = make_tasks(n_tasks=6, n_clusters=1, n_features=25, n_rows=600, **structure)
    Y = dataset.Y.mask(np.random.default_rng(0).random(dataset.Y.shape) > 0.1)
    return dataset.X, Y, truth.signal


@pytest.mark.parametrize("estimator", [FSICMultiTask, Stacking])
def test_related_tasks_gain_over_their_own_learners(estimator):
    features, Y, signal = few_labels(noise=1.0)
    model = estimator("ridge", random_state=0).fit(features, Y)
    before, after = (
        np.mean((each.predict(features) - signal) ** 2) for each in (model.learners_, model)
    )
    assert after < 0.8 * before


def test_without_evidence_predictions_stay_unrefined_and_learners_use_all_labels():
    features, Y, _ = few_labels(n_outliers=5, noise=0.0)
    model = FSICMultiTask("ridge", random_state=0).fit(features, Y)
    assert (model.choices_["locations"] == "none").all()
    alone = TaskLearners("ridge", cv=2).fit(features, Y)
    assert_allclose(model.predict(features), alone.predict(features))


def test_auto_leaves_out_a_grid_that_is_too_large(monkeypatch):
    monkeypatch.setattr("mtlcore.fsic.criterion.MOST_GRID_COLUMNS", 10)
    features, Y, _ = few_labels(noise=1.0)
    assert "paired" in set(
        FSICMultiTask("ridge", random_state=0).fit(features, Y).choices_["locations"]
    )
    with pytest.raises(ValueError, match="Use paired locations"):
        FSICMultiTask("ridge", locations="grid").fit(features, Y)


def test_building_on_fitted_learners_checks_the_parameters():
    X, Y = np.random.default_rng(0).normal(size=(2, 30, 2))
    with pytest.raises(DataError, match="locations must be"):
        FSICMultiTask(locations="near").fit_on(TaskLearners("ridge").fit(X, Y), X, Y)
