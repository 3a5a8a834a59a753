import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, load_dataset, make_tasks


@pytest.mark.parametrize(
    ("name", "X_shape", "n_tasks", "kind"),
    [
        ("foods", (5349, 8), 14, "numeric"),
        ("flights", (9496, 11), 65, "numeric"),
        ("voters", (944, 6), 4, "rank"),
    ],
)
def test_samples_open_with_their_roles(name, X_shape, n_tasks, kind):
    dataset = load_dataset(name)
    assert dataset.X.shape == X_shape
    assert dataset.Y.shape == (X_shape[0], n_tasks)
    assert {task.kind for task in dataset.tasks} == {kind}


def test_labels_stay_in_their_own_units(foods):
    assert foods.Y.loc[0, "cholesterol_mg"] == 215


def test_new_rows_are_matched_by_name_and_gaps_are_filled():
    table = pd.DataFrame({"size": [1, 2, np.nan, 9], "kind": list("aaab"), "y": [1, 2, 3, np.nan]})
    dataset = load_dataset(table, targets=-1)
    assert list(dataset.X) == ["size", "kind=a", "kind=b"]
    new = pd.DataFrame({"kind": ["b", "unseen"], "size": [np.nan, 5]})
    assert_allclose(dataset.encode(new), [[2, 0, 1], [5, 0.75, 0.25]])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"targets": ["nope"]}, "no column 'nope'"),
        ({"targets": -3}, "at least one left as a feature"),
        ({"targets": ["a"], "identifiers": ["b", "c"]}, "No feature is left"),
        ({"targets": ["a"], "features": ["a"]}, "more than one role"),
    ],
)
def test_bad_roles_are_explained(roles, message):
    with pytest.raises(DataError, match=message):
        load_dataset(pd.DataFrame(np.eye(3), columns=list("abc")), **roles)


def test_the_generator_returns_what_it_planted():
    dataset, truth = make_tasks(n_tasks=8, n_clusters=2, n_outliers=2, n_features=10, noise=0.3)
    assert list(truth.clusters) == [0, 0, 0, 1, 1, 1, 2, 3]
    assert_allclose(dataset.X @ truth.weights, truth.signal, atol=1e-12)
    assert (dataset.Y - truth.signal).to_numpy().std() == pytest.approx(0.3, rel=0.05)
    cosines, together = (
        truth.weights.T @ truth.weights,
        np.equal.outer(truth.clusters, truth.clusters),
    )
    assert cosines[together].min() > 0.85
    assert np.abs(cosines[~together]).max() < 0.35
    assert (truth.weights[truth.feature_blocks == 0, 0] ** 2).sum() > 0.9


def test_non_linear_links_relate_tasks_without_correlating_them():
    signal = make_tasks(link="nonlinear", relatedness=1)[1].signal
    assert abs(np.corrcoef(signal[:, 0], signal[:, 1])[0, 1]) < 0.2
    assert np.corrcoef(signal[:, 0] ** 2, signal[:, 1])[0, 1] > 0.95


def test_the_generator_explains_sizes_that_do_not_fit():
    with pytest.raises(DataError, match="at least 5 tasks"):
        make_tasks(n_tasks=4, n_clusters=3, n_outliers=2)
