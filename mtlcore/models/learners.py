"""A model for each task: ridges that fit in a moment, or the best of several kinds."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.dummy import DummyRegressor

from mtlcore.base.arrays import Floats, Indices, take_rows
from mtlcore.base.errors import DataError, check_choice
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Labels, Loss, LossName, RowRule, Scaling, loss_of_each_task
from mtlcore.base.metrics import mean_of_known
from mtlcore.base.ridge import GAMMAS, KernelRidgeFit, RidgeFit
from mtlcore.base.solving import Progress, no_progress
from mtlcore.models.families import FAMILIES, FAMILY_GROUPS, Standardised, TaskShape
from mtlcore.validation.splitters import Fold, make_folds, merit, with_groups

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


_FEWEST_LABELS = 3
_MOST_AVERAGED = 3


class _Candidate(NamedTuple):
    family: str
    estimator: Any


class _Trial(NamedTuple):
    """A candidate with, for each fold, its model and that model's held-out predictions."""

    candidate: _Candidate
    models: list[Any]
    predictions: list[Floats]


class _ChoosesLearners(MultiTaskRegressor):
    """With `refit=False` and one fold, the model that was validated is the one that predicts.

    Attributes
    ----------
    validation_predictions_ : for each fold, the chosen setting's prediction of each validation
        label, from a model that did not train on it.
    """

    validation_predictions_: list[Floats]

    def __init__(
        self,
        learners: Any = "auto",
        loss: Loss = "squared",
        *,
        cv: Any = 3,
        refit: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.learners = learners
        self.loss = loss
        self.cv = cv
        self.refit = refit
        self.random_state = random_state


class TaskLearners(_ChoosesLearners):
    """Unshared models: for each task the best candidate, or the mean of the best few.

    Picking one winner from few labels is noisy, so the means of the best two and the best three
    families compete too. `FSICMultiTask` describes the parameters.

    Attributes
    ----------
    chosen_ : the name of each task's learner, with "+" between those that are averaged.
    """

    def fit(
        self,
        X: ArrayLike,
        Y: Any,
        *,
        groups: ArrayLike | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        features, labels = self._validate_training(X, Y)
        labels = with_groups(labels, groups, self.random_state)
        self.folds_ = make_folds(self.cv, features, labels, self.random_state, groups)
        if not self.refit and len(self.folds_) != 1:
            raise DataError("refit=False needs one fold. Give cv as (training, validation) masks.")
        self.losses_ = loss_of_each_task(self.loss, labels.n_tasks)
        self._overall_mean = float(self.folds_[0].train.values.mean())
        seed = int(np.random.default_rng(self.random_state).integers(2**31))

        self._winners: list[list[_Trial]] = []
        for task in range(labels.n_tasks):
            report = partial(progress, "Choosing a learner for each task", task / labels.n_tasks)
            parts = [
                Fold(*(each.select(each.tasks == task) for each in fold)) for fold in self.folds_
            ]
            n_labels = max(len(part.train) for part in parts)
            shape = TaskShape(self.losses_[task], n_labels, features.shape[1], seed)
            trials = [
                self._try(each, features, parts, report) for each in self._candidates(task, shape)
            ]
            self._winners.append(_choose(trials, parts, self.losses_[task]))
        self._models = [[trial.models[0] for trial in winners] for winners in self._winners]
        if self.refit:
            self._models = self.refitted(features, labels, progress)._models
        self.chosen_ = np.array(
            [" + ".join(t.candidate.family for t in each) for each in self._winners]
        )
        self.validation_predictions_ = [
            np.concatenate([_mean_predictions(winners, fold) for winners in self._winners])
            for fold in range(len(self.folds_))
        ]
        return self

    def refitted(self, X: Floats, labels: Labels, progress: Progress = no_progress) -> Self:
        """A copy whose chosen learners are trained again, on these labels."""
        refitted = copy(self)
        refitted._models = []
        for task, winners in enumerate(self._winners):
            progress("Refitting each task's learner", task / labels.n_tasks)
            own = labels.select(labels.tasks == task)
            refitted._models.append([self._fit_one(each.candidate, X, own) for each in winners])
        return refitted

    def predict_in_fold(self, X: Floats, fold: int) -> Floats:
        """Every task's predictions by the models that trained on this fold's training labels."""
        return np.column_stack(
            [
                self._average([trial.models[fold] for trial in winners], X)
                for winners in self._winners
            ]
        )

    def out_of_fold(self, X: Floats) -> tuple[list[Floats], Labels]:
        """Each fold's predictions on its validation rows, and those rows' labels, stacked."""
        held_out = [fold.validation for fold in self.folds_]
        predictions = [
            self.predict_in_fold(X[cells.labelled_rows], n) for n, cells in enumerate(held_out)
        ]
        return predictions, Labels.stack([cells.on_rows(cells.labelled_rows) for cells in held_out])

    def _candidates(self, task: int, shape: TaskShape) -> list[_Candidate]:
        wanted = self.learners
        if isinstance(wanted, Mapping):
            key = task if self._task_names is None or task in wanted else self._task_names[task]
            if key not in wanted:
                raise DataError(f"learners has no entry for the task {key!r}. Give each task one.")
            wanted = wanted[key]
        candidates = []
        for entry in wanted if isinstance(wanted, list | tuple) else [wanted]:
            if not isinstance(entry, str):
                name = type(entry.steps[-1][1] if hasattr(entry, "steps") else entry).__name__
                candidates.append(_Candidate(name, entry))
                continue
            check_choice("learners", entry, [*FAMILY_GROUPS, *FAMILIES])
            for family in FAMILY_GROUPS.get(entry, [entry]):
                candidates += [
                    _Candidate(family, Standardised(each)) for each in FAMILIES[family](shape)
                ]
        return candidates if shape.n_labels >= _FEWEST_LABELS else [_Candidate("mean", None)]

    def _try(
        self, candidate: _Candidate, X: Floats, parts: list[Fold], report: Callable[[], None]
    ) -> _Trial:
        trial = _Trial(candidate, [], [])
        for part in parts:
            report()
            trial.models.append(self._fit_one(candidate, X, part.train))
            trial.predictions.append(self._average(trial.models[-1:], X[part.validation.rows]))
        return trial

    def _fit_one(self, candidate: _Candidate, X: Floats, labels: Labels) -> Any:
        y = labels.values
        if candidate.estimator is None or len(y) < _FEWEST_LABELS:
            constant = y.mean() if len(y) else self._overall_mean
            return DummyRegressor().fit([[0]], [constant])
        model = clone(candidate.estimator)
        tuning = {"rule": labels.rule_for(labels.rows)} if isinstance(model, Standardised) else {}
        with _interruptible():
            return model.fit(self._as_given(model, X[labels.rows]), y, **tuning)

    def _average(self, models: list[Any], X: Floats) -> Floats:
        if len(X) == 0:
            return np.empty(0)
        return np.mean([np.ravel(each.predict(self._as_given(each, X))) for each in models], axis=0)

    def _as_given(self, estimator: Any, X: Floats) -> Any:
        """A user's pipeline may pick its features by name."""
        names = getattr(self, "feature_names_in_", None)
        if names is None or isinstance(estimator, Standardised | DummyRegressor):
            return X
        return pd.DataFrame(X, columns=names)

    def _predict(self, X: Floats) -> Floats:
        return np.column_stack([self._average(models, X) for models in self._models])

    def _predict_own(self, X: Floats, tasks: Indices) -> Floats:
        predictions = np.empty(len(X))
        for task in np.unique(tasks):
            predictions[tasks == task] = self._average(self._models[task], X[tasks == task])
        return predictions


class OnLearners(_ChoosesLearners):
    """An estimator that builds on unshared models' predictions."""

    def fit(
        self,
        X: ArrayLike,
        Y: Any,
        *,
        groups: ArrayLike | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """Choose and fit each task's learner, and then what the tasks share.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps. Rows with no label at all are used too.
        Y : array-like of shape (n_rows, n_tasks) or (n_rows,), or `Labels`
            The targets, with NaN where there is no label.
        groups : array-like of shape (n_rows,), optional
            It goes to the splitter in `cv`. A number of folds then keeps each group's rows
            together.
        progress : callable, optional
            Called with a stage's name and the share that is done. It may raise to cancel.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DataError
            If a parameter is out of range, X and Y differ in rows, or Y has no label.

        Examples
        --------
        >>> import mtlcore
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> learners = {"t1": "ridge", "t2": KNeighborsRegressor()}
        >>> model = mtlcore.FSICMultiTask(learners, random_state=0).fit(data.X, data.Y)
        >>> model.choices_["learner"].tolist()
        ['ridge', 'KNeighborsRegressor']
        """
        self._check_parameters()
        learners = TaskLearners(
            self.learners, self.loss, cv=self.cv, refit=self.refit, random_state=self.random_state
        )
        self._validate_training(X, Y)
        learners.fit(X, Y, groups=groups, progress=progress)
        return self.fit_on(learners, X, Y, progress=progress)

    def fit_on(
        self, learners: TaskLearners, X: ArrayLike, Y: Any, *, progress: Progress = no_progress
    ) -> Self:
        """Build on learners that are already fitted to the same data.

        Parameters
        ----------
        learners : estimator
            The `learners_` of an earlier fit.
        X : array-like of shape (n_rows, n_features)
            That fit's features.
        Y : array-like of shape (n_rows, n_tasks) or (n_rows,), or `Labels`
            That fit's targets.
        progress : callable, optional
            Called with a stage's name and the share that is done. It may raise to cancel.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> first = mtlcore.FSICMultiTask("ridge", lambda1=0.3, lambda2=0.1).fit(data.X, data.Y)
        >>> second = mtlcore.FSICMultiTask(lambda1=0.2, lambda2=0.1)
        >>> second.fit_on(first.learners_, data.X, data.Y).choices_["lambda1"].tolist()
        [0.2, 0.2]
        """
        self.learners_ = learners
        self._build(*self._validate_training(X, Y), progress)
        return self

    def _check_parameters(self) -> None:
        """Fail before the learners' long fit."""

    def _build(self, X: Floats, labels: Labels, progress: Progress) -> None:
        raise NotImplementedError


@contextmanager
def _interruptible() -> Iterator[None]:
    """scikit-learn's networks turn Ctrl-C into a warning, and carry on half trained."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted by user")
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise


def _mean_predictions(trials: list[_Trial], fold: int) -> Floats:
    return np.mean([trial.predictions[fold] for trial in trials], axis=0)


def _choose(trials: list[_Trial], parts: list[Fold], loss: LossName) -> list[_Trial]:
    def score(*averaged: _Trial) -> float:
        merits = [
            merit(part.validation.values, _mean_predictions(list(averaged), fold), loss)
            for fold, part in enumerate(parts)
        ]
        return float(np.nan_to_num(mean_of_known(np.array(merits)), nan=-np.inf))

    best_of_family: dict[str, _Trial] = {}
    for trial in sorted(trials, key=score, reverse=True):
        best_of_family.setdefault(trial.candidate.family, trial)
    ranked = list(best_of_family.values())[:_MOST_AVERAGED]
    return max(
        (ranked[:count] for count in range(1, len(ranked) + 1)), key=lambda each: score(*each)
    )
