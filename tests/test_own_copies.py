"""No estimator changes the caller's arrays, or keeps them to be changed under it."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mtlcore
from mtlcore.base.labels import Labels
from mtlcore.models.learner_families import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SETTINGS = {
    "FETRNetwork": {"hidden": (4,), "epochs": 2},
    "FSICMultiTask": {"lambda1": 0.3, "lambda2": 0.1, "locations": "paired", "cv": 2},
}
CASES = [
    (name, form, {})
    for name in mtlcore.__all__
    if hasattr(getattr(mtlcore, name), "fit")
    for form in ("arrays", "frames", "labels")
] + [("FSICMultiTask", "frames", {"learners": family}) for family in FAMILIES]


def arrays_in(root):
    seen, waiting = set(), [root]
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            if isinstance(each, np.ndarray):
                yield each
            elif not isinstance(each, type | ModuleType | FunctionType):
                waiting += gc.get_referents(each)


@pytest.mark.parametrize(("name", "form", "settings"), CASES)
def test_an_estimator_keeps_its_own_copies(name, form, settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3))
    Y = X[:, :2] + rng.normal(size=(30, 2))
    if name != "FSICRefiner" and form != "frames":
        Y[::5, 1] = np.nan
    given = {
        "arrays": (X, Y),
        "frames": (pd.DataFrame(X, copy=False), pd.DataFrame(Y, copy=False)),
        "labels": (X, Labels.from_dense(Y)),
    }[form]
    theirs = [X, Y, *arrays_in(given[1] if form == "labels" else None)]
    before = [each.copy() for each in theirs]

    model = getattr(mtlcore, name)(**SETTINGS.get(name, {}), **settings).fit(*given)
    results = [model.predict(given[0]) if hasattr(model, "predict") else model.transform(given[0])]
    if hasattr(model, "complete"):
        results += [*model.complete(), model.predict(X, known=Y) if form == "arrays" else None]
    for array, copy in zip(theirs, before, strict=True):
        assert_array_equal(array, copy)
        assert not any(np.shares_memory(array, own) for own in arrays_in([model, results]))


def test_changing_the_features_afterwards_changes_no_fill():
    data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=40)
    X, Y = data.X.to_numpy(copy=True), data.Y.to_numpy(copy=True)
    Y[::4, 0] = np.nan
    model = mtlcore.JointGP(random_state=0).fit(X, Y)
    before = model.complete()
    X[:] = Y[:] = 0
    assert_array_equal(model.complete(), before)
