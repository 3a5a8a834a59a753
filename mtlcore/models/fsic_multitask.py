"""The FSIC paper's whole method: learners, refinement, and prediction for new rows."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.base.errors import Auto, DataError, check_choice, check_number
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import Loss
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work, solver_stage
from mtlcore.fsic.criterion import Locations
from mtlcore.fsic.new_rows import Refined
from mtlcore.fsic.refiner import FSICRefiner, refined
from mtlcore.fsic.tuning import Refinement, choose_refiners
from mtlcore.models.learners import OnLearners

_LAMBDA1: dict[Locations, tuple[float, ...]] = {
    "paired": (0.1, 0.2, 0.3, 0.45, 0.6),
    "grid": (0.15, 0.3, 0.5, 1.0),
}
_LAMBDA2: dict[Locations, tuple[float, ...]] = {"paired": (0.02, 0.1, 0.3), "grid": (0.0, 0.05)}

_MOST_HELD_OUT_CELLS = 100_000


class FSICMultiTask(OnLearners):
    """Fit a model of any kind to each task, then refine their predictions together.

    This is the whole method of [1]_. Rows without any label still serve to measure dependence.

    Parameters
    ----------
    learners : str, regressor, list or dict, default="auto"
        "auto" picks for each task among "linear", "svm", "gaussian_process", "network",
        "extra_trees" and "boosting", and "quick" between "ridge" and "kernel_ridge". The mean of
        the best two or three competes too. Also one such name, a scikit-learn regressor, a list of
        those to choose among, or a dictionary with any of these for each task, by its name or
        position.
    loss : {"squared", "rank"} or sequence of those, default="squared"
        For all tasks, or for each. Rank tasks are judged by Kendall's τ.
    lambda1, lambda2 : float or "auto", default="auto"
        As in `FSICRefiner`. With "auto", each task picks its own, and keeps its unrefined
        prediction unless held-out labels give evidence of a gain.
    random_state : int or None, default=None
        The seed of the folds and the learners.
    locations : {"auto", "paired", "grid"}, default="auto"
        "paired" is at width 4, and "grid" at width 0.5. "auto" lets each task pick, and leaves out
        a grid that would be too large. With both λ fixed, it is paired.
    cv : int, splitter, iterable or None, default=3
        As in scikit-learn: a number of folds, None for five, a splitter, or pairs of training and
        validation rows. Also one pair of masks shaped like Y, which split cells.
    refit : bool, default=True
        Whether the learners end up trained on all labels. False needs a `cv` with one split.
    refiner : `FSICRefiner` or list, optional
        A refiner with settings of your own, in place of `lambda1`, `lambda2` and `locations`. A
        list has one for each task, or None to leave that task unrefined. Copies are fitted.

    Attributes
    ----------
    choices_ : DataFrame with n_tasks rows
        Each task's learner and refinement.
    learners_ : estimator
        The unshared models. Their `predict` gives the unrefined predictions.
    refiners_ : list of length n_tasks
        Each task's `FSICRefiner`, or None.
    validation_predictions_ : list of ndarray
        For each fold, the refined prediction of each validation label, ordered by task and then by
        row.
    n_features_in_, n_tasks_ : int
        The numbers of features and of tasks in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X was a DataFrame with text for names.

    See Also
    --------
    FSICRefiner : Refine predictions that you already have.

    References
    ----------
    .. [1] Y. A. Mejjati, D. Cosker and K. I. Kim, "Multi-task Learning by Maximizing Statistical
       Dependence".

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=6, n_clusters=1, n_features=10, n_rows=300)
    >>> X, Y = data.X, data.Y
    >>> few = Y.mask([[row // 20 != task for task in range(6)] for row in range(300)])
    >>> model = mtlcore.FSICMultiTask("ridge", lambda1=0.3, lambda2=0.1, random_state=0)
    >>> model = model.fit(X[:200], few[:200])  # Each task has 20 labels, on rows of its own.
    >>> model.score(X[200:], Y[200:]) > model.learners_.score(X[200:], Y[200:])
    True
    """

    def __init__(
        self,
        learners: Any = "auto",
        loss: Loss = "squared",
        lambda1: Auto = "auto",
        lambda2: Auto = "auto",
        random_state: int | None = None,
        *,
        locations: Locations | Literal["auto"] = "auto",
        cv: Any = 3,
        refit: bool = True,
        refiner: Any = None,
    ) -> None:
        super().__init__(learners, loss, cv=cv, refit=refit, random_state=random_state)
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.locations = locations
        self.refiner = refiner

    @property
    def choices_(self) -> pd.DataFrame:
        """Each task's learner and refinement.

        Returns
        -------
        DataFrame with n_tasks rows
            The columns are `learner`, `lambda1`, `lambda2` and `locations`. Learners that are
            averaged have "+" between them. An unrefined task has NaN, NaN and "none".

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> model = mtlcore.FSICMultiTask("ridge", lambda1=0.3, lambda2=0.1)
        >>> model.fit(data.X, data.Y).choices_.loc["t1"].to_dict()
        {'learner': 'ridge', 'lambda1': 0.3, 'lambda2': 0.1, 'locations': 'paired'}
        """
        settings = [
            (np.nan, np.nan, "none")
            if each is None
            else (each.lambda1, each.lambda2, each.locations)
            for each in self.refiners_
        ]
        table = pd.DataFrame(settings, self._task_names, ["lambda1", "lambda2", "locations"])
        return table.assign(learner=self.learners_.chosen_)[["learner", *table.columns]]

    def _check_parameters(self) -> None:
        check_number("lambda1", self.lambda1, auto=True)
        check_number("lambda2", self.lambda2, auto=True)
        check_choice("locations", self.locations, ("auto", "paired", "grid"))

    def _build(self, X: Floats, labels: Labels, progress: Progress) -> None:
        sample = self.learners_.out_of_fold_sample(X, np.arange(len(X)))
        self._refine_on(self.learners_, X, sample, Work(progress=progress))
        in_folds = zip(self.learners_.out_of_fold(X)[0], self.learners_.folds_, strict=True)
        refine = self.as_part().refine
        self.validation_predictions_ = [cells.pick(refine(S)) for S, (_, cells) in in_folds]

    def _refine_on(self, learners: Any, X: Floats, sample: Floats, work: Work) -> Self:
        """The second stage, on a sample of the learners' predictions.

        A study enters here, with learners that it has cached and rows that it has not held out.
        """
        self.learners_, n_tasks = learners, sample.shape[1]
        if not hasattr(self, "n_tasks_"):
            self._remember_tasks(n_tasks)
        given = self._choose(X, sample, work) if self.refiner is None else self.refiner
        if isinstance(given, FSICRefiner):
            self.refiners_: list[FSICRefiner | None] = [_fitted(work, sample, given)] * n_tasks
        elif len(given) == n_tasks:
            self.refiners_ = [each and _fitted(work, sample, each) for each in given]
        else:
            raise DataError(f"refiner must have one entry for each of the {n_tasks} tasks.")
        return self

    def _choose(self, X: Floats, sample: Floats, work: Work) -> list[FSICRefiner | None]:
        tunes = "auto" in (self.lambda1, self.lambda2)
        kinds: tuple[Locations, ...] = ("paired", "grid") if tunes else ("paired",)
        points = [
            Refinement(lambda1, lambda2, kind)
            for kind in (kinds if self.locations == "auto" else [self.locations])
            for lambda1 in (_LAMBDA1[kind] if self.lambda1 == "auto" else [self.lambda1])
            for lambda2 in (_LAMBDA2[kind] if self.lambda2 == "auto" else [self.lambda2])
        ]
        if not tunes:
            return [points[0].refiner() if min(sample.shape) > 1 else None] * sample.shape[1]
        in_folds, labels = self.learners_.out_of_fold(X)
        S, losses = np.vstack(in_folds), self.learners_.losses_
        rows = sample_rows(len(S), max(_MOST_HELD_OUT_CELLS // S.shape[1], 2000))
        fit = partial(_fitted, work, sample)
        return choose_refiners(points, fit, S[rows], labels.on_rows(rows), losses, work.progress)

    def as_part(self) -> Refined:
        return refined(self.learners_.as_part(), self.refiners_)


def _fitted(work: Work, sample: Floats, refiner: FSICRefiner) -> FSICRefiner:
    """A fitted copy, which all tasks with these settings share."""
    return _solve(work, sample, tuple(refiner.get_params().items()))


@solver_stage
def _solve(work: Work, sample: Floats, parameters: tuple[tuple[str, Any], ...]) -> FSICRefiner:
    refiner = FSICRefiner(**dict(parameters))
    callback = work.callback("Running ADMM", 10) if refiner.solver == "admm" else None
    return refiner.fit(sample, callback=callback)
