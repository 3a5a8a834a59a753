import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from mtlcore.models.rivals.curriculum import Curriculum
from mtlcore.models.rivals.gaussian_process import MultiTaskGP
from mtlcore.models.rivals.regularised import (
    AMTL,
    LRMTL,
    MTFL,
    RegMTL,
    RobustMTFL,
    SparseLowRank,
    TraceNorm,
)
from mtlcore.models.rivals.relationships import MTFRL, MTRL
from mtlcore.models.rivals.spike_and_slab import SpikeAndSlab
from tests.baselines.problems import related_tasks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LINEAR = [RegMTL(), MTFL(), LRMTL(), RobustMTFL(), TraceNorm(), AMTL(), MTRL(), MTFRL()]
KERNEL = [MultiTaskGP(), SpikeAndSlab(2, n_basis=30)]
WITH_ONE_OBJECTIVE = [*LINEAR, *KERNEL, LRMTL(loss="rank"), SparseLowRank()]
RIVALS = [*WITH_ONE_OBJECTIVE, Curriculum()]
each_rival = pytest.mark.parametrize("rival", RIVALS, ids=repr)


@parametrize_with_checks([clone(rival).set_params(max_iter=5) for rival in RIVALS])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_rival
def test_units_do_not_matter(rival):
    X, Y = related_tasks()
    x_units, y_units = np.logspace(-3, 4, 5), np.logspace(3, -2, 4)
    plain = clone(rival).fit(X, Y).predict(X)
    X, Y = (X + 3) * x_units, (Y - 2) * y_units
    assert_allclose(clone(rival).fit(X, Y).predict(X) / y_units + 2, plain, atol=1e-5)


@each_rival
def test_tasks_with_one_label_or_none_predict_a_constant(rival):
    X, Y = related_tasks()
    Y[:, :2] = np.nan
    Y[0, 1] = 7
    predicted = clone(rival).fit(X, Y).predict(X)
    assert_allclose(predicted[:, 0], np.nanmean(Y))
    assert_allclose(predicted[:, 1], 7)
    assert np.nanmean((predicted - Y)[:, 2:] ** 2) < 0.7


@pytest.mark.parametrize("rival", WITH_ONE_OBJECTIVE, ids=repr)
def test_the_callback_sees_an_objective_that_never_rises(rival):
    seen = []
    model = clone(rival).fit(*related_tasks(), callback=seen.append)
    objectives = [iteration.measures["objective"] for iteration in seen]
    assert model.converged_
    assert objectives == model.history_.objective.tolist()
    assert np.diff(objectives).max() < 1e-8
    assert objectives[-1] < objectives[0]
    assert seen[-1].variables()


@each_rival
def test_stopping_early_warns(rival):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        clone(rival).set_params(max_iter=1, tol=0).fit(*related_tasks())


@each_rival
def test_a_negative_setting_is_refused(rival):
    for name in rival.GRID:
        with pytest.raises(ValueError, match=name):
            clone(rival).set_params(**{name: -1}).fit(*related_tasks())


@pytest.mark.parametrize("rival", [MTFL(), SpikeAndSlab(2)], ids=repr)
def test_a_warm_start_forgets_other_labels_and_is_not_pickled(rival):
    X, Y = related_tasks()
    warm = clone(rival).set_params(warm_start=True).fit(X, Y**2).fit(X, Y)
    cold = clone(rival).fit(X, Y)
    assert_allclose(warm.predict(X), cold.predict(X))
    assert len(pickle.dumps(warm)) < len(pickle.dumps(cold)) + 200
