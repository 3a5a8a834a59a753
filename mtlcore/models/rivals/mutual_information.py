"""Quadrianto et al.'s classifiers, which are rewarded for telling about each other."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from mtlcore.base.arrays import Evaluate, Floats, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.estimator import LinearMultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.parts import Logistic, Part
from mtlcore.base.solving import SCIPY_STOP_REASONS, Callback, Monitor
from mtlcore.models.rivals.linear import Grid, Rival

_MOST_SAMPLE_ROWS = 2000


@dataclass(eq=False, repr=False)
class MutualInformation(LinearMultiTaskRegressor, Rival):
    """Σ_t logistic loss + ridge ‖W‖² / 2 − η Σ_{s<t} I(s, t), for yes/no tasks.

    I(s, t) is the mutual information of two tasks' predicted answers on a row drawn from a sample,
    which needs no labels. η is `agreement` × the mean number of labels / (tasks − 1). The
    objective is not convex, so every fit starts from the classifiers at η = 0.

    `predict` gives the expected label: for the codes 0 and 1, the probability of a yes.

    Attributes
    ----------
    coef_, intercept_ : give the log-odds of a yes, from features in their own units.
    penalties_ : the objective's weights by name.
    """

    GRID: ClassVar[Grid] = {
        "agreement": (0.3, 1.0, 3.0),
        "ridge": (500.0, 100.0, 20.0, 4.0, 1.0, 0.2),
    }
    POSITIVE = ("ridge",)

    ridge: float = 1.0
    agreement: float = 1.0
    _: KW_ONLY
    max_iter: int = 500
    tol: float = 1e-7

    def fit(
        self,
        X: ArrayLike,
        Y: Any,
        *,
        sample: Floats | None = None,
        callback: Callback | None = None,
    ) -> Self:
        """`sample` has the rows on which the tasks are to agree; by default, those of X."""
        self._check_parameters()
        X, labels = self._validate_training(X, Y)
        self._no, self._yes = _codes(labels)
        sample = X[sample_rows(len(X), _MOST_SAMPLE_ROWS)] if sample is None else sample

        # A task with one answer has no finite intercept, and nothing to tell the others.
        tasks, rows = np.flatnonzero(labels.varying_tasks()), labels.labelled_rows
        features = Scaling.of_columns(X[rows])
        answers = labels.with_values((labels.values == self._yes[labels.tasks]) * 1.0)
        answers = answers.on_rows(rows).of_tasks(tasks.tolist())
        eta = self.agreement * len(answers) / max(len(tasks) * (len(tasks) - 1), 1)
        self.penalties_ = {"ridge": self.ridge, "eta": eta}

        separate = _penalised_loss(_with_ones(features.apply(X[rows])), answers, self.ridge)
        V = np.zeros((X.shape[1] + 1, len(tasks)))
        V = self._descend(separate, V, Monitor(callback))
        if eta > 0 and len(tasks) > 1:
            shared = _rewarding(separate, _with_ones(features.apply(sample)), eta)
            V = self._descend(shared, V, Monitor(callback))
        self.report_.warn_unless_converged(type(self).__name__, "Raise max_iter or ridge.")

        self.coef_, self.intercept_ = np.zeros((self.n_tasks_, X.shape[1])), np.zeros(self.n_tasks_)
        self.coef_[tasks] = V[:-1].T / features.scale
        self.intercept_[tasks] = V[-1] - self.coef_[tasks] @ features.mean
        return self

    def _descend(self, evaluate: Evaluate, start: Floats, monitor: Monitor) -> Floats:
        def flat(vector: Floats) -> tuple[float, Floats]:
            value, gradient = evaluate(vector.reshape(start.shape))
            return value, gradient.ravel()

        def record(intermediate_result: Any) -> None:
            W = intermediate_result.x.reshape(start.shape)[:-1].copy()
            monitor.record(lambda: {"W": W}, objective=intermediate_result.fun)

        monitor.record(lambda: {"W": start[:-1]}, objective=evaluate(start)[0])
        if start.size == 0:
            self.report_ = monitor.report("converged")
            return start
        options = {"maxiter": self.max_iter, "ftol": self.tol}
        result = minimize(
            flat, start.ravel(), jac=True, method="L-BFGS-B", callback=record, options=options
        )
        self.report_ = monitor.report(SCIPY_STOP_REASONS[result.status])
        return result.x.reshape(start.shape)

    def as_part(self) -> Part:
        return Logistic(super().as_part(), self._no, self._yes)


def _codes(labels: Labels) -> Floats:
    """Each task's values of no and of yes. A task with no label has the mean of all for both."""
    codes = np.full((2, labels.n_tasks), labels.values.mean())
    for task, cells in enumerate(labels.task_slices()):
        if len(values := np.unique(labels.values[cells])) > 2:
            raise DataError(
                f"Mutual information needs yes/no targets, and task {task + 1} has "
                f"{len(values):,} different labels. Give each task two, or choose another method."
            )
        codes[:, task] = values[[0, -1]] if len(values) else codes[:, task]
    return codes


def _with_ones(X: Floats) -> Floats:
    return np.column_stack([X, np.ones(len(X))])


def _penalised_loss(X: Floats, answers: Labels, ridge: float) -> Evaluate:
    """The logistic losses and the ridge, of W with a last row of free intercepts."""
    blocks = [(X[rows], tasks, values) for rows, tasks, values in answers.blocks()]

    def evaluate(V: Floats) -> tuple[float, Floats]:
        value, gradient = ridge * np.vdot(V[:-1], V[:-1]) / 2, ridge * V
        gradient[-1] = 0
        for rows, tasks, is_yes in blocks:
            odds = rows @ V[:, tasks]
            value += np.sum(np.logaddexp(0, odds) - is_yes * odds)
            gradient[:, tasks] += rows.T @ (expit(odds) - is_yes)
        return float(value), gradient

    return evaluate


def _rewarding(loss: Evaluate, sample: Floats, eta: float) -> Evaluate:
    """loss − η Σ_{s<t} I(s, t), where p(a, b) is the sample's mean of p_s(a | x) p_t(b | x)."""

    def evaluate(V: Floats) -> tuple[float, Floats]:
        odds, n_tasks = sample @ V, V.shape[1]
        yes, no = expit(odds), expit(-odds)
        chances = np.hstack([yes, no]).clip(1e-100)
        joint, alone = chances.T @ chances / len(sample), chances.mean(axis=0)
        logs = np.log(joint / np.outer(alone, alone)) * np.tile(1 - np.eye(n_tasks), (2, 2))
        # The logarithms' own derivatives cancel, as the chances of yes and no sum to 1.
        slopes = chances @ (logs[:, :n_tasks] - logs[:, n_tasks:]) * yes * no / len(sample)
        value, gradient = loss(V)
        return value - eta * float(np.vdot(joint, logs)) / 2, gradient - eta * sample.T @ slopes

    return evaluate
