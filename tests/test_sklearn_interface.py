import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mtlcore import (
    FETR,
    FETRNetwork,
    FSICMultiTask,
    FSICRefiner,
    TaskKFold,
    make_tasks,
    masked_scorer,
)
from mtlcore.baselines.stacking import Stacking
from mtlcore.baselines.unshared import Unshared
from mtlcore.learners.quick import QuickLearners
from mtlcore.learners.selection import TaskLearners

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@parametrize_with_checks(
    [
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
