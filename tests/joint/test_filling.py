import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import ExtraTreeRegressor

from mtlcore import AutoMultiTask, DataError, JointGP
from mtlcore.models.joint import model as joint_model
from mtlcore.models.joint.training_rows import GapPatterns
from mtlcore.models.sklearn_parts import from_trees
from mtlcore.validation.intervals import Errors, FewLabelsWarning

both = pytest.mark.parametrize("estimator", [JointGP, AutoMultiTask])


def shared_noise(n_rows, seed=0, n_tasks=3):
    """The features leave an error of 1.04. One other target leaves 0.42."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    Y = np.sin(X[:, :1]) + rng.normal(size=(n_rows, 1)) + 0.3 * rng.normal(size=(n_rows, n_tasks))
    return X, Y, np.where(rng.random(Y.shape) < 0.4, np.nan, Y)


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


@pytest.fixture(scope="module", params=[JointGP, AutoMultiTask])
def fitted(request):
    X, _, known = shared_noise(400)
    return request.param(0).fit(X, pd.DataFrame(known, columns=list("abc")))


def test_gaps_are_filled_from_the_row_and_labels_stay(fitted):
    X, Y, known = shared_noise(400)
    values, lower, upper = fitted.complete()
    gaps = np.isnan(known)
    helped = gaps & ~gaps.all(axis=1, keepdims=True)
    assert rmse(values[helped], Y[helped]) < 0.45
    for each in (values, lower, upper):
        assert_array_equal(each[~gaps], Y[~gaps])
    assert_array_equal(fitted.predict(X, known), values)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_new_rows_and_narrow_as_more_is_measured(fitted, coverage):
    X, Y, _ = shared_noise(3000, seed=1)
    widths = []
    for n_hidden in (3, 2, 1):
        known = np.where(np.arange(3) < n_hidden, np.nan, Y)
        lower, upper = (ends[:, 0] for ends in fitted.predict_interval(X, known, coverage))
        assert np.mean((lower <= Y[:, 0]) & (Y[:, 0] <= upper)) == pytest.approx(coverage, abs=0.07)
        widths.append(np.mean(upper - lower))
    assert widths[0] > 2 * widths[1] > 2 * widths[2]


def test_known_goes_by_name_and_may_lack_columns(fitted):
    by_name = fitted.predict([[0, 0, 0]], pd.DataFrame({"c": [2], "a": [pd.NA]}))
    assert_array_equal(by_name, fitted.predict([[0, 0, 0]], [[np.nan, np.nan, 2]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": [[1, 2]]}, r"shape \(1, 2\)"),
        ({"known": [[1, np.inf, 2]]}, "infinite"),
        ({"known": [["high", 1, 2]]}, "must hold numbers"),
        ({"known": pd.DataFrame({"d": [1]})}, "not tasks: 'd'"),
        ({"coverage": 90}, "between 0 and 1"),
    ],
)
def test_bad_arguments_are_named(fitted, options, message):
    with pytest.raises(DataError, match=message):
        fitted.predict_interval([[0, 0, 0]], **options)


@both
def test_too_few_labels_give_no_interval_and_say_so(estimator):
    X, Y, _ = shared_noise(40)
    Y[6:, 1], Y[:, 2] = np.nan, np.nan
    model = estimator(0).fit(X, pd.DataFrame(Y, columns=["many", "few", "none"]))
    with pytest.warns(FewLabelsWarning, match="needs 9 held-out labels.*'few', 'none'"):
        values, lower, upper = model.complete()
    assert np.isfinite(values).all()
    assert np.isinf(lower[6:, 1:]).all()
    assert np.isinf(upper[6:, 1:]).all()


def test_the_margin_is_the_conformal_rank():
    errors = Errors(np.arange(1.0, 20))
    assert [errors.ends(each)[1] for each in (0.5, 0.9, 0.95, 0.96)] == [10, 18, 19, np.inf]


@both
def test_yes_no_targets_get_calibrated_probabilities(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7000, 2))
    chance = 1 / (1 + np.exp(1 - 3 * X[:, 0]))
    Y = np.column_stack([rng.random(len(X)) < chance, X[:, 1] + rng.normal(size=len(X))])
    predicted = estimator(0).fit(X[:2100], Y[:2100]).predict(X[2100:])[:, 0]
    assert 0 < predicted.min() < predicted.max() < 1
    for low, high in [(0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)]:
        rows = (low < predicted) & (predicted <= high)
        assert predicted[rows].mean() == pytest.approx(chance[2100:][rows].mean(), abs=0.05)


def test_targets_that_are_measured_together_get_honest_intervals():
    X, Y, _ = shared_noise(600)
    Y[:, 1] = Y[:, 0] + 0.01 * Y[:, 1]
    known = Y.copy()
    known[300:, :2] = np.nan
    _, lower, upper = AutoMultiTask(0).fit(X, known).complete()
    assert 0.85 < np.mean(((lower <= Y) & (upper >= Y))[300:, :2]) < 0.95


def test_labels_are_hidden_as_the_gaps_fall():
    rng = np.random.default_rng(0)
    pair, other = rng.random((2, 20_000)) < 0.5
    known = np.column_stack([pair, pair, other, pair | other, np.ones_like(pair)])
    shown = GapPatterns(known, np.arange(5)).shown(known[pair], 0, rng)
    assert_allclose(shown.mean(axis=0), [0, 0, 0.5, 0.5, 1], atol=0.02)


def test_rows_of_one_group_are_held_out_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(160), 5)
    X = rng.normal(size=(160, 4))[groups]
    Y = rng.normal(size=(160, 2))[groups] + 0.05 * rng.normal(size=(800, 2))
    model = AutoMultiTask(0).fit(X[:400], Y[:400], groups[:400])
    lower, upper = model.predict_interval(X[400:])
    assert np.mean((lower <= Y[400:]) & (Y[400:] <= upper)) > 0.8


def test_gaps_that_depend_on_another_target_are_not_pulled_to_the_labelled_rows():
    X, Y, _ = shared_noise(600, n_tasks=2)
    known, gaps = Y.copy(), Y[:, 1] > 0.3
    known[gaps, 0] = np.nan
    filled = AutoMultiTask(0).fit(X, known).complete()[0]
    assert (
        abs(np.mean(filled[gaps, 0] - Y[gaps, 0]))
        < 0.35
        < np.mean(Y[gaps, 0]) - np.nanmean(known[:, 0]) - 1
    )


def test_it_says_what_it_used_for_each_task():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(400, 2))
    Y = pd.DataFrame(
        {"smooth": np.sin(3 * X[:, 0]), "steps": np.floor(2 * X[:, 1]) % 2 + X[:, 0] / 9}
    )
    model = AutoMultiTask(0).fit(X, Y)
    assert model.choices_.loc["smooth", "trees"] < 0.1
    assert model.choices_.loc["steps", "trees"] > 0.7
    share = f"{model.choices_.loc['steps', 'trees']:.0%}"
    assert f"Task 'steps'. From the features: {share} trees" in model.describe()


def test_past_its_budgets_it_fits_a_cheaper_model_and_says_so(monkeypatch):
    monkeypatch.setattr(joint_model, "MOST_TASKS_TOGETHER", 2)
    monkeypatch.setattr(joint_model, "MOST_ROWS", 300)
    (X, first, _), (_, second, _) = shared_noise(600, n_tasks=2), shared_noise(600, 1, 2)
    Y = np.column_stack([first[:, 0], second[:, 0], first[:, 1], second[:, 1]])
    known = Y.copy()
    known[40:, 0] = np.nan
    model = AutoMultiTask(0).fit(X, known)
    assert "2 sets" in model.describe()
    assert "150 of the 600" in model.describe()
    assert rmse(model.complete()[0][40:, 0], Y[40:, 0]) < 0.65


def test_among_very_many_features_it_finds_the_few_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1100))
    Y = X[:, [500]] + np.tanh(2 * X[:, [7]]) + 0.1 * rng.normal(size=(400, 2))
    model = JointGP(0).fit(X[:150], Y[:150])
    assert rmse(model.predict(X[150:]), Y[150:]) < 0.35
    assert "1,100 features" in model.notes_[0]


def test_progress_rises_and_can_cancel():
    X, _, known = shared_noise(60)
    reports = []
    AutoMultiTask(0).fit(X, known, progress=lambda stage, done: reports.append((done, stage)))
    assert len({stage for _, stage in reports}) == 4
    assert [done for done, _ in reports] == sorted(done for done, _ in reports)

    def cancel(stage, done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        AutoMultiTask(0).fit(X, known, progress=cancel)


@both
@pytest.mark.parametrize("n_rows", [1, 2, 3, 8])
def test_tiny_constant_and_repeated_columns_give_finite_predictions(estimator, n_rows):
    X, Y, _ = shared_noise(n_rows)
    X[:, 1], Y[:, 1], Y[:, 2] = 5, 7, Y[:, 0]
    predicted = estimator(0).fit(X, Y).predict(X + 1e9, np.where([1, 0, 0], Y, np.nan))
    assert np.isfinite(predicted).all()
    assert_allclose(predicted[:, 1], 7, atol=0.01)


def test_a_forest_of_arrays_predicts_as_its_trees_do():
    X, Y, _ = shared_noise(200)
    trees = [ExtraTreeRegressor(random_state=seed).fit(X[:100], Y[:100, 0]) for seed in range(5)]
    expected = np.mean([tree.predict(X) for tree in trees], axis=0)
    assert_allclose(from_trees([tree.tree_ for tree in trees], 1 / 5).predict(X)[:, 0], expected)


def test_known_rows_in_another_order_are_refused():
    X, Y = (pd.DataFrame(each) for each in shared_noise(40)[:2])
    with pytest.raises(DataError, match="in another order"):
        JointGP(0).fit(X, Y).predict(X, known=Y[::-1])


def test_a_task_with_no_label_is_not_filled_in_silence():
    X, Y, _ = shared_noise(40)
    Y[:, 1] = np.nan
    with pytest.warns(FewLabelsWarning, match="no label, which get the mean of all labels: '1'"):
        JointGP(0).fit(X, Y).predict(X)
