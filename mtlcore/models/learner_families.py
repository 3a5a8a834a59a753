"""The kinds of single-task learner, each as a few candidates that suit a task's size."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_array
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mtlcore.base.arrays import Floats, Indices, rejecting_singular, row_chunks, sample_rows
from mtlcore.base.kernels import gaussian_kernel, matern_evidence, matern_kernel
from mtlcore.base.metrics import LossName, calibration, ranked_pairs
from mtlcore.base.parts import KernelExpansion, Linear, Part
from mtlcore.base.ridge import fit_kernel_ridges, fit_ridge, gram_spectrum, kernel_basis
from mtlcore.base.splitters import Splitter
from mtlcore.models import sklearn_parts

# Fits one task's z-scores, and holds rows out by the splitter if it tunes itself.
Learner = Callable[[Floats, Floats, Splitter | None], Part]

_MOST_FEATURES_WITH_OWN_SCALE = 30
_MOST_ROWS_FOR_KERNEL = 300
_MOST_EXACT_ROWS = 1500
_INDUCING_ROWS = 800
_PRIOR_SPREAD = 1.5


def fit_gaussian_process(X: Floats, y: Floats, splitter: Splitter | None = None) -> KernelExpansion:
    """A Matérn 5/2 process on z-scored data, with a length scale a feature if features are few.

    The kernel is fitted on a sample of rows, and beyond 1,500 the posterior uses inducing points.
    """
    rows, n_features = sample_rows(len(X), _MOST_ROWS_FOR_KERNEL), X.shape[1]
    n_scales = n_features if n_features <= _MOST_FEATURES_WITH_OWN_SCALE else 1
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
    lengths, noise_ratio = np.exp(logs[:-2]), np.exp(logs[-1] - logs[-2])
    centres = X if len(X) <= _MOST_EXACT_ROWS else X[sample_rows(len(X), _INDUCING_ROWS)]
    weights = _posterior_weights(X / lengths, y, centres / lengths, noise_ratio)
    return KernelExpansion("matern", lengths, centres, weights[:, None], np.zeros(1))


def _posterior_weights(X: Floats, y: Floats, centres: Floats, noise_ratio: float) -> Floats:
    K = matern_kernel(centres, centres)
    if len(centres) == len(X):
        return np.linalg.solve(K + noise_ratio * np.eye(len(K)), y)
    system, target = noise_ratio * K, np.zeros(len(K))
    for rows in row_chunks(len(X), len(K)):
        block = matern_kernel(X[rows], centres)
        system += block.T @ block
        target += block.T @ y[rows]
    return np.linalg.lstsq(system, target, rcond=1e-13)[0]


def negative_log_posterior(
    logs: Floats, X: Floats, y: Floats, prior_centre: Floats
) -> tuple[float, Floats]:
    """The value and gradient in the logs of (length scales, signal variance, noise variance).

    A broad normal prior keeps many length scales from overfitting few labels.
    """
    value, by_scale, by_rest = matern_evidence(X / np.exp(logs[:-2]), y, *np.exp(logs[-2:]))
    gradient = np.append(by_scale.sum() if len(logs) == 3 else by_scale, by_rest[1:])
    offsets = (logs - prior_centre) / _PRIOR_SPREAD
    return value + offsets @ offsets / 2, gradient + offsets / _PRIOR_SPREAD


_MOST_NEWTON_STEPS = 30


def fit_rank_svm(
    X: Floats,
    y: Floats,
    splitter: Splitter | None = None,
    *,
    penalty: float,
    gamma: float | None = None,
) -> Linear | KernelExpansion:
    """Minimises mean over pairs y_i > y_j of max(0, 1 − f(x_i) + f(x_j))² + penalty ‖f‖² / n.

    It expects z-scored features. `gamma`, times the number of features, is that of a Gaussian
    kernel; None is linear. Scores are given the labels' mean and spread.
    """
    if gamma is None:
        features, basis = X, gram_spectrum(X)[1] / np.sqrt(X.shape[1])
    else:
        gamma /= X.shape[1]
        landmarks, basis = kernel_basis(X, gamma)
        features = gaussian_kernel(X, landmarks, gamma)
    Z = features @ basis
    solution = _newton(Z, *ranked_pairs(y), penalty / len(X))
    slope, intercept = calibration(Z @ solution, y)
    weights, intercepts = slope * basis @ solution[:, None], np.array([intercept])
    if gamma is None:
        return Linear(weights, intercepts)
    return KernelExpansion.gaussian(gamma, landmarks, weights, intercepts)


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
        weights, fall = weights + length * step, value - new_value
        value, slack = new_value, new_slack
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


def _ridge(X: Floats, y: Floats, splitter: Splitter | None) -> Part:
    return fit_ridge(X, y[:, None], splitter).part


def _kernel_ridge(X: Floats, y: Floats, splitter: Splitter | None) -> Part:
    return min(fit_kernel_ridges(X, y[:, None], splitter), key=lambda fit: fit.errors[0]).part


@dataclass(frozen=True)
class _FromSklearn:
    """The learner that fits one of scikit-learn's regressors, which `convert` can store."""

    regressor: Any
    convert: Callable[[Any], Part]

    def __call__(self, X: Floats, y: Floats, splitter: Splitter | None) -> Part:
        with warnings.catch_warnings():
            # The networks are stopped early on purpose, and validation judges the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return sklearn_parts.SklearnPart(clone(self.regressor).fit(X, y), self.convert)


# scikit-learn's larger modules are imported on use, to keep the dashboard's start quick.


def _linear(task: TaskShape) -> list[Learner]:
    if task.loss == "rank":
        return [partial(fit_rank_svm, penalty=penalty) for penalty in _RANK_PENALTIES]
    return [_ridge]


def _svm(task: TaskShape) -> list[Learner]:
    from sklearn.svm import SVR

    if task.loss == "rank":
        grid = product((0.3, 1), _RANK_PENALTIES[:3])
        return [partial(fit_rank_svm, penalty=penalty, gamma=gamma) for gamma, penalty in grid]
    if task.n_labels > _LARGE:
        return [_kernel_ridge]
    machines = [SVR(C=C, gamma=gamma / task.n_features) for gamma in (0.2, 1) for C in (1, 10)]
    return [_FromSklearn(each, sklearn_parts.from_svr) for each in machines]


def _network(task: TaskShape) -> list[Learner]:
    from sklearn.neural_network import MLPRegressor

    network = MLPRegressor(random_state=task.seed)
    if task.n_labels > _LARGE:
        network.set_params(hidden_layer_sizes=(128, 64), early_stopping=True, max_iter=100)
    else:
        network.set_params(hidden_layer_sizes=(32,), alpha=3, solver="lbfgs", max_iter=80)
    return [_FromSklearn(network, sklearn_parts.from_perceptron)]


def _extra_trees(task: TaskShape) -> list[Learner]:
    from sklearn.ensemble import ExtraTreesRegressor

    leaf = int(np.ceil(task.n_labels / _LARGE))
    forest = ExtraTreesRegressor(
        80, min_samples_leaf=leaf, max_features=min(task.n_features, 64), random_state=task.seed
    )
    return [_FromSklearn(forest, sklearn_parts.from_forest)]


def _boosting(task: TaskShape) -> list[Learner]:
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

    if task.n_labels > _LARGE:
        trees = HistGradientBoostingRegressor(
            max_iter=300, early_stopping=True, random_state=task.seed
        )
        return [_FromSklearn(trees, sklearn_parts.from_histogram_boosting)]
    trees = GradientBoostingRegressor(max_features=min(task.n_features, 24), random_state=task.seed)
    return [_FromSklearn(trees, sklearn_parts.from_boosting)]


FAMILIES: dict[str, Callable[[TaskShape], list[Learner]]] = {
    "linear": _linear,
    "svm": _svm,
    "gaussian_process": lambda task: [fit_gaussian_process],
    "network": _network,
    "extra_trees": _extra_trees,
    "boosting": _boosting,
    "ridge": lambda task: [_ridge],
    "kernel_ridge": lambda task: [_kernel_ridge],
}
FAMILY_GROUPS = {
    "auto": ("linear", "svm", "gaussian_process", "network", "extra_trees", "boosting"),
    "quick": ("ridge", "kernel_ridge"),
}
