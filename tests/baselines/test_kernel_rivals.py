import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from mtlcore.base.errors import DataError
from mtlcore.base.labels import Labels
from mtlcore.models.rivals.gaussian_process import (
    Covariance,
    MultiTaskGP,
    block_evidence,
    nearby_blocks,
)
from mtlcore.models.rivals.spike_and_slab import Basis, Posterior, SpikeAndSlab
from tests.baselines.problems import finite_differences, related_tasks


def kernel(A, B, lengths):
    return np.exp(-cdist(A / lengths, B / lengths, "sqeuclidean") / 2)


def kronecker_covariance(covariance, X, Y):
    full = np.kron(covariance.tasks, kernel(X, X, covariance.lengths))
    full += np.kron(np.diag(covariance.noise), np.eye(len(X)))
    labelled = ~np.isnan(Y.T.ravel())
    return full[np.ix_(labelled, labelled)], labelled


def test_the_evidence_is_a_normal_density_and_its_gradient_is_right():
    X, Y = related_tasks(n_rows=15)
    labels, vector = Labels.from_dense(Y), 0.5 * np.random.default_rng(0).normal(size=5 + 4 * 4)

    def evidence(vector):
        covariance = Covariance.from_vector(vector, 5, 4)
        return block_evidence(covariance, X[labels.rows], labels.tasks, labels.values)

    K, _ = kronecker_covariance(Covariance.from_vector(vector, 5, 4), X, Y)
    density = multivariate_normal(cov=K).logpdf(labels.values)
    assert evidence(vector)[0] == pytest.approx(-density - len(K) / 2 * np.log(2 * np.pi))
    slopes = finite_differences(lambda v: evidence(v)[0], vector)
    assert_allclose(evidence(vector)[1], slopes, atol=1e-5)


def test_the_gp_predicts_the_exact_posterior_mean_even_when_it_learns_on_blocks():
    X, Y = related_tasks()
    model, new = MultiTaskGP(block_size=30).fit(X, Y), X[:6] + 0.5
    covariance = model.covariance_
    K, labelled = kronecker_covariance(covariance, X, Y)
    cross = np.kron(covariance.tasks, kernel(new, X, covariance.lengths))[:, labelled]
    expected = cross @ np.linalg.solve(K, Y.T.ravel()[labelled])
    assert_allclose(model.predict(new), expected.reshape(4, 6).T, atol=1e-8)


def test_blocks_hold_every_cell_once_and_keep_neighbours_together():
    x = np.random.default_rng(0).permutation(40)[:, None] * 1.0
    blocks = sorted(sorted(x[cells, 0]) for cells in nearby_blocks(x, np.arange(40), 12))
    assert_allclose(blocks, np.arange(40).reshape(4, 10))


@pytest.mark.parametrize("model", [MultiTaskGP(), SpikeAndSlab(3)], ids=repr)
def test_a_task_borrows_a_curve_where_it_has_no_labels(model):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, size=(120, 2))
    truth = np.column_stack([np.sin(2 * X[:, 0]), 5 - 3 * np.sin(2 * X[:, 0])])
    Y, unseen = truth + 0.05 * rng.normal(size=truth.shape), X[:, 0] > 0
    Y[unseen, 1] = np.nan
    errors = model.fit(X, Y).predict(X)[unseen, 1] - truth[unseen, 1]
    assert np.mean(errors**2) < 0.05 * truth[:, 1].var()


def test_the_spikes_find_which_tasks_share_a_function():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, size=(100, 2))
    first, second = np.sin(2 * X[:, 0]), np.cos(2 * X[:, 1])
    Y = np.column_stack([first, -first, first, second, second]) + 0.2 * rng.normal(size=(100, 5))
    used = SpikeAndSlab(2, tol=1e-6, max_iter=1000).fit(X, Y).inclusion_ > 0.5
    assert sorted(used.T.tolist()) == [[0, 0, 0, 1, 1], [1, 1, 1, 0, 0]]


def test_one_latent_function_is_a_gp_and_bounds_the_true_evidence():
    X = np.linspace(-2, 2, 25)[:, None]
    y = np.sin(2 * X[:, 0]) + 0.2 * np.random.default_rng(0).normal(size=25)
    labels, K = Labels.from_dense(y[:, None]), kernel(X, X, 0.8)
    basis = Basis.build(X, labels, X, np.array([0.8]), 25)
    posterior = Posterior(labels, [basis], np.ones((1, 1)), np.ones(1))
    bound = [-posterior.sweep() - 12.5 * np.log(2 * np.pi) for _ in range(200)][-1]

    # Given q(w), the function sees labels y E[w] / E[w²] with noise σ² / E[w²].
    mean, noise = posterior.mean.item(), posterior.noise.item()
    square = mean**2 + posterior.variance.item()
    expected = K @ np.linalg.solve(K + noise / square * np.eye(25), y * mean / square)
    assert_allclose(basis.features @ posterior.functions[0], expected, atol=1e-5)

    # The bound covers only one of the two signs of w.
    slab = np.linspace(0, 5, 101)
    densities = [multivariate_normal(cov=w**2 * K + noise * np.eye(25)).pdf(y) for w in slab]
    evidence = np.log(np.trapezoid(densities * multivariate_normal().pdf(slab), slab))
    assert evidence - 3 < bound < evidence


@pytest.mark.parametrize(("model", "n_rows"), [(MultiTaskGP(), 8001), (SpikeAndSlab(), 70_000)])
def test_too_much_data_is_refused_with_a_remedy(model, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 1))
    with pytest.raises(DataError, match="Use fewer"):
        model.fit(X, X)
