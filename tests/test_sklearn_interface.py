import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mtlcore import (
    FETR,
    AutoMultiTask,
    FETRNetwork,
    FSICMultiTask,
    FSICRefiner,
    JointGP,
    TaskKFold,
    make_tasks,
    masked_scorer,
)
from mtlcore.base.labels import Labels
from mtlcore.models.learners import QuickLearners, TaskLearners
from mtlcore.models.rivals.simple import Stacking, Unshared

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@parametrize_with_checks(
    [
        AutoMultiTask(),
        JointGP(),
        FETR(),
        FETR(shared_mean=True),
        FETRNetwork((16,), epochs=30, learning_rate=0.03),
        FSICRefiner(),
        FSICMultiTask("ridge", lambda2=0.1, locations="paired", cv=2),
        QuickLearners(),
        Stacking("ridge", cv=2),
        TaskLearners("quick", cv=2),
        Unshared(FETRNetwork(rho=0, epochs=15)),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_works_with_missing_labels():
    dataset, _ = make_tasks(n_rows=150)
    Y = dataset.Y.mask(np.random.default_rng(0).random(dataset.Y.shape) < 0.7).astype("Float64")
    search = GridSearchCV(
        make_pipeline(StandardScaler(), FETR()),
        {"fetr__eta": [1, 1e6]},
        cv=TaskKFold(3),
        scoring=masked_scorer("mse"),
    ).fit(dataset.X, Y)
    assert search.best_params_ == {"fetr__eta": 1}
    assert -0.6 < search.best_score_ < -0.2


@pytest.fixture(scope="module")
def tasks():
    dataset, _ = make_tasks(n_tasks=3, n_clusters=1, n_rows=60)
    return dataset.X, dataset.Y


@pytest.mark.parametrize("n_folds", [1, 2, 3])
def test_cv_reads_masks_of_rows_as_it_reads_their_positions(tasks, n_folds):
    splits = list(KFold(3).split(tasks[0]))[:n_folds]
    masks = [tuple(np.isin(np.arange(60), side) for side in split) for split in splits]
    by_position, by_mask = (TaskLearners("quick", cv=cv).fit(*tasks) for cv in (splits, masks))
    assert held_out_rows(by_mask) == held_out_rows(by_position) == [list(s[1]) for s in splits]


def held_out_rows(learners):
    return [list(fold.validation.labelled_rows) for fold in learners.folds_]


@pytest.mark.parametrize(
    ("cv", "n_folds"), [(None, 5), (np.int64(4), 4), (GroupKFold(3), 3), (TaskKFold(3), 3)]
)
def test_cv_takes_what_scikit_learn_takes_and_keeps_groups_whole(tasks, cv, n_folds):
    groups = np.arange(60) % 7
    model = FSICMultiTask("ridge", lambda2=0.1, locations="paired", cv=cv)
    folds = held_out_rows(model.fit(*tasks, groups=groups).learners_)
    assert len(folds) == n_folds
    assert sum(len(set(groups[rows])) for rows in folds) == 7


def test_pandas_output_changes_no_prediction(tasks):
    model = FSICMultiTask("quick", lambda1=0.3, lambda2=0.1, locations="paired", random_state=0)
    expected = model.fit(*tasks).predict(tasks[0])
    with config_context(transform_output="pandas"):
        assert_allclose(model.fit(*tasks).predict(tasks[0]), expected)


def test_ctrl_c_stops_a_network_that_is_training(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPRegressor._backprop", interrupt)
    X = np.random.default_rng(0).random((4000, 2))
    with pytest.raises(KeyboardInterrupt):
        TaskLearners("network").fit(X, X[:, :1])


@pytest.mark.parametrize("is_grouped", [False, True])
def test_cells_are_predicted_by_position_whatever_the_frames_index(is_grouped):
    data, _ = make_tasks(n_tasks=3, n_clusters=1, n_features=4, n_rows=30)
    X, Y = data.X.set_axis(range(30, 0, -1)), data.Y.to_numpy()
    cells = Labels.from_dense(np.where(np.tile(np.eye(3), (10, 1)), Y, np.nan) if is_grouped else Y)
    model = FETR().fit(X, cells)
    assert_allclose(model.predict_cells(X, cells), model.predict(X)[cells.rows, cells.tasks])
