"""The FSIC paper's whole method: learners, refinement, and prediction for new rows."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from mtlcore.base.losses import Loss
from mtlcore.base.parameters import check_choice, check_number
from mtlcore.base.solving import Progress
from mtlcore.data.arrays import Floats
from mtlcore.data.labels import Labels
from mtlcore.fsic.kernels import Locations
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.fsic.search import (
    Auto,
    Refinement,
    candidates,
    choose_refinements,
    out_of_fold_sample,
    refine_each,
)
from mtlcore.learners.selection import OnLearners


class FSICMultiTask(OnLearners):
    """Fit a model of any kind to each task, then refine their predictions together.

    Parameters
    ----------
    learners : "auto" picks per task among "linear", "svm", "gaussian_process", "network",
        "extra_trees" and "boosting", and "quick" between "ridge" and "kernel_ridge". Also one
        such name, a scikit-learn regressor, a list of those to choose among, or a dictionary
        with any of these for each task, by its name or position.
    loss : "squared" or "rank", or one for each task. Rank tasks are judged by Kendall's τ.
    lambda1, lambda2 : as in `FSICRefiner`. With "auto", each task picks its own, and keeps its
        unrefined prediction unless held-out labels give evidence of a gain.
    locations : "paired" (at width 4), "grid" (at width 0.5), or "auto" to let each task pick.
        With both λ fixed, "auto" is paired. It leaves out a grid that would be too large.
    cv : as in scikit-learn: a number of folds, None for five, a splitter, or pairs of training
        and validation rows. Also one pair of masks shaped like Y, which split cells.
    refit : whether the learners end up trained on all labels.

    Attributes
    ----------
    choices_ : a row a task: its learner, λ1, λ2 and locations, which are "none" if unrefined.
    learners_ : the unshared models; their `predict` gives the unrefined predictions.
    refiners_ : each task's `FSICRefiner`, or None.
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
    ) -> None:
        self.learners = learners
        self.loss = loss
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.random_state = random_state
        self.locations = locations
        self.cv = cv
        self.refit = refit

    @property
    def choices_(self) -> pd.DataFrame:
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
        tunes = "auto" in (self.lambda1, self.lambda2)
        kinds: tuple[Locations, ...] = ("paired", "grid") if tunes else ("paired",)
        kinds = kinds if self.locations == "auto" else (self.locations,)
        points = candidates(kinds, self.lambda1, self.lambda2)
        sample = out_of_fold_sample(self.learners_, X, np.arange(len(X)))
        fit = cache(lambda point: point.fit(sample))
        chosen: Sequence[Refinement | None] = [None] * labels.n_tasks
        if tunes:
            chosen = choose_refinements(points, fit, self.learners_, X, progress)
        elif min(sample.shape) > 1:
            chosen = points * labels.n_tasks
        self.refiners_: list[FSICRefiner | None] = [
            fit(point) if point else None for point in chosen
        ]
        self.validation_predictions_ = [
            cells.pick(refine_each(self.refiners_, S))
            for S, (_, cells) in zip(
                self.learners_.out_of_fold(X)[0], self.learners_.folds_, strict=True
            )
        ]

    def _predict(self, X: Floats) -> Floats:
        return refine_each(self.refiners_, self.learners_._predict(X))
