"""The simple rivals that any paper should beat: no sharing, pooling and stacking."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.base.estimator import LinearMultiTaskRegressor, MultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling, original_units
from mtlcore.base.parts import ByTask, Chain, Linear, Part, Standardised
from mtlcore.base.ridge import PENALTIES, fit_ridge, pooled_ridge
from mtlcore.base.solving import Callback, Progress
from mtlcore.base.splitters import Splitter
from mtlcore.models.learners import OnLearners


class Unshared(MultiTaskRegressor):
    """A copy of a multi-task `estimator` for each task, which sees that task's labels only."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: ArrayLike, Y: Any, *, callback: Callback | None = None) -> Self:
        features, labels = self._validate_training(X, Y)
        parts: list[Part] = []
        for cells in labels.task_slices():
            if len(rows := labels.rows[cells]):
                model = clone(self.estimator)
                model.fit(features[rows], labels.values[cells], callback=callback)
                parts.append(model.as_part())
            else:
                parts.append(Linear.constant(labels.values.mean(), features.shape[1]))
        self._part = ByTask.one_each(parts)
        return self


_INTERCEPT_PENALTIES = np.logspace(-1, 4, 11)
_MOST_SCORED_ROWS = 20_000


class PooledRidge(LinearMultiTaskRegressor):
    """Ridge on the labels of all tasks together.

    With `task_intercepts`, each task also gets its own intercept, shrunk towards the common
    one by a penalty that leave-one-out error chooses. Without `shared_scale`, the tasks are
    different quantities, and their z-scores are pooled.
    """

    def __init__(self, task_intercepts: bool = True, shared_scale: bool = True) -> None:
        self.task_intercepts = task_intercepts
        self.shared_scale = shared_scale

    def fit(self, X: ArrayLike, Y: Any) -> Self:
        X, labels = self._validate_training(X, Y)
        features = Scaling.of_columns(X[labels.labelled_rows])
        targets = (Scaling.of_pooled_tasks if self.shared_scale else Scaling.of_tasks)(labels)
        X, labels = features.apply(X), targets.apply_to_labels(labels)
        if self.task_intercepts:
            weights, intercepts = _ridge_with_task_intercepts(X[labels.rows], labels)
        else:
            weights, intercept = pooled_ridge(X, labels)
            intercepts = np.full(labels.n_tasks, intercept)
        every_task = np.repeat(weights[:, None], labels.n_tasks, axis=1)
        self.coef_, self.intercept_ = original_units(every_task, intercepts, features, targets)
        return self


def _ridge_with_task_intercepts(X: Floats, labels: Labels) -> tuple[Floats, Floats]:
    """The weights and intercepts at the α and β of least held-out error. X has a row a label."""
    splitter = labels.splitter_for(labels.rows)
    solutions = list(_solutions(X, labels))
    errors = np.array([each.loo_errors for each in solutions])
    if splitter and (folds := splitter.folds()):
        errors[:] = 0
        for train, held_out in folds:
            known = labels.select(np.isin(np.arange(len(X)), train))
            rows = held_out[sample_rows(len(held_out), _MOST_SCORED_ROWS)]
            for total, (weights, intercepts, _) in zip(
                errors, _solutions(X[train], known), strict=True
            ):
                predicted = weights @ X[rows].T + intercepts[:, labels.tasks[rows]]
                total += np.sum((predicted - labels.values[rows]) ** 2, axis=1)
    beta, alpha = np.unravel_index(errors.argmin(), errors.shape)
    return solutions[beta].weights[alpha], solutions[beta].intercepts[alpha]


class _Solutions(NamedTuple):
    """A row for each α, at one β."""

    weights: Floats
    intercepts: Floats
    loo_errors: Floats


def _solutions(X: Floats, labels: Labels) -> Iterator[_Solutions]:
    """Minimise ‖y − Xw − b_task‖² + α‖w‖² + β‖b‖² at every α and β.

    Eliminating b takes (the task's sum) / (its count + β) from every row and label, which
    leaves plain ridge and adds 1 / (count + β) to each leverage.
    """
    y, scored = labels.values, sample_rows(len(X), _MOST_SCORED_ROWS)
    x_sums = np.array([X[cells].sum(axis=0) for cells in labels.task_slices()])
    y_sums = np.bincount(labels.tasks, weights=y, minlength=labels.n_tasks)
    gram, cross, tasks = X.T @ X, X.T @ y, labels.tasks[scored]
    for beta in _INTERCEPT_PENALTIES:
        shares = 1 / (labels.counts + beta)
        x_offsets, y_offsets = x_sums * shares[:, None], y_sums * shares
        eigenvalues, basis = np.linalg.eigh(gram - x_sums.T @ x_offsets)
        shrinkage = 1 / (np.maximum(eigenvalues, 0) + PENALTIES[:, None])
        rotated_weights = shrinkage * (basis.T @ (cross - x_sums.T @ y_offsets))
        Z = (X[scored] - x_offsets[tasks]) @ basis
        residuals = y[scored] - y_offsets[tasks] - rotated_weights @ Z.T
        slack = np.maximum(1 - shares[tasks] - shrinkage @ (Z**2).T, 1e-12)
        weights, errors = rotated_weights @ basis.T, np.mean((residuals / slack) ** 2, axis=1)
        yield _Solutions(weights, y_offsets - weights @ x_offsets.T, errors)


_FEWEST_LABELS = 5
_INNER_FOLDS = 5

# The inputs are nearly collinear, and with few labels a lighter penalty extrapolates wildly.
_PENALTIES = PENALTIES[PENALTIES >= 1]


class Stacking(OnLearners):
    """Corrects each task's prediction by a ridge model of all tasks' predictions.

    The correction trains on validation labels, so a heavy penalty returns the learner itself.
    """

    def _build(self, X: Floats, labels: Labels, progress: Progress) -> None:
        in_folds, stacked = self.learners_.out_of_fold(X)
        S = np.vstack(in_folds)
        scaling = Scaling.of_columns(S if len(S) else np.zeros((1, labels.n_tasks)))
        weights, intercepts = np.zeros((labels.n_tasks,) * 2), np.zeros(labels.n_tasks)
        corrected = S[stacked.rows, stacked.tasks]
        for task, cells in enumerate(stacked.task_slices()):
            progress("Stacking", task / labels.n_tasks)
            Z = scaling.apply(S[stacked.rows[cells]])
            residuals = stacked.values[cells] - corrected[cells]
            if len(Z) >= _FEWEST_LABELS:
                splitter = stacked.splitter_for(stacked.rows[cells])
                ridge = fit_ridge(Z, residuals[:, None], splitter, _PENALTIES).part
                weights[:, [task]], intercepts[[task]] = ridge.weights, ridge.intercepts
                corrected[cells] += _cross_fitted(Z, residuals, splitter)
        fold_of_cell = np.searchsorted(
            np.cumsum(list(map(len, in_folds))), stacked.rows, side="right"
        )
        self.validation_predictions_ = [corrected[fold_of_cell == n] for n in range(len(in_folds))]
        # On z-scores, the identity keeps each task's own prediction.
        second = Linear(
            np.eye(labels.n_tasks) + weights / scaling.scale, intercepts / scaling.scale
        )
        self._part = Chain(self.learners_.as_part(), Standardised(scaling, second, scaling))


def _cross_fitted(Z: Floats, y: Floats, splitter: Splitter | None) -> Floats:
    """Corrections that did not see their own label, so that the validation score is honest."""
    corrections, in_turn = np.zeros(len(y)), Splitter(np.arange(len(y)) % _INNER_FOLDS)
    for train, held_out in (splitter or in_turn).folds(_INNER_FOLDS):
        ridge = fit_ridge(Z[train], y[train, None], penalties=_PENALTIES).part
        corrections[held_out] = ridge.predict(Z[held_out])[:, 0]
    return corrections
