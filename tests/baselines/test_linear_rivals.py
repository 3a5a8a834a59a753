import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm
from sklearn.linear_model import Lasso, MultiTaskLasso

from mtlcore.base.labels import Labels
from mtlcore.models.rivals.linear import TaskLosses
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
from tests.baselines.problems import finite_differences, plain_losses, related_tasks

SQUARED, MIXED = ("squared",) * 4, ("rank", "squared", "rank", "rank")
TIGHT = {"tol": 1e-5, "max_iter": 20_000}


def downhill(X, Y, W, losses=SQUARED):
    return -finite_differences(lambda V: plain_losses(X, Y, V, losses).sum(), W)


def assert_subgradient(pull, weight, part, norm, dual_norm):
    """pull is in weight × ∂norm(part): no longer than the weight, and aligned with the part."""
    assert dual_norm(pull) <= weight * 1.001
    assert norm(part) > 0.01
    assert np.vdot(pull, part) == pytest.approx(weight * norm(part), rel=1e-3)


NUCLEAR = (lambda W: np.linalg.norm(W, "nuc"), lambda W: np.linalg.norm(W, 2))
COLUMNS = (lambda W: np.linalg.norm(W, axis=0).sum(), lambda W: np.linalg.norm(W, axis=0).max())
ROWS = (lambda W: np.linalg.norm(W, axis=1).sum(), lambda W: np.linalg.norm(W, axis=1).max())
ENTRIES = (lambda W: np.abs(W).sum(), lambda W: np.abs(W).max())


@pytest.mark.parametrize("levels", [2, 5, None])
@pytest.mark.parametrize("grouped", [False, True])
def test_losses_and_gradients_match_the_plain_formulas(levels, grouped):
    X, Y = related_tasks(n_rows=70, levels=levels)
    losses = MIXED
    if grouped:
        X, Y = related_tasks(n_rows=840, n_features=2, n_tasks=21, hidden=0, levels=levels)
        Y[np.arange(840)[:, None] % 21 != np.arange(21)] = np.nan
        Y, losses = (Y - np.nanmean(Y, 0)) / np.nanstd(Y, 0), ("rank",) * 21
    ours = TaskLosses(X, Labels.from_dense(Y), losses)
    W = np.random.default_rng(1).normal(size=(X.shape[1], Y.shape[1]))
    assert_allclose(ours.values(W), plain_losses(X, Y, W, losses))
    gradient = ours.total().value_and_gradient(W[None])[1][0]
    assert_allclose(gradient, -downhill(X, Y, W, losses), atol=1e-4)


@pytest.mark.parametrize("losses", [SQUARED, MIXED])
class TestOptimality:
    def test_regmtl(self, losses):
        X, Y = related_tasks()
        model = RegMTL(0.5, 3, loss=losses, **TIGHT).fit(X, Y)
        W, weights = model.weights_, model.penalties_
        slope = weights["ridge"] * W + weights["coupling"] * (W - W.mean(axis=1, keepdims=True))
        assert_allclose(downhill(X, Y, W, losses), 2 * slope, atol=2e-3)

    def test_trace_norm(self, losses):
        X, Y = related_tasks()
        model = TraceNorm(5, loss=losses, **TIGHT).fit(X, Y)
        W = model.weights_
        assert np.linalg.matrix_rank(W) < 4
        assert_subgradient(downhill(X, Y, W, losses), model.penalties_["shared"], W, *NUCLEAR)

    def test_mtfl(self, losses):
        X, Y = related_tasks()
        model = MTFL(5, loss=losses, **TIGHT).fit(X, Y)
        W = model.weights_
        weight = 2 * model.penalties_["shared"] * np.linalg.norm(W, "nuc")
        assert_subgradient(downhill(X, Y, W, losses), weight, W, *NUCLEAR)

    @pytest.mark.parametrize(("method", "norms"), [(LRMTL, NUCLEAR), (RobustMTFL, ROWS)])
    def test_both_parts_of_the_robust_methods(self, losses, method, norms):
        X, Y = related_tasks()
        model = method(3, 1.0, loss=losses, **TIGHT).fit(X, Y)
        pull, (P, Q) = downhill(X, Y, model.weights_, losses), model.parts_
        assert_subgradient(pull, model.penalties_["shared"], P, *norms)
        assert_subgradient(pull, model.penalties_["outliers"], Q, *COLUMNS)

    def test_sparse_low_rank(self, losses):
        X, Y = related_tasks()
        model = SparseLowRank(3, 1.3, loss=losses, **TIGHT).fit(X, Y)
        pull, (P, Q) = downhill(X, Y, model.weights_, losses), model.parts_
        assert np.mean(P == 0) > 0.5
        assert np.linalg.matrix_rank(Q) < 4
        assert_subgradient(pull, model.penalties_["sparse"], P, *ENTRIES)
        assert_subgradient(pull, model.penalties_["shared"], Q, *NUCLEAR)

    def test_amtl(self, losses):
        X, Y = related_tasks()
        counts = (~np.isnan(Y)).sum(axis=0)
        assert np.ptp(counts) > 0
        model = AMTL(3, loss=losses, tol=1e-10, max_iter=3000).fit(X, Y)
        W, B, weights = model.weights_, model.transfer_, model.penalties_

        def objective(W, B):
            summed = plain_losses(X, Y, W, losses)
            fit = summed.sum() + weights["mu"] * counts.mean() * B.sum(axis=1) @ (summed / counts)
            coupling = weights["coupling"] * np.sum((W - W @ B) ** 2)
            return fit + coupling + weights["ridge"] * np.sum(W**2)

        assert model.history_.objective.iloc[-1] == pytest.approx(objective(W, B))
        assert_allclose(finite_differences(lambda V: objective(V, B), W), 0, atol=0.01)
        by_transfer = finite_differences(lambda C: objective(W, C), B)
        assert B.min() == B.trace() == 0
        assert B[:3, :3].max() > 0.2
        assert_allclose(by_transfer[B > 0], 0, atol=0.01)
        assert by_transfer[~np.eye(4, dtype=bool)].min() > -0.01


def test_robust_mtfl_without_outliers_is_the_multi_task_lasso():
    X, Y = related_tasks(hidden=0)
    model = RobustMTFL(10, 1e3, **TIGHT).fit(X, Y)
    lasso = MultiTaskLasso(model.penalties_["shared"] / (2 * len(X)), tol=1e-10).fit(X, Y)
    assert_allclose(model.coef_, lasso.coef_, atol=1e-4)


def test_sparse_low_rank_is_the_lasso_or_the_trace_norm_where_one_part_costs_too_much():
    X, Y = related_tasks(hidden=0)
    model = SparseLowRank(1e4, 1e-3, **TIGHT).fit(X, Y)
    lasso = Lasso(model.penalties_["sparse"] / (2 * len(X)), tol=1e-10).fit(X, Y)
    assert 0 < np.count_nonzero(lasso.coef_) < lasso.coef_.size
    assert_allclose(model.coef_, lasso.coef_, atol=1e-4)
    low_rank = SparseLowRank(5, 1e3, **TIGHT).fit(X, Y)
    assert_allclose(low_rank.coef_, TraceNorm(5, **TIGHT).fit(X, Y).coef_, atol=1e-4)


def test_mtrl_is_a_fixed_point_of_its_two_steps():
    X, Y = related_tasks()
    model = MTRL(0.5, 0.2, **TIGHT).fit(X, Y)
    W, weights = model.weights_, model.penalties_
    root = sqrtm(W.T @ W)
    assert_allclose(model.task_covariance_, root / root.trace(), atol=1e-8)
    slope = weights["ridge"] * W + weights["shared"] * W @ np.linalg.inv(model.task_covariance_)
    assert_allclose(downhill(X, Y, W), 2 * slope, atol=2e-3)


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_mtfrl_is_a_fixed_point_of_its_three_steps(hidden):
    X, Y = related_tasks(hidden=hidden)
    model = MTFRL(1, 0.1, epsilon=0.05, tol=1e-9, max_iter=3000).fit(X, Y)
    W, features, tasks = model.weights_, model.feature_covariance_, model.task_covariance_
    assert_allclose(features, W @ np.linalg.solve(tasks, W.T) / 4 + 0.05 * np.eye(5), atol=1e-4)
    assert_allclose(tasks, W.T @ np.linalg.solve(features, W) / 5 + 0.05 * np.eye(4), atol=1e-4)
    coupled = np.linalg.solve(features, W) @ np.linalg.inv(tasks)
    slope = model.penalties_["eta"] * W + model.penalties_["rho"] * coupled
    assert_allclose(downhill(X, Y, W), 2 * slope, atol=1e-4)


def test_rank_scores_have_the_mean_and_spread_of_their_labels():
    X, Y = related_tasks(levels=4)
    Y = 100 + 7 * Y
    predicted = np.where(np.isnan(Y), np.nan, MTFL(loss="rank").fit(X, Y).predict(X))
    assert_allclose(np.nanmean(predicted, 0), 100)
    assert_allclose(np.nanstd(predicted, 0), 7)


def test_a_warm_start_reaches_the_same_minimum_sooner():
    X, Y = related_tasks()
    cold = TraceNorm(2, **TIGHT).fit(X, Y)
    warm = TraceNorm(2.001, warm_start=True, **TIGHT).fit(X, Y).set_params(strength=2).fit(X, Y)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-4)
    assert warm.n_iter_ < cold.n_iter_
