"""Stacking: the simplest way for tasks to use each other's predictions."""

import numpy as np

from mtlcore.base.scaling import Scaling
from mtlcore.base.solving import Progress
from mtlcore.data.arrays import Floats
from mtlcore.data.labels import Labels, RowRule
from mtlcore.learners.ridge import PENALTIES, RidgePath, best_penalties
from mtlcore.learners.selection import OnLearners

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
        self._scaling = Scaling.of_columns(S if len(S) else np.zeros((1, labels.n_tasks)))
        self._weights, self._intercepts = np.zeros((labels.n_tasks,) * 2), np.zeros(labels.n_tasks)
        corrected = S[stacked.rows, stacked.tasks]
        for task, cells in enumerate(stacked.task_slices()):
            progress("Stacking", task / labels.n_tasks)
            Z = self._scaling.apply(S[stacked.rows[cells]])
            residuals = stacked.values[cells] - corrected[cells]
            if len(Z) >= _FEWEST_LABELS:
                rule = stacked.rule_for(stacked.rows[cells])
                self._weights[:, task], self._intercepts[task] = _ridge(Z, residuals, rule)
                corrected[cells] += _cross_fitted(Z, residuals)
        fold_of_cell = np.searchsorted(
            np.cumsum(list(map(len, in_folds))), stacked.rows, side="right"
        )
        self.validation_predictions_ = [corrected[fold_of_cell == n] for n in range(len(in_folds))]

    def _predict(self, X: Floats) -> Floats:
        S = self.learners_._predict(X)
        return S + self._scaling.apply(S) @ self._weights + self._intercepts


def _ridge(Z: Floats, y: Floats, rule: RowRule | None = None) -> tuple[Floats, float]:
    path = RidgePath(Z, y[:, None], rule=rule)
    weights, intercepts = path.solve(best_penalties(path.loo_errors(_PENALTIES), _PENALTIES)[0])
    return weights[:, 0], intercepts[0]


def _cross_fitted(Z: Floats, y: Floats) -> Floats:
    """Corrections that did not see their own label, so that the validation score is honest."""
    corrections, folds = np.empty(len(y)), np.arange(len(y)) % _INNER_FOLDS
    for fold in range(_INNER_FOLDS):
        weights, intercept = _ridge(Z[folds != fold], y[folds != fold])
        corrections[folds == fold] = Z[folds == fold] @ weights + intercept
    return corrections
