import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.linear_model import Ridge
from statsmodels.regression.mixed_linear_model import MixedLM

from mtlcore import load_dataset, run_study
from mtlcore.base.labels import Labels
from mtlcore.models.mixed import estimators
from mtlcore.models.mixed.estimators import GroupRidges, MixedModel
from mtlcore.models.mixed.random_effects import Posterior, Sums, _prior
from tests.tables import planted_groups

pytestmark = pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning"
)


def design(**structure):
    table, _ = planted_groups(**structure)
    groups = pd.factorize(table["group"])[0]
    return np.column_stack([np.ones(len(table)), table[[*"abcde", "y"]]]), groups


def run_on(table, **study):
    return run_study(study, load_dataset(table, targets="y", task_column="group"))


@pytest.mark.parametrize("terms", [[0], [0, 1, 2]])
def test_it_agrees_with_statsmodels(terms):
    D, groups = design(n_groups=150, n_slopes=len(terms) - 1)
    theirs = MixedLM(D[:, -1], D[:, :-1], groups, D[:, terms]).fit()
    their_effects = np.array(list(theirs.random_effects.values()))
    sums = Sums.of(D, groups, 150, np.array(terms))

    exact = Posterior.at(sums, np.linalg.cholesky(theirs.cov_re / theirs.scale), 1e-9)
    assert_allclose(exact.weights, theirs.fe_params, atol=1e-6)
    assert_allclose(exact.effects, their_effects, atol=1e-6)
    assert_allclose(
        theirs.scale * exact.covariances, list(theirs.random_effects_cov.values()), atol=1e-6
    )

    ours = Posterior.fit(sums)
    assert ours.noise == pytest.approx(theirs.scale, rel=0.01)
    assert_allclose(ours.noise * ours.root @ ours.root.T, theirs.cov_re, atol=0.03)
    assert_allclose(ours.effects, their_effects, atol=0.05)


def test_the_default_run_gives_statsmodels_effects_in_the_datas_units():
    table, _ = planted_groups(n_slopes=1)
    table = table.assign(y=50 * table["y"] + 1000, a=table["a"] / 10)
    centred = table.assign(a=table["a"] - table["a"].mean())
    theirs = MixedLM.from_formula("y ~ a + b + c + d + e", centred, "~a", groups="group").fit(
        method="powell"
    )
    ours = run_on(table).effects().pivot(index="task", columns="term", values="estimate")
    for term, expected in zip(
        ["intercept", "a"], np.transpose(list(theirs.random_effects.values())), strict=True
    ):
        assert np.std(ours[term] - expected) < 0.1 * expected.std()


def test_the_gradients_are_the_objectives():
    D, groups = design(n_groups=20, n_slopes=1)
    sums = Sums.of(D, groups, 20, np.array([0, 1, 3]))
    below, root = np.tril_indices(3), np.tril(np.random.default_rng(0).random((3, 3)) + np.eye(3))

    def objective(x):
        moved = np.zeros((3, 3))
        moved[below] = x[1:]
        return Posterior.at(sums, moved, np.exp(x[0])).deviance + _prior(moved, 5)[0]

    by_root, by_penalty = Posterior.at(sums, root, 2.0).gradient()
    expected = approx_fprime(np.append(np.log(2), root[below]), objective, 1e-6)
    assert_allclose([by_penalty, *(by_root + _prior(root, 5)[1])[below]], expected, atol=1e-3)


def test_an_effects_variance_is_that_of_the_dense_equations():
    D, groups = design(n_groups=7)
    posterior = Posterior.at(Sums.of(D, groups, 7, np.array([0])), np.array([[0.8]]), 3.0)
    both = np.hstack([D[:, :-1], np.eye(7)[groups]])
    covariance = np.linalg.inv(both.T @ both + np.diag([0, *[3] * 5, *[0.8**-2] * 7]))[6:, 6:]
    centring = np.eye(7) - 1 / 7
    expected = posterior.noise * np.diag(centring @ covariance @ centring)
    assert_allclose(posterior.departures()[1][:, 0], expected)


@pytest.mark.parametrize("n_slopes", [0, 1])
def test_the_effects_intervals_cover_the_planted_ones(n_slopes):
    table, truth = planted_groups(n_groups=1500, n_slopes=n_slopes)
    found = run_on(table).effects().set_index(["task", "term"])
    found["true"] = (truth - truth.mean()).stack()
    assert set(found.index.get_level_values("term")) == set(truth)
    assert 0.87 <= found["true"].between(found["lower"], found["upper"]).mean() <= 0.93
    widths = (found["upper"] - found["lower"]).xs("intercept", level="term")
    n = found["n"].xs("intercept", level="term")
    assert widths[n == 1].min() > 1.5 * widths[n > 10].max()


@pytest.mark.parametrize(
    ("structure", "slopes", "has_trees"),
    [({}, [], False), ({"n_slopes": 2}, [0, 1], False), ({"curve": 1.0}, [], True)],
)
def test_slopes_and_trees_are_taken_only_where_they_were_planted(structure, slopes, has_trees):
    fit = run_on(planted_groups(n_groups=150, **structure)[0]).exported.mixed.fits_[0]
    assert (fit.linear.slopes.tolist(), bool(fit.trees)) == (slopes, has_trees)


@pytest.mark.parametrize("structure", [{}, {"spread": 0}, {"n_slopes": 2, "curve": 1.0}])
def test_it_is_never_much_worse_than_pooling_and_better_with_more_to_find(structure):
    fit = run_on(planted_groups(n_groups=200, **structure)[0]).fit("mixed")
    assert fit.gains("test", "pooled_intercepts").overall.mean > (
        15 if "curve" in structure else -1
    )


def test_the_share_between_groups_is_the_planted_one():
    table, _ = planted_groups(n_groups=1500)
    raw, adjusted = run_on(table).exported.mixed.fits_[0].shares
    # The intercepts' variance and the noise's are 1, and that of the features' part is 1.34.
    assert (raw, adjusted) == pytest.approx((1 / 3.34, 0.5), abs=0.03)


def test_intervals_cover_new_rows_of_seen_and_of_unseen_groups():
    table, _ = planted_groups(n_groups=2000, n_slopes=1)
    is_unseen = table["group"] >= "g01000"
    is_new = is_unseen | (np.arange(len(table)) % 3 == 0)
    run, new = run_on(table[~is_new]), table[is_new].reset_index(drop=True)
    with pytest.warns(UserWarning, match="all groups share, with a wider interval"):
        ends = run.predict_interval(new)
    ends["holds"], ends["width"] = (
        new["y"].between(ends["y_lower"], ends["y_upper"]),
        ends["y_upper"] - ends["y_lower"],
    )
    seen, unseen = ends.groupby(is_unseen[is_new].to_numpy())[["holds", "width"]].mean().to_numpy()
    assert (seen[0], unseen[0]) == pytest.approx((0.9, 0.9), abs=0.025)
    assert unseen[1] > 1.2 * seen[1]


def test_exact_labels_are_fitted_exactly():
    X, groups = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 6
    y = X @ [2, -1] + 100 * groups
    model = MixedModel().fit(X, Labels.from_grouped(groups, y, 6))
    assert_allclose(model.as_part().predict_in(X, groups)[0][:, 0], y, atol=1e-2)


@pytest.mark.parametrize("n_rows", [3, 12])
def test_the_unshared_form_is_ridge_in_each_group(n_rows, monkeypatch):
    monkeypatch.setattr(estimators, "common_penalty", lambda *_: (2.0, 1.0))
    rng, groups = np.random.default_rng(0), np.arange(4 * n_rows) % 4
    X, y = rng.normal(size=(len(groups), 5)), rng.normal(size=len(groups))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = [Ridge(2).fit(X[groups == each], y[groups == each]).predict(X) for each in range(4)]
    assert_allclose(GroupRidges().fit(X, Labels.from_grouped(groups, y, 4)).predict(X).T, expected)
