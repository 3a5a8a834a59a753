import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import check_grad

from mtlcore import DataError, JointGP
from mtlcore.base.conditioning import condition, residual_covariance
from mtlcore.base.kernels import matern_evidence


def related(n_rows, missing, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    signal = np.column_stack([np.sin(2 * X[:, 0]), np.sin(2 * X[:, 0]) + X[:, 1], X[:, 1] ** 2])
    noise = rng.normal(size=(n_rows, 1)) * [0.5, -0.5, 0] + 0.2 * rng.normal(size=(n_rows, 3))
    Y = (signal + noise) * [1, 100, 0.01] + [0, 50, 3]
    return X, np.where(rng.random(Y.shape) < missing, np.nan, Y)


def dense_posterior(model, X, Y, centre):
    """Every cell's mean given the labelled ones, from the covariance of all cells."""
    covariance = np.kron(model.kernel(X, X), model.task_covariance_)
    covariance += np.kron(np.eye(len(X)), model.noise_covariance_)
    y = (Y - centre).ravel()
    known = ~np.isnan(y)
    weights = np.linalg.solve(covariance[np.ix_(known, known)], y[known])
    return (covariance[:, known] @ weights).reshape(Y.shape) + centre


@pytest.mark.parametrize("missing", [0, 0.4, 0.7])
def test_gaps_and_new_rows_equal_those_of_a_dense_process(missing):
    X, Y = related(50, missing)
    Y[40:] = np.nan
    model, spread = JointGP(0).fit(X[:40], Y[:40]), np.nanstd(Y, axis=0)
    dense = dense_posterior(model, X, Y, np.nanmean(Y, axis=0)) / spread
    assert_allclose(model.complete(0.5)[0] / spread, dense[:40], atol=1e-5)
    assert_allclose(model.predict(X[40:]) / spread, dense[40:], atol=1e-5)


@pytest.mark.parametrize(("missing", "tolerance"), [(0, 1e-5), (0.3, 0.15)])
def test_a_new_row_with_known_targets_matches_a_dense_process(missing, tolerance):
    X, Y = related(60, missing)
    new, known = related(5, 0, seed=1)
    new, known[:, 0] = new.clip(-1, 1), np.nan
    model, centre = JointGP(0).fit(X, Y), np.nanmean(Y, axis=0)
    dense = [
        dense_posterior(model, np.vstack([X, x]), np.vstack([Y, y]), centre)[-1, 0]
        for x, y in zip(new, known, strict=True)
    ]
    assert_allclose(model.predict(new, known)[:, 0], dense, atol=tolerance)


def test_it_tells_what_the_features_explain_from_what_the_noise_shares():
    model = JointGP(0).fit(*related(500, 0.3))
    noise = model.noise_covariance_ / np.outer([1, 100, 0.01], [1, 100, 0.01])
    assert_allclose(noise, [[0.29, -0.25, 0], [-0.25, 0.29, 0], [0, 0, 0.04]], atol=0.05)
    assert model.task_covariance_[0, 1] > 0


def test_without_sharing_both_covariances_are_diagonal_and_known_targets_change_nothing():
    X, Y = related(80, 0.3)
    model = JointGP(0, shared=False).fit(X, Y)
    for matrix in (model.task_covariance_, model.noise_covariance_):
        assert np.count_nonzero(matrix) == 3
    assert_allclose(
        model.predict([[0, 0]], [[np.nan, 500, 3]])[0, 0], model.predict([[0, 0]])[0, 0]
    )


def test_the_evidence_has_the_gradient_that_it_claims():
    X, Y = related(25, 0)

    def evidence(logs):
        values = np.exp(logs)
        return matern_evidence(X / values[:2], Y[:, 0], *values[3:], values[2], X @ X.T / 2)

    start = np.array([0.3, -0.2, -1, 0.5, -2])
    assert check_grad(lambda x: evidence(x)[0], lambda x: np.append(*evidence(x)[1:]), start) < 1e-4


def test_conditioning_follows_the_formula_for_two_tasks():
    means, variances = condition(
        np.array([[4.0, 1], [1, 1]]), np.array([[2, np.nan], [np.nan] * 2])
    )
    assert_allclose(means, [[2, 0.5], [0, 0]])
    assert_allclose(variances, [[0, 0.75], [4, 1]], atol=1e-12)


def test_the_covariance_of_residuals_is_found_through_gaps():
    rng, truth = np.random.default_rng(0), np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 2]])
    residuals = rng.multivariate_normal(np.zeros(3), truth, 5000)
    residuals[rng.random(residuals.shape) < 0.5] = np.nan
    assert_allclose(residual_covariance(residuals), truth, atol=0.1)


def test_a_task_with_no_label_has_no_kernel():
    X, Y = related(25, 0)
    Y[:, 1] = np.nan
    with pytest.raises(DataError, match="has labels, not 1"):
        JointGP(0).fit(X, Y).kernel(X, X, task=1)
