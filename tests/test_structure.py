import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag, eigh
from scipy.spatial.distance import pdist, squareform

from mtlcore import DataError, cluster_tasks, embed_tasks, make_tasks, run_study
from mtlcore.study.clusters import stability_of
from mtlcore.study.settings import ClusterSettings
from mtlcore.study.task_graph import task_graph
from tests.tables import as_groups


@pytest.mark.parametrize("source", ["fsic_after", "fsic_before", "fetr", "labels"])
@pytest.mark.parametrize("n_clusters", [1, 2, 3, 5])
def test_planted_clusters_are_recovered_with_their_number(n_clusters, source):
    dataset, truth = make_tasks(n_tasks=15, n_clusters=n_clusters)
    fit = run_study({}, dataset).fit("fetr" if source == "fetr" else "fsic")
    graph = task_graph(fit, ClusterSettings(source))
    assert_array_equal(graph.clusters, truth.clusters)


def test_the_three_fats_form_a_cluster(foods):
    clusters = task_graph(run_study({}, foods).fit("fsic"), ClusterSettings()).clusters
    members = [name for name, c in zip(foods.task_names, clusters, strict=True) if c == clusters[0]]
    assert members == ["saturated_fat_g", "monounsaturated_fat_g", "polyunsaturated_fat_g"]


@pytest.mark.parametrize(
    ("similarity", "expected"),
    [
        ([[1]], [0]),
        ([[1, -0.9], [-0.9, 1]], [0, 0]),
        ([[1, 0.05], [0.05, 1]], [0, 1]),
        (np.eye(4), [0, 1, 2, 3]),
        (np.zeros((3, 3)), [0, 1, 2]),
        (block_diag(np.ones((3, 3)), np.eye(3)), [0, 0, 0, 1, 2, 3]),
        (block_diag(np.ones((2, 2)), np.ones((3, 3)), 0), [0, 0, 1, 1, 1, 2]),
    ],
)
def test_two_tasks_isolated_tasks_and_pieces(similarity, expected):
    assert_array_equal(cluster_tasks(similarity), expected)
    assert_array_equal(cluster_tasks(similarity, 1), 0)
    embedding = embed_tasks(similarity, 3, regularisation=0)
    assert embedding.shape == embed_tasks(similarity, 3).shape == (len(expected), 3)
    assert np.isfinite(embed_tasks(similarity, 3)).all()
    apart = np.not_equal.outer(expected, expected)
    assert (squareform(pdist(embedding))[apart] > 0.5).all()


def test_the_embedding_solves_the_generalised_eigenproblem():
    similarity = np.abs(np.corrcoef(np.random.default_rng(0).standard_normal((7, 6))))
    roots = np.sqrt(similarity) * (1 - np.eye(7))
    A = roots + roots.mean()
    vectors = eigh(np.diag(A.sum(1)) - A, np.diag(A.sum(1)))[1][:, 1:3]
    assert_allclose(
        np.abs(embed_tasks(similarity)), np.abs(vectors) / np.sqrt(np.mean(vectors**2, 0))
    )


@pytest.mark.parametrize(
    "arguments", [(np.ones((2, 3)),), ([[1, np.nan], [0, 1]],), (np.eye(2), 3)]
)
def test_bad_input_is_explained(arguments):
    with pytest.raises(DataError):
        cluster_tasks(*arguments)


def test_regularising_stops_a_loose_task_from_taking_an_axis():
    places = np.linspace(0, 1, 30)
    similarity = np.pad(np.exp(-np.abs(places[:, None] - places)), (0, 2), constant_values=0.02)
    np.fill_diagonal(similarity, 1)
    plain, regularised = embed_tasks(similarity, regularisation=0), embed_tasks(similarity)
    assert np.ptp(plain[:30], axis=0).max() < 0.01 * np.ptp(plain)
    assert np.ptp(regularised[:30, 0]) == np.ptp(regularised[:, 0])
    assert abs(np.corrcoef(regularised[:30, 0], places)[0, 1]) > 0.95


@pytest.mark.parametrize("method", ["fsic", "fetr"])
@pytest.mark.parametrize(
    ("structure", "n_reliable"),
    [
        ({}, 3),
        ({"relatedness": 0}, 0),
        ({"n_clusters": 1, "n_outliers": 11}, 0),
        ({"n_clusters": 1}, 0),
    ],
)
def test_only_planted_clusters_are_called_reliable(method, structure, n_reliable):
    found = stability_of(run_study({}, make_tasks(**structure)[0]), method)
    assert found.is_reliable.sum() == n_reliable
    assert found.describe().text.startswith("No reliable clusters") == (n_reliable == 0)


def test_nearly_all_groups_beside_a_few_that_change_are_no_cluster():
    found = stability_of(run_study({}, "flights"), "fsic")
    assert np.bincount(found.graph.clusters).max() > 55
    assert not found.is_reliable.any()
    assert found.in_words(0) == "not tested, since it holds all or nearly all tasks"


@pytest.mark.parametrize(("n_clusters", "n_reliable"), [(1, 0), (3, 3)])
def test_groups_that_merely_have_enough_rows_are_no_cluster(n_clusters, n_reliable):
    run = run_study({}, as_groups(make_tasks(n_clusters=n_clusters)[0]))
    assert stability_of(run, "fsic").is_reliable.sum() == n_reliable
    assert (
        stability_of(run.with_settings(clusters=ClusterSettings("fetr")), "fetr").is_reliable.sum()
        == n_reliable
    )
    assert run.clusters().query("reliable")["cluster"].nunique() == n_reliable
