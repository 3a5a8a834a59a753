"""What holds for every estimator on any table, and for its stored form."""

from contextlib import suppress
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor

from mtlcore import FETR, AutoMultiTask, FETRNetwork, FSICRefiner, JointGP
from mtlcore.base.labels import Labels
from mtlcore.base.parts import Identity, NotStorableError, Part, Trees
from mtlcore.fsic.refiner import refined
from mtlcore.models import learner_families
from mtlcore.models.learners import QuickLearners, TaskLearners
from mtlcore.models.mixed.estimators import GroupRidges, MixedModel
from mtlcore.models.parts import StoredPart
from mtlcore.models.rivals.gaussian_process import MultiTaskGP
from mtlcore.models.rivals.mutual_information import MutualInformation
from mtlcore.models.rivals.regularised import RegMTL
from mtlcore.models.rivals.simple import PooledRidge, Stacking, Unshared
from mtlcore.models.rivals.spike_and_slab import SpikeAndSlab
from mtlcore.validation.intervals import Doubt

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ESTIMATORS = {
    "fetr": FETR(),
    "fetr with a pooled mean": FETR(shared_mean=True),
    "network": FETRNetwork((6, 4), epochs=3),
    "quick": QuickLearners(),
    "learners": TaskLearners(["ridge", "gaussian_process"], cv=2),
    "stacking": Stacking("ridge"),
    "pooled": PooledRidge(),
    "regmtl": RegMTL(),
    "mutual information": MutualInformation(),
    "gpmtl": MultiTaskGP(),
    "spike and slab": SpikeAndSlab(4),
    "unshared": Unshared(MultiTaskGP(rank=1)),
    "group ridges": GroupRidges(),
    "mixed": MixedModel(),
    "joint": JointGP(0),
    "auto": AutoMultiTask(0),
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)
seeds = st.integers(0, 2**32 - 1)


def examples(number):
    return settings(max_examples=number, derandomize=True, deadline=None, database=None)


def table(name, seed=0, n_rows=30, n_features=3, n_tasks=3):
    """Curved tasks with shared noise, and gaps in all rows but the first two."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    Y = np.sin(X @ rng.normal(size=(n_features, n_tasks))) + 0.2 * rng.normal(size=(n_rows, 1))
    if name == "mutual information":
        Y = 1.0 * (Y > 0)
    Y[2:][rng.random((n_rows - 2, n_tasks)) < 0.25] = np.nan
    return X, Y


@cache
def fitted(name):
    return clone(ESTIMATORS[name]).fit(*table(name))


def new_rows(seed=1):
    return np.random.default_rng(seed).normal(size=(12, 3))


def encode(part):
    def pack(value):
        if isinstance(value, np.generic):
            return value.item()
        return value.dtype.str, value.shape, value.tobytes()

    return msgspec.msgpack.encode(part, enc_hook=pack)


def decode(content):
    def unpack(kind, value):
        return np.frombuffer(value[2], value[0]).reshape(value[1])

    return msgspec.msgpack.decode(content, type=StoredPart, dec_hook=unpack)


def stored(model):
    part = model if isinstance(model, Part) else model.as_part()
    return decode(encode(part.frozen()))


@every_estimator
@examples(3)
@given(seeds, st.integers(2, 12), st.integers(1, 15), st.integers(1, 3))
def test_any_small_table_gives_finite_predictions_that_are_stored_whole(
    name, seed, n_rows, n_features, n_tasks
):
    X, Y = table(name, seed, n_rows, n_features, n_tasks)
    model = clone(ESTIMATORS[name]).fit(X, Y)
    predictions = model.predict(3 * X + 1)
    assert predictions.shape == Y.shape
    assert np.isfinite(predictions).all()
    assert_allclose(stored(model).predict(3 * X + 1), predictions, atol=1e-9)


@every_estimator
@examples(2)
@given(seeds)
def test_predictions_follow_the_units_of_features_and_targets(name, seed):
    rng, (X, Y) = np.random.default_rng(seed), table(name)
    scales, shifts = 10 ** rng.uniform(-3, 3, 4), rng.uniform(-100, 100, 4)
    model = clone(ESTIMATORS[name]).fit((X + shifts[1:]) * scales[1:], (Y + shifts[0]) * scales[0])
    predictions = model.predict((new_rows() + shifts[1:]) * scales[1:]) / scales[0] - shifts[0]
    # Rounding can turn a tree's split, and the blend has trees.
    tolerance = 0.15 if name == "auto" else 1e-3
    assert_allclose(predictions, fitted(name).predict(new_rows()), atol=tolerance)


@every_estimator
@examples(5)
@given(seeds, st.permutations(range(12)), st.integers(1, 11))
def test_a_rows_prediction_does_not_depend_on_the_rows_beside_it(name, seed, order, cut):
    model, X = fitted(name), new_rows(seed)
    whole, tasks = model.predict(X), np.array(order) % 3
    batches = [model.predict(X[rows]) for rows in (order[:cut], order[cut:])]
    assert_allclose(np.vstack(batches), whole[order], atol=1e-9)
    assert_allclose(model.predict_for(X, tasks), whole[np.arange(12), tasks], atol=1e-9)


@pytest.mark.parametrize("name", ["joint", "auto"])
@examples(5)
@given(seeds)
def test_a_known_cell_comes_back_unchanged_and_intervals_hold_their_prediction(name, seed):
    model, (X, known) = fitted(name), table(name, seed)
    values, (lower, upper) = model.predict(X, known), model.predict_interval(X, known, 0.8)
    is_known = ~np.isnan(known)
    for each in (values, lower, upper):
        assert_array_equal(each[is_known], known[is_known])
    assert ((lower < values) & (values < upper))[~is_known].all()
    live, kept = (part.predict_given(X + 1, known) for part in (model.as_part(), stored(model)))
    assert_allclose(kept[0], live[0], atol=1e-9)
    assert_allclose(*(Doubt.margins(each[1], 0.8, known.shape) for each in (kept, live)), atol=1e-9)


@every_estimator
def test_a_stored_model_predicts_each_rows_own_task_and_unseen_ones(name):
    model, tasks = fitted(name), np.arange(12) % 4 - 1
    expected = model.predict_for(new_rows(), tasks)
    assert_allclose(stored(model).predict_for(new_rows(), tasks), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["joint", "auto"])
def test_a_stored_joint_model_knows_no_training_row(name):
    (own,), (kept,) = fitted(name).as_part().sets, stored(fitted(name)).sets
    assert own.seen.fingerprints.tobytes() in encode(own)
    assert kept.seen is None
    for errors in (*kept.errors, *kept.gap_errors):
        assert_array_equal(errors.scores, np.sort(errors.scores))


@pytest.mark.parametrize(("loss", "large"), [("squared", 2000), ("squared", 50), ("rank", 2000)])
@pytest.mark.parametrize("family", learner_families.FAMILY_GROUPS["auto"])
def test_every_family_is_stored_with_its_own_predictions(monkeypatch, family, loss, large):
    monkeypatch.setattr(learner_families, "_LARGE", large)
    X, Y = table(family, n_rows=120, n_tasks=1)
    Y, is_training = Y + X[:, :1], np.arange(120) < 100
    model = TaskLearners(family, loss, cv=(is_training, ~is_training), refit=False).fit(X, Y[:, 0])
    assert model.predict(X).std() > 0.05
    assert_allclose(stored(model).predict(X)[:, 0], model.predict(X), atol=1e-9)


def test_a_users_own_learner_is_not_stored():
    with pytest.raises(NotStorableError, match="KNeighborsRegressor"):
        stored(TaskLearners(KNeighborsRegressor(2)).fit(*table("")))


def test_a_stored_mixed_model_keeps_its_trees_and_intervals():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(300, 2)), np.arange(300) % 10
    y = np.abs(X[:, 0]) + groups / 5 + 0.1 * rng.normal(size=300)
    model = MixedModel().fit(X, Labels.from_grouped(groups, y, 10))
    live, kept = model.as_part(), stored(model)
    assert kept.fits[0].trees is not None
    values, spreads = live.predict_in(X, groups - 1)
    assert_allclose(kept.predict_in(X, groups - 1), (values, spreads))
    assert kept.errors[0].ends(0.9) == live.errors[0].ends(0.9)


@pytest.mark.parametrize("has_inner", [False, True])
def test_a_stored_refinement_gives_each_task_its_own_refiners_result(has_inner):
    X, inner = table("", n_rows=60)[0], fitted("quick")
    S = inner.predict(X)
    weak, strong = (FSICRefiner(lambda1, 0, solver="lbfgs").fit(S) for lambda1 in (0.1, 0.5))
    part = stored(refined(inner.as_part() if has_inner else Identity(3), [strong, None, weak]))
    expected = np.column_stack([strong.refine(S)[:, 0], S[:, 1], weak.refine(S)[:, 2]])
    assert np.abs(expected - S).max() > 1e-3
    assert_allclose(part.predict(X if has_inner else S), expected, atol=1e-6)


def places_in(node):
    """Each container and key in a decoded file. An array, which is a list, counts as one value."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list) and not is_array(value):
            yield from places_in(value)


def is_array(value):
    return isinstance(value, list) and len(value) == 3 and isinstance(value[2], bytes)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["auto", "mixed", "stacking", "network", "spike and slab"])
@examples(60)
@given(seeds)
def test_a_damaged_model_predicts_or_raises_one_of_three_errors(name, seed):
    rng, content = np.random.default_rng(seed), msgspec.msgpack.decode(encode(stored(fitted(name))))
    places = list(places_in(content))
    node, key = places[rng.integers(len(places))]
    choices = [None, [], 0, -1, 10**15]
    if is_array(node[key]):
        array = np.frombuffer(node[key][2], node[key][0]).reshape(node[key][1])
        damaged = array[:0], array[1:], array[..., None], array.T, array > 0, array * -1e9
        choices = [[each.dtype.str, each.shape, each.tobytes()] for each in damaged]
    node[key] = choices[rng.integers(len(choices))]
    with suppress(msgspec.ValidationError, IndexError, ValueError, TypeError):
        part = decode(msgspec.msgpack.encode(content))
        assert len(part.predict_for(new_rows(), np.arange(12) % 4 - 1)) == 12
        if name == "auto":
            part.predict_given(*table(name, n_rows=5))


def test_trees_of_an_impossible_depth_are_refused_and_not_followed():
    nodes = np.zeros(2, dtype=int)
    trees = Trees(nodes, nodes, nodes, np.zeros(1), np.zeros(1), 10**12, 1.0, 0.0)
    with pytest.raises(ValueError, match="deeper than their nodes allow"):
        trees.predict(new_rows())
