"""Everything about a FETR fit that does not depend on η, ρ or the bounds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats, take_rows
from mtlcore.base.labels import Labels, Scaling, original_units
from mtlcore.base.ridge import PENALTIES, RidgePath, common_penalty, pooled_ridge
from mtlcore.base.solving import Progress, no_progress
from mtlcore.fetr.objective import Grams, SharedGrams, make_grams

# u / l by default.
BOUND_RATIO = 30

# Ridge weights with a smaller squared norm are noise, and not worth moving the bounds for.
_LEAST_SIGNAL = 0.01


@dataclass(frozen=True, eq=False)
class RidgeStart:
    """The scaling of the data, and the ridge fit that sets FETR's defaults.

    Attributes
    ----------
    alpha, noise : leave-one-out ridge's penalty and mean squared error, α and σ².
    ridge_weights : (features, tasks) that ridge fit.
    has_constant : whether W has a last row for a penalised intercept.
    """

    alpha: float
    noise: float
    ridge_weights: Floats
    has_constant: bool
    features: Scaling
    targets: Scaling
    pooled_weights: Floats
    pooled_intercept: float
    centres: Floats

    @classmethod
    def fit(
        cls,
        X: Floats,
        labels: Labels,
        *,
        standardize: bool = True,
        fit_intercept: bool = True,
        shared_mean: bool = False,
        progress: Progress = no_progress,
    ) -> tuple["RidgeStart", Callable[[], Grams]]:
        """The fit, and the means to get the Gram matrices, which can cost more than the fit."""
        X, labels = take_rows(X, labels.labelled_rows), labels.on_rows(labels.labelled_rows)
        targets = Scaling.of_pooled_tasks(labels) if shared_mean else Scaling.of_tasks(labels)
        targets = targets.only(centre=fit_intercept, rescale=standardize)
        features = Scaling.of_columns(X).only(centre=fit_intercept, rescale=standardize)
        X, labels = features.apply(X), targets.apply_to_labels(labels)
        penalties = PENALTIES * (1.0 if standardize else float(np.mean(X**2)) or 1.0)

        pooled_weights, pooled_intercept = np.zeros(X.shape[1]), 0.0
        if shared_mean:
            pooled_weights, pooled_intercept = pooled_ridge(X, labels, penalties, fit_intercept)
            pooled = X @ pooled_weights + pooled_intercept
            labels = labels.with_values(labels.values - pooled[labels.rows])
        if has_constant := shared_mean and fit_intercept:
            X = np.column_stack([X, np.ones(len(X))])

        # A free intercept is the same as centring each task's rows and labels.
        centred = fit_intercept and not shared_mean
        centres = np.zeros((X.shape[1], labels.n_tasks))
        is_shared = len(labels) == len(X) * labels.n_tasks
        # A path holds up to features² numbers, so each is dropped for its weights, which are few.
        weights = np.zeros((0 if is_shared else len(penalties), *centres.shape))

        def paths() -> Iterator[RidgePath]:
            for rows, tasks, values in labels.blocks():
                progress("Preparing FETR", tasks[0] / labels.n_tasks)
                splitter = labels.splitter_for(rows)
                path = RidgePath(
                    take_rows(X, rows), values, fit_intercept=centred, splitter=splitter
                )
                centres[:, tasks] = path.x_mean[:, None]
                for at_penalty, penalty in zip(weights, penalties, strict=False):
                    at_penalty[:, tasks] = path.solve(penalty)[0]
                yield path

        shared = list(paths()) if is_shared else []
        alpha, noise = common_penalty(shared or paths(), penalties)
        ridge_weights = (
            shared[0].solve(alpha)[0] if shared else weights[abs(penalties - alpha).argmin()].copy()
        )
        start = cls(
            alpha,
            noise,
            ridge_weights,
            has_constant,
            features,
            targets,
            pooled_weights,
            pooled_intercept,
            centres,
        )
        if shared:
            return start, partial(SharedGrams, shared[0], labels)
        return start, partial(make_grams, X, labels, centres)

    @property
    def n_features(self) -> int:
        return len(self.pooled_weights)

    def coefficients(self, W: Floats) -> tuple[Floats, Floats]:
        """`coef_` and `intercept_` in the data's units, for the solver's W."""
        own_intercepts = W[-1] if self.has_constant else -np.einsum("dt,dt->t", self.centres, W)
        weights = W[: self.n_features] + self.pooled_weights[:, None]
        intercepts = own_intercepts + self.pooled_intercept
        return original_units(weights, intercepts, self.features, self.targets)

    def default_lower(self) -> float:
        """l = √K / 2 for K = max(d, m), or more if the smaller Σ would be stuck at u.

        That Σ leaves its bound only along singular values with s² > K / (l·u), so l·u is set
        to clear this fourfold for the ridge weights' largest.
        """
        size = max(self.ridge_weights.shape)
        largest = max(float(np.linalg.norm(self.ridge_weights, 2)) ** 2, _LEAST_SIGNAL)
        return float(np.sqrt(max(size / 4, 4 * size / largest / BOUND_RATIO)))


@dataclass(frozen=True, eq=False)
class Problem(RidgeStart):
    """The ridge start, with the scaled data as Gram matrices."""

    grams: Grams

    @classmethod
    def prepare(cls, X: Floats, labels: Labels, **options: Any) -> "Problem":
        """Takes the options of `RidgeStart.fit`."""
        start, grams = RidgeStart.fit(X, labels, **options)
        return cls(**vars(start), grams=grams())
