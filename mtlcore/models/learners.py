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

from mtlcore.base.arrays import Floats, Indices, sample_rows, take_rows
from mtlcore.base.errors import DataError, check_choice
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.metrics import Loss, LossName, loss_of_each_task, mean_of_known
from mtlcore.base.parts import ByTask, Linear, Part, Standardised, Sum
from mtlcore.base.ridge import Tuned, fit_kernel_ridges, fit_ridge
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.splitters import Splitter
from mtlcore.models.learner_families import FAMILIES, FAMILY_GROUPS, Learner, TaskShape
from mtlcore.models.sklearn_parts import SklearnPart
from mtlcore.validation.tuning import Fold, make_folds, merit, with_groups

QuickChoice = Literal["quick", "ridge", "kernel_ridge"]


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
        scaling = Scaling.of_columns(take_rows(features, labels.labelled_rows))
        targets = Scaling.of_tasks(labels)
        # A task with no label keeps the first part.
        parts: list[Part] = [Linear.constant(0, features.shape[1])]
        owners, columns = np.zeros((2, labels.n_tasks), dtype=np.intp)
        self.chosen_ = np.full(labels.n_tasks, "mean", dtype=object)
        for rows, tasks, values in targets.apply_to_labels(labels).blocks():
            progress("Fitting a model for each task", tasks[0] / labels.n_tasks)
            Z = scaling.apply(take_rows(features, rows))
            fits = self._fit_candidates(Z, values, labels.splitter_for(rows))
            best = np.argmin([fit.errors for fit in fits], axis=0)
            columns[tasks] = np.arange(len(tasks))
            for index in np.unique(best):
                part, won = fits[index].part, tasks[best == index]
                owners[won] = len(parts)
                parts.append(part)
                self.chosen_[won] = "ridge" if isinstance(part, Linear) else "kernel_ridge"
        self._part = Standardised(scaling, ByTask(parts, owners, columns), targets)
        return self

    def _fit_candidates(self, X: Floats, Y: Floats, splitter: Splitter | None) -> list[Tuned]:
        linear = [fit_ridge(X, Y, splitter)] if self.learners != "kernel_ridge" else []
        return linear + (fit_kernel_ridges(X, Y, splitter) if self.learners != "ridge" else [])


_FEWEST_LABELS = 3
_MOST_AVERAGED = 3
_SAMPLE_ROWS = 800


class _Candidate(NamedTuple):
    """`learner` takes features and labels in their own units."""

    family: str
    learner: Learner


class _Trial(NamedTuple):
    """A candidate with, for each fold, its model and that model's held-out predictions."""

    candidate: _Candidate
    models: list[Part]
    predictions: list[Floats]


class _ChoosesLearners(MultiTaskRegressor):
    """With `refit=False` and one fold, the model that was validated is the one that predicts."""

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
            folds = [
                Fold(*(each.select(each.tasks == task) for each in fold)) for fold in self.folds_
            ]
            n_labels = max(len(fold.train) for fold in folds)
            shape = TaskShape(self.losses_[task], n_labels, features.shape[1], seed)
            trials = [
                self._try(each, features, folds, report) for each in self._candidates(task, shape)
            ]
            self._winners.append(_choose(trials, folds, self.losses_[task]))
        self._part = self._in_fold(0)
        if self.refit:
            self._part = self.refitted(features, labels, progress).as_part()
        self.chosen_ = np.array(
            [" + ".join(t.candidate.family for t in each) for each in self._winners]
        )
        return self

    def refitted(self, X: Floats, labels: Labels, progress: Progress = no_progress) -> Self:
        """A copy whose chosen learners are trained again, on these labels."""
        refitted, parts = copy(self), []
        for task, winners in enumerate(self._winners):
            progress("Refitting each task's learner", task / labels.n_tasks)
            own = labels.select(labels.tasks == task)
            parts.append(Sum.mean([self._fit_one(each.candidate, X, own) for each in winners]))
        refitted._part = ByTask.one_each(parts)
        return refitted

    def _in_fold(self, fold: int) -> Part:
        """The models that trained on this fold's training labels."""
        models = ([trial.models[fold] for trial in winners] for winners in self._winners)
        return ByTask.one_each([Sum.mean(each) for each in models])

    def out_of_fold(self, X: Floats) -> tuple[list[Floats], Labels]:
        """Each fold's predictions on its validation rows, and those rows' labels, stacked."""
        held_out = [fold.validation for fold in self.folds_]
        predictions = [
            self._in_fold(n).predict(X[cells.labelled_rows]) for n, cells in enumerate(held_out)
        ]
        return predictions, Labels.stack([cells.on_rows(cells.labelled_rows) for cells in held_out])

    def out_of_fold_sample(self, X: Floats, rows: Indices) -> Floats:
        """Predictions on a sample of these rows, each by the fold that held it out, if one did."""
        rows, fold_of = rows[sample_rows(len(rows), _SAMPLE_ROWS)], np.zeros(len(X), dtype=int)
        for number, fold in enumerate(self.folds_):
            fold_of[fold.validation.labelled_rows] = number
        in_folds = (rows[fold_of[rows] == number] for number in range(len(self.folds_)))
        return np.vstack([self._in_fold(n).predict(X[own]) for n, own in enumerate(in_folds)])

    def _candidates(self, task: int, shape: TaskShape) -> list[_Candidate]:
        wanted = self.learners
        if isinstance(wanted, Mapping):
            key = task if self._task_names is None or task in wanted else self._task_names[task]
            if key not in wanted:
                raise DataError(f"learners has no entry for the task {key!r}. Give each task one.")
            wanted = wanted[key]
        candidates, names = [], getattr(self, "feature_names_in_", None)
        for entry in wanted if isinstance(wanted, list | tuple) else [wanted]:
            if not isinstance(entry, str):
                name = type(entry.steps[-1][1] if hasattr(entry, "steps") else entry).__name__
                candidates.append(_Candidate(name, partial(_fit_given, entry, names)))
                continue
            check_choice("learners", entry, [*FAMILY_GROUPS, *FAMILIES])
            for family in FAMILY_GROUPS.get(entry, [entry]):
                learners = FAMILIES[family](shape)
                candidates += [_Candidate(family, partial(_on_z_scores, each)) for each in learners]
        return candidates if shape.n_labels >= _FEWEST_LABELS else [_Candidate("mean", _fit_mean)]

    def _try(
        self, candidate: _Candidate, X: Floats, folds: list[Fold], report: Callable[[], None]
    ) -> _Trial:
        trial = _Trial(candidate, [], [])
        for fold in folds:
            report()
            trial.models.append(self._fit_one(candidate, X, fold.train))
            trial.predictions.append(trial.models[-1].predict(X[fold.validation.rows])[:, 0])
        return trial

    def _fit_one(self, candidate: _Candidate, X: Floats, labels: Labels) -> Part:
        if len(labels) == 0:
            return Linear.constant(self._overall_mean, X.shape[1])
        learner = candidate.learner if len(labels) >= _FEWEST_LABELS else _fit_mean
        with _interruptible():
            return learner(X[labels.rows], labels.values, labels.splitter_for(labels.rows))


def _fit_mean(X: Floats, y: Floats, splitter: Splitter | None) -> Part:
    return Linear.constant(y.mean(), X.shape[1])


def _fit_given(regressor: Any, names: Any, X: Floats, y: Floats, splitter: Splitter | None) -> Part:
    rows = X if names is None else pd.DataFrame(X, columns=names)
    return SklearnPart(clone(regressor).fit(rows, y), feature_names=names)


def _on_z_scores(learner: Learner, X: Floats, y: Floats, splitter: Splitter | None) -> Part:
    features, target = Scaling.of_columns(X), Scaling.of_columns(y[:, None])
    return Standardised(features, learner(features.apply(X), target.apply(y), splitter), target)


class OnLearners(_ChoosesLearners):
    """An estimator that builds on unshared models' predictions.

    Its `_build` also sets `validation_predictions_`, from models that did not see those labels.
    """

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
        self._check_parameters()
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


def _choose(trials: list[_Trial], folds: list[Fold], loss: LossName) -> list[_Trial]:
    def score(*averaged: _Trial) -> float:
        merits = [
            merit(fold.validation.values, np.mean([t.predictions[n] for t in averaged], 0), loss)
            for n, fold in enumerate(folds)
        ]
        return float(np.nan_to_num(mean_of_known(np.array(merits)), nan=-np.inf))

    best_of_family: dict[str, _Trial] = {}
    for trial in sorted(trials, key=score, reverse=True):
        best_of_family.setdefault(trial.candidate.family, trial)
    ranked = list(best_of_family.values())[:_MOST_AVERAGED]
    return max(
        (ranked[:count] for count in range(1, len(ranked) + 1)), key=lambda each: score(*each)
    )
