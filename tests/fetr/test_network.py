import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtlcore import FETR, FETRNetwork, cluster_tasks, make_tasks
from mtlcore.fetr.network import Perceptron
from mtlcore.fetr.objective import State, joint_precisions


def test_the_gradient_is_that_of_the_objective():
    rng = np.random.default_rng(0)
    X, Y, labelled = (
        rng.standard_normal((20, 3)),
        rng.standard_normal((20, 2)),
        rng.random((20, 2)) < 0.7,
    )
    model = FETRNetwork(eta=0.3, rho=0.2)
    network = model._network = Perceptron([3, 5, 4, 2], rng, np.float64)
    network.parameters[:] = rng.standard_normal(len(network.parameters))
    model.state_ = State(network.last_weights, *joint_precisions(network.last_weights, 0.1, 5))
    S1, S2 = model.feature_precision_, model.task_precision_

    def objective(shift):
        network.parameters += shift
        W, ridge = (
            network.last_weights,
            sum(np.sum(w**2) for w, _ in network.layers(network.parameters)),
        )
        loss = np.sum(((network.forward(X)[-1] - Y) * labelled) ** 2)
        value = loss + 0.3 * ridge + 0.2 * np.trace(S1 @ W @ S2 @ W.T)
        network.parameters -= shift
        return value / 20

    steps = 1e-6 * np.eye(len(network.parameters))
    expected = [(objective(step) - objective(-step)) / 2e-6 for step in steps]
    activations = network.forward(X)
    assert_allclose(
        model._gradient(activations, (activations[-1] - Y) * labelled, 20), expected, atol=1e-5
    )


def test_it_learns_curves_that_the_linear_model_cannot_with_labels_missing():
    dataset, truth = make_tasks(n_tasks=4, n_clusters=2, n_features=4, link="nonlinear", noise=0.2)
    Y = dataset.Y.mask(np.random.default_rng(0).random(dataset.Y.shape) < 0.5)
    epochs = []
    network = FETRNetwork((32, 16), epochs=60).fit(dataset.X, Y, callback=epochs.append)
    assert (
        network.score(dataset.X, truth.signal)
        > 0.9
        > 0.6
        > FETR().fit(dataset.X, Y).score(dataset.X, truth.signal)
    )
    assert [epoch.number for epoch in epochs] == list(range(61))


def test_its_last_layer_recovers_planted_clusters():
    dataset, truth = make_tasks(n_rows=300)
    network = FETRNetwork((32, 16), epochs=80).fit(dataset.X, dataset.Y)
    assert list(cluster_tasks(network.task_similarity_)) == list(truth.clusters)
    eigenvalues = np.linalg.eigvalsh(network.task_precision_)
    assert network.lower_ * 0.999 <= eigenvalues[0] < eigenvalues[-1] <= network.upper_ * 1.001


def test_a_bad_size_is_named():
    with pytest.raises(ValueError, match="hidden must be"):
        FETRNetwork(hidden=()).fit([[0], [1]], [0, 1])
