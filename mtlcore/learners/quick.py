"""Unshared models that fit in a moment: FSIC's starting point."""

from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from mtlcore.base.chunks import take_rows
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.parameters import check_choice
from mtlcore.base.scaling import Scaling
from mtlcore.base.solving import Progress, no_progress
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.labels import RowRule
from mtlcore.learners.kernel_ridge import GAMMAS, KernelRidgeFit
from mtlcore.learners.ridge import RidgeFit

QuickChoice = Literal["quick", "ridge", "kernel_ridge"]


class _Winner(NamedTuple):
    """A fit, and those of its output columns that are the best model of their tasks."""

    fit: RidgeFit | KernelRidgeFit
    columns: Indices
    tasks: Indices


class QuickLearners(MultiTaskRegressor):
    """One model a task, tuned by leave-one-out error on that task's own labels.

    Parameters
    ----------
    learners : "ridge", "kernel_ridge", or "quick" for the better of the two on each task.

    Attributes
    ----------
    chosen_ : the name of each task's learner; "mean" for a task with no label.
    """

    def __init__(self, learners: QuickChoice = "quick") -> None:
        self.learners = learners

    def fit(self, X: ArrayLike, Y: Any, *, progress: Progress = no_progress) -> Self:
        check_choice("learners", self.learners, get_args(QuickChoice))
        features, labels = self._validate_training(X, Y)
        self._features = Scaling.of_columns(take_rows(features, labels.labelled_rows))
        self._targets = Scaling.of_tasks(labels)
        self._winners: list[_Winner] = []
        self.chosen_ = np.full(labels.n_tasks, "mean", dtype=object)
        for rows, tasks, values in self._targets.apply_to_labels(labels).blocks():
            progress("Fitting a model for each task", tasks[0] / labels.n_tasks)
            Z = self._features.apply(take_rows(features, rows))
            fits = self._fit_candidates(Z, values, labels.rule_for(rows))
            best = np.argmin([fit.loo_errors for fit in fits], axis=0)
            for index in np.unique(best):
                columns, fit = np.flatnonzero(best == index), fits[index]
                self._winners.append(_Winner(fit, columns, tasks[columns]))
                self.chosen_[tasks[columns]] = (
                    "ridge" if isinstance(fit, RidgeFit) else "kernel_ridge"
                )
        return self

    def _fit_candidates(
        self, X: Floats, Y: Floats, rule: RowRule | None
    ) -> list[RidgeFit | KernelRidgeFit]:
        fits: list[RidgeFit | KernelRidgeFit] = []
        if self.learners != "kernel_ridge":
            fits.append(RidgeFit.fit(X, Y, rule=rule))
        if self.learners != "ridge":
            fits.extend(KernelRidgeFit.fit(X, Y, gamma, rule) for gamma in GAMMAS)
        return fits

    def _predict(self, X: Floats) -> Floats:
        Z = self._features.apply(X)
        predictions = np.zeros((len(X), self.n_tasks_))
        for fit, columns, tasks in self._winners:
            predictions[:, tasks] = fit.predict(Z)[:, columns]
        return self._targets.invert(predictions)

    def _predict_own(self, X: Floats, tasks: Indices) -> Floats:
        predictions = np.zeros(len(X))
        for winner in self._winners:
            rows = np.flatnonzero(np.isin(tasks, winner.tasks))
            columns = winner.columns[np.searchsorted(winner.tasks, tasks[rows])]
            own = winner.fit.predict(self._features.apply(X[rows]))
            predictions[rows] = own[np.arange(len(rows)), columns]
        return predictions * self._targets.scale[tasks] + self._targets.mean[tasks]
