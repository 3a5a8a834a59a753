import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag, eigh
from scipy.spatial.distance import pdist, squareform

from mtlcore import DataError, cluster_tasks, embed_tasks, make_tasks, run_study
from mtlcore.structure.alignment import align_clusters, align_embedding, cluster_order
from mtlcore.study.dependence import task_graph
from mtlcore.study.settings import ClusterSettings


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
    embedding = embed_tasks(similarity, 3)
    assert embedding.shape == (len(expected), 3)
    apart = np.not_equal.outer(expected, expected)
    assert (squareform(pdist(embedding))[apart] > 0.5).all()


def test_the_embedding_solves_the_generalised_eigenproblem():
    similarity = np.abs(np.corrcoef(np.random.default_rng(0).standard_normal((7, 6))))
    A = similarity**3
    vectors = eigh(np.diag(A.sum(1)) - A, np.diag(A.sum(1)))[1][:, 1:3]
    assert_allclose(
        np.abs(embed_tasks(similarity)), np.abs(vectors) / np.sqrt(np.mean(vectors**2, 0))
    )


def test_alignment_undoes_a_reflection_and_a_renumbering():
    points = np.random.default_rng(0).standard_normal((6, 2))
    assert_allclose(align_embedding(points[:, ::-1] * [1, -1], points), points)
    assert_array_equal(
        align_clusters(np.array([0, 0, 1, 1, 2]), np.array([1, 1, 0, 0, 0])), [1, 1, 0, 0, 2]
    )


def test_the_order_keeps_clusters_together():
    groups = np.array([0, 1, 2, 0, 1, 2, 0, 1, 2])
    order = cluster_order(0.1 + 0.9 * np.equal.outer(groups, groups))
    assert np.count_nonzero(np.diff(groups[order])) == 2


@pytest.mark.parametrize(
    "arguments", [(np.ones((2, 3)),), ([[1, np.nan], [0, 1]],), (np.eye(2), 3)]
)
def test_bad_input_is_explained(arguments):
    with pytest.raises(DataError):
        cluster_tasks(*arguments)
