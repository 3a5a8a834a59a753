"""The kinds of single-task learner, each as a few candidates that suit a task's size."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning

from mtlcore.base.losses import LossName
from mtlcore.base.scaling import Scaling
from mtlcore.data.arrays import Floats
from mtlcore.data.labels import RowRule
from mtlcore.learners.gaussian_process import GaussianProcess
from mtlcore.learners.kernel_ridge import GAMMAS, KernelRidgeFit
from mtlcore.learners.rank_svm import RankSVM
from mtlcore.learners.ridge import RidgeFit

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
