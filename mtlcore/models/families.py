"""The kinds of single-task learner, each as a few candidates that suit a task's size."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern

from mtlcore.base.arrays import (
    Floats,
    Indices,
    inverse_from,
    rejecting_singular,
    row_chunks,
    sample_rows,
)
from mtlcore.base.labels import LossName, RowRule, Scaling, calibration, ranked_pairs
from mtlcore.base.ridge import (
    GAMMAS,
    KernelRidgeFit,
    RidgeFit,
    gaussian_kernel,
    gram_spectrum,
    kernel_basis,
)

MOST_FEATURES_WITH_OWN_SCALE = 30
_MOST_ROWS_FOR_KERNEL = 300
_MOST_EXACT_ROWS = 1500
_INDUCING_ROWS = 800


class GaussianProcess(RegressorMixin, BaseEstimator):
    """A Matérn 5/2 process on z-scored data, with a length scale a feature if features are few.

    scikit-learn's regressor builds an n × n × d gradient at every step of the kernel's fit, which
    is too slow to do for each task and fold. The kernel is fitted on a sample of rows, and beyond
    1,500 rows the posterior uses inducing points.
    """

    def fit(self, X: Floats, y: Floats) -> Self:
        rows, n_features = sample_rows(len(X), _MOST_ROWS_FOR_KERNEL), X.shape[1]
        n_scales = n_features if n_features <= MOST_FEATURES_WITH_OWN_SCALE else 1
        start = np.log([*[1.5 * np.sqrt(n_features)] * n_scales, 1, 0.1])
        logs = minimize(
            rejecting_singular(negative_log_posterior),
            start,
            args=(X[rows], y[rows], start),
            jac=True,
            method="L-BFGS-B",
            bounds=[(value - 9, value + 6) for value in start],
            options={"maxiter": 40, "ftol": 1e-5},
        ).x
        self.length_scales_, self.noise_ratio_ = np.exp(logs[:-2]), np.exp(logs[-1] - logs[-2])
        self.kernel_ = Matern(self.length_scales_, nu=2.5)
        self._fit_posterior(X, y)
        return self

    def _fit_posterior(self, X: Floats, y: Floats) -> None:
        is_exact = len(X) <= _MOST_EXACT_ROWS
        self.support_ = X if is_exact else X[sample_rows(len(X), _INDUCING_ROWS)]
        K = self.kernel_(self.support_)
        if is_exact:
            self.weights_ = np.linalg.solve(K + self.noise_ratio_ * np.eye(len(K)), y)
            return
        system, target = self.noise_ratio_ * K, np.zeros(len(K))
        for rows in row_chunks(len(X), len(K)):
            block = self.kernel_(X[rows], self.support_)
            system += block.T @ block
            target += block.T @ y[rows]
        self.weights_ = np.linalg.lstsq(system, target, rcond=1e-13)[0]

    def predict(self, X: Floats) -> Floats:
        chunks = row_chunks(len(X), len(self.support_))
        return np.concatenate(
            [self.kernel_(X[rows], self.support_) @ self.weights_ for rows in chunks]
        )


def negative_log_posterior(
    logs: Floats, X: Floats, y: Floats, prior_centre: Floats, prior_spread: float = 1.5
) -> tuple[float, Floats]:
    """The value and gradient in the logs of (length scales, signal variance, noise variance).

    A broad normal prior keeps many length scales from overfitting few labels.
    """
    scaled, (signal, noise) = X / np.exp(logs[:-2]), np.exp(logs[-2:])
    if len(logs) == 3:
        norms = np.einsum("ij,ij->i", scaled, scaled)
        r = np.sqrt(5 * np.maximum(norms[:, None] + norms - 2 * scaled @ scaled.T, 0))
    else:
        r = np.sqrt(5) * cdist(scaled, scaled)
    decay = signal * np.exp(-np.minimum(r, 100))
    K = (1 + r + r * r / 3) * decay
    factor = cholesky(K + noise * np.eye(len(y)), lower=True, check_finite=False)
    alpha = cho_solve((factor, True), y, check_finite=False)
    # Twice the derivative of the value by the covariance matrix.
    slope = inverse_from(factor) - np.outer(alpha, alpha)

    M = slope * (1 + r) * decay * (5 / 3)
    by_scale = M.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, M @ scaled)
    by_scale = by_scale.sum(keepdims=True) if len(logs) == 3 else by_scale
    gradient = np.append(by_scale, [np.vdot(slope, K) / 2, noise * np.trace(slope) / 2])
    offsets = (logs - prior_centre) / prior_spread
    value = y @ alpha / 2 + np.log(np.diag(factor)).sum() + offsets @ offsets / 2
    return float(value), gradient + offsets / prior_spread


_MOST_NEWTON_STEPS = 30


class RankSVM(RegressorMixin, BaseEstimator):
    """Minimises mean over pairs y_i > y_j of max(0, 1 − f(x_i) + f(x_j))² + penalty ‖f‖² / n.

    It expects z-scored features. `gamma`, times the number of features, is that of a Gaussian
    kernel; None is linear. Scores are given the labels' mean and spread.
    """

    def __init__(self, penalty: float = 1.0, gamma: float | None = None) -> None:
        self.penalty = penalty
        self.gamma = gamma

    def fit(self, X: Floats, y: Floats) -> Self:
        if self.gamma is None:
            basis = gram_spectrum(X)[1] / np.sqrt(X.shape[1])
        else:
            self.landmarks_, basis = kernel_basis(X, self.gamma / X.shape[1])
        Z = self._features(X) @ basis
        weights = _newton(Z, *ranked_pairs(y), self.penalty / len(X))
        slope, self.intercept_ = calibration(Z @ weights, y)
        self.coef_, self.slope_ = slope * basis @ weights, slope
        return self

    def predict(self, X: Floats) -> Floats:
        return self._features(X) @ self.coef_ + self.intercept_

    def _features(self, X: Floats) -> Floats:
        if self.gamma is None:
            return X
        return gaussian_kernel(X, self.landmarks_, self.gamma / X.shape[1])


def _newton(Z: Floats, higher: Indices, lower: Indices, penalty: float) -> Floats:
    """The loss is quadratic once the violated pairs are known, so a few steps are exact."""
    n_rows, weights = len(Z), np.zeros(Z.shape[1])
    if len(higher) == 0:
        return weights
    ridge = penalty * len(higher)

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        scores = Z @ weights
        slack = np.maximum(1 - scores[higher] + scores[lower], 0)
        return slack @ slack + ridge * weights @ weights, slack

    value, slack = evaluate(weights)
    for _ in range(_MOST_NEWTON_STEPS):
        above, below = higher[slack > 0], lower[slack > 0]
        wins, losses = np.bincount(above, minlength=n_rows), np.bincount(below, minlength=n_rows)
        pairs = coo_array((np.ones(len(above)), (above, below)), shape=(n_rows, n_rows))
        cross = Z.T @ ((pairs.toarray() if n_rows <= 1000 else pairs.tocsr()) @ Z)
        hessian = (Z.T * (wins + losses)) @ Z - cross - cross.T + ridge * np.eye(len(weights))
        step = np.linalg.solve(hessian, Z.T @ (wins - losses)) - weights
        for length in 0.5 ** np.arange(12):
            new_value, new_slack = evaluate(weights + length * step)
            if new_value < value:
                break
        else:
            break
        weights, fall, value, slack = (
            weights + length * step,
            value - new_value,
            new_value,
            new_slack,
        )
        if fall < 1e-7 * value:
            break
    return weights


# Above this many labels, exact methods give way to approximations.
_LARGE = 2000
_RANK_PENALTIES = (0.003, 0.03, 0.3, 3)


@dataclass(frozen=True)
class TaskShape:
    loss: LossName
    n_labels: int
    n_features: int
    seed: int


class Standardised(RegressorMixin, BaseEstimator):
    """An estimator on z-scores. A pipeline's checks would cost more than a small fit does."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Floats, y: Floats, rule: RowRule | None = None) -> Self:
        tuning = {"rule": rule} if isinstance(self.estimator, LeaveOneOutRidge) else {}
        self.features_, self.target_ = Scaling.of_columns(X), Scaling.of_columns(y[:, None])
        with warnings.catch_warnings():
            # The networks are stopped early on purpose, and validation judges the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.estimator_ = clone(self.estimator).fit(
                self.features_.apply(X), self.target_.apply(y), **tuning
            )
        return self

    def predict(self, X: Floats) -> Floats:
        return self.target_.invert(self.estimator_.predict(self.features_.apply(X)))


class LeaveOneOutRidge(RegressorMixin, BaseEstimator):
    def __init__(self, kernel: bool = False) -> None:
        self.kernel = kernel

    def fit(self, X: Floats, y: Floats, rule: RowRule | None = None) -> Self:
        Y = y[:, None]
        fits = [KernelRidgeFit.fit(X, Y, gamma, rule) for gamma in GAMMAS] if self.kernel else []
        best = min(fits, key=lambda fit: fit.loo_errors[0], default=None)
        self.fit_ = best or RidgeFit.fit(X, Y, rule=rule)
        return self

    def predict(self, X: Floats) -> Floats:
        return self.fit_.predict(X)[:, 0]


# scikit-learn's larger modules are imported on use, to keep the dashboard's start quick.


def _linear(task: TaskShape) -> list[Any]:
    if task.loss == "rank":
        return [RankSVM(penalty) for penalty in _RANK_PENALTIES]
    return [LeaveOneOutRidge()]


def _svm(task: TaskShape) -> list[Any]:
    from sklearn.svm import SVR

    if task.loss == "rank":
        return [RankSVM(penalty, gamma) for gamma in (0.3, 1) for penalty in _RANK_PENALTIES[:3]]
    if task.n_labels > _LARGE:
        return [LeaveOneOutRidge(kernel=True)]
    return [SVR(C=C, gamma=gamma / task.n_features) for gamma in (0.2, 1) for C in (1, 10)]


def _network(task: TaskShape) -> list[Any]:
    from sklearn.neural_network import MLPRegressor

    if task.n_labels > _LARGE:
        return [
            MLPRegressor(
                hidden_layer_sizes=(128, 64),
                early_stopping=True,
                max_iter=100,
                random_state=task.seed,
            )
        ]
    return [
        MLPRegressor(
            hidden_layer_sizes=(32,), alpha=3, solver="lbfgs", max_iter=80, random_state=task.seed
        )
    ]


def _extra_trees(task: TaskShape) -> list[Any]:
    from sklearn.ensemble import ExtraTreesRegressor

    leaf = int(np.ceil(task.n_labels / _LARGE))
    return [
        ExtraTreesRegressor(
            80, min_samples_leaf=leaf, max_features=min(task.n_features, 64), random_state=task.seed
        )
    ]


def _boosting(task: TaskShape) -> list[Any]:
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

    if task.n_labels > _LARGE:
        return [
            HistGradientBoostingRegressor(max_iter=300, early_stopping=True, random_state=task.seed)
        ]
    return [
        GradientBoostingRegressor(max_features=min(task.n_features, 24), random_state=task.seed)
    ]


FAMILIES: dict[str, Callable[[TaskShape], list[Any]]] = {
    "linear": _linear,
    "svm": _svm,
    "gaussian_process": lambda task: [GaussianProcess()],
    "network": _network,
    "extra_trees": _extra_trees,
    "boosting": _boosting,
    "ridge": lambda task: [LeaveOneOutRidge()],
    "kernel_ridge": lambda task: [LeaveOneOutRidge(kernel=True)],
}
FAMILY_GROUPS = {
    "auto": ("linear", "svm", "gaussian_process", "network", "extra_trees", "boosting"),
    "quick": ("ridge", "kernel_ridge"),
}
