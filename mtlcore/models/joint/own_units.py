"""A linear model in the columns' own units, beside a blend that is fitted on log scales.

Skewed columns often add up, as the parts of a budget do, and a logarithm hides that.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.conditioning import condition, residual_covariance
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.parts import Linear
from mtlcore.base.solving import Progress
from mtlcore.base.warps import Warp
from mtlcore.models.joint.blend import fit_ridges, shifts_from_errors
from mtlcore.models.joint.training_rows import TrainingTable
from mtlcore.validation.intervals import Estimate

# The line may move a prediction by so many of its standard deviations.
_FURTHEST = 3
_WEIGHTS = np.linspace(0, 1, 11)
_PRIOR_WEIGHT, _PRIOR_ROWS = 0.25, 5


class Warps(NamedTuple):
    """From own units to what a model is given, for each input and for each task."""

    features: list[Warp]
    targets: list[Warp]

    @property
    def bend(self) -> bool:
        return any(warp.bends for warp in (*self.features, *self.targets))

    def standardised(self, features: Scaling, targets: Scaling, tasks: Indices) -> "Warps":
        """On to z-scores, for these tasks."""
        own = map(Warp.standardised, self.features, features.mean, features.scale)
        each = list(map(Warp.standardised, self.targets, targets.mean, targets.scale))
        return Warps(list(own), [each[task] for task in tasks])


def _back(warps: list[Warp], table: Floats) -> Floats:
    return np.column_stack([warp.back(each) for warp, each in zip(warps, table.T, strict=True)])


@dataclass(frozen=True, eq=False)
class OwnUnits:
    """A ridge for each task on z-scores of own units, and the covariance of their errors.

    Attributes
    ----------
    weights : (2, tasks), how far the blend moves towards it, for new rows and for gaps.
    errors : likewise its held-out mean squared errors.
    """

    warps: Warps
    features: Scaling
    targets: Scaling
    ridges: Linear
    covariance: Floats
    weights: Floats
    errors: Floats

    @classmethod
    def fit(
        cls, warps: Warps, table: TrainingTable, shown: list[Mask], n_all_tasks: int,
        progress: Progress,
    ) -> tuple["OwnUnits", Floats, Floats]:  # fmt: skip
        """It has no weights yet. Beside it are its held-out predictions: alone, and as gaps."""
        X, Y = _back(warps.features, table.X), _back(warps.targets, table.Y)
        features, targets = Scaling.of_columns(X), Scaling.of_tasks(Labels.from_dense(Y))
        table = replace(table, X=features.apply(X), Y=targets.apply(Y))
        ridges, alone = fit_ridges(table, n_all_tasks, progress)
        residuals = table.Y - alone
        given = (
            alone + shifts_from_errors(residuals, table.tried, shown, progress) if shown else alone
        )
        covariance = residual_covariance(residuals[table.tried.any(axis=1)])
        weights, errors = np.zeros((2, 2, Y.shape[1]))
        return cls(warps, features, targets, ridges, covariance, weights, errors), alone, given

    def alone(self, X: Floats) -> Floats:
        return self.ridges.predict(self.features.apply(_back(self.warps.features, X)))

    def given(self, alone: Floats, known: Floats, wanted: slice) -> Floats:
        residuals = self.targets.apply(_back(self.warps.targets, known)) - alone
        return alone[:, wanted] + condition(self.covariance, residuals, wanted)[0]

    def moved(self, blend: Estimate, lines: Floats, question: int, wanted: slice) -> Floats:
        """The blend's means of the wanted tasks, moved towards the lines' predictions."""
        means, tasks = blend.means.copy(), range(len(self.warps.targets))[wanted]
        for place, task in enumerate(tasks):
            if weight := self.weights[question, task]:
                own = means[:, place], np.sqrt(blend.variances[:, place]), lines[:, place]
                means[:, place] += weight * self._steps(question, task, *own)
        return means

    def _steps(
        self, question: int, task: int, centres: Floats, deviations: Floats, line: Floats
    ) -> Floats:
        """The move on the modelled scale that would bring the blend's mean to the line."""
        warp, unit = self.warps.targets[task], self.targets.scale[task]
        steps = warp.forward(self.targets.mean[task] + unit * line)
        steps -= warp.forward(warp.mean(centres, deviations))
        # A line is as far off for a mouse as for a horse, so it has little say about the mouse.
        variances = ((warp.back(centres + deviations) - warp.back(centres - deviations)) / 2) ** 2
        say = 2 * variances / (variances + self.errors[question, task] * unit**2 + 1e-300)
        return steps.clip(-_FURTHEST * deviations, _FURTHEST * deviations) * np.minimum(say, 1)

    def weigh(self, blend: Estimate, lines: Floats, question: int, table: TrainingTable) -> None:
        """Choose the weights by held-out errors in own units and on the modelled scale alike."""
        own = self.targets.apply(_back(self.warps.targets, table.Y))
        for task, (rows, warp) in enumerate(zip(table.tried.T, self.warps.targets, strict=True)):
            if rows.sum() < 2:
                continue
            centres, truth, line = blend.means[rows, task], table.Y[rows, task], lines[rows, task]
            self.errors[question, task] = np.mean((line - own[rows, task]) ** 2)
            deviations = np.sqrt(blend.variances[rows, task])
            steps = self._steps(question, task, centres, deviations, line)
            moved = centres + np.outer(_WEIGHTS, steps)
            misses = moved - truth, warp.mean(moved, deviations) - warp.back(truth)
            losses = np.log(np.mean(np.square(misses), axis=2) + 1e-300).mean(axis=0)
            prior = _PRIOR_ROWS / len(truth) * (_WEIGHTS - _PRIOR_WEIGHT) ** 2
            self.weights[question, task] = _WEIGHTS[np.argmin(losses + prior)]
