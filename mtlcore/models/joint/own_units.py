"""Joining a blend on log scales with its twin in the columns' own units.

A logarithm hides sums, such as the parts of a budget, and gives little weight to the large values
that decide a total. Which scale predicts better shows only on held-out labels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.warps import Warp
from mtlcore.models.joint.training_rows import TrainingTable
from mtlcore.validation.intervals import Estimate

# The twin may move a prediction by so many of its standard deviations.
_FURTHEST = 3
_WEIGHTS = np.linspace(0, 1, 11)
_PRIOR_WEIGHT, _PRIOR_ROWS = 0.25, 5


class Warps(NamedTuple):
    """From own units to what a model is given, for each input and for each task."""

    features: list[Warp]
    targets: list[Warp]

    @property
    def bend(self) -> bool:
        return any(warp.bends for warp in self.targets)

    def standardised(self, features: Scaling, targets: Scaling, tasks: Indices) -> "Warps":
        """On to z-scores, for these tasks."""
        own = map(Warp.standardised, self.features, features.mean, features.scale)
        each = list(map(Warp.standardised, self.targets, targets.mean, targets.scale))
        return Warps(list(own), [each[task] for task in tasks])


def _back(warps: list[Warp], table: Floats) -> Floats:
    return np.column_stack([warp.back(each) for warp, each in zip(warps, table.T, strict=True)])


@dataclass(frozen=True, eq=False)
class OwnUnits:
    """The way from the modelled scales to z-scores of own units, and what a model there counts.

    Attributes
    ----------
    weights : (2, tasks), how far the blend moves towards the twin, for new rows and for gaps.
    errors : likewise the twin's held-out mean squared errors.
    """

    warps: Warps
    features: Scaling
    targets: Scaling
    weights: Floats
    errors: Floats

    @classmethod
    def of(cls, warps: Warps, table: TrainingTable) -> "OwnUnits":
        """It has no weights until it has been through `weigh`."""
        features = Scaling.of_columns(_back(warps.features, table.X))
        targets = Scaling.of_tasks(Labels.from_dense(_back(warps.targets, table.Y)))
        return cls(warps, features, targets, *np.zeros((2, 2, table.Y.shape[1])))

    def inputs(self, X: Floats) -> Floats:
        return self.features.apply(_back(self.warps.features, X))

    def labels(self, Y: Floats) -> Floats:
        return self.targets.apply(_back(self.warps.targets, Y))

    def moved(self, blend: Estimate, twin: Floats, question: int, wanted: slice) -> Floats:
        """The blend's means of the wanted tasks, moved towards the twin's."""
        means, tasks = blend.means.copy(), range(len(self.warps.targets))[wanted]
        for place, task in enumerate(tasks):
            if weight := self.weights[question, task]:
                own = means[:, place], np.sqrt(blend.variances[:, place]), twin[:, place]
                means[:, place] += weight * self._steps(question, task, *own)
        return means

    def _steps(
        self, question: int, task: int, centres: Floats, deviations: Floats, other: Floats
    ) -> Floats:
        """The move on the modelled scale that would bring the blend's mean to the twin's."""
        warp, unit = self.warps.targets[task], self.targets.scale[task]
        steps = warp.forward(self.targets.mean[task] + unit * other)
        steps -= warp.forward(warp.mean(centres, deviations))
        # In own units a mouse is missed by as much as a horse, so the twin has little say there.
        variances = ((warp.back(centres + deviations) - warp.back(centres - deviations)) / 2) ** 2
        say = 2 * variances / (variances + self.errors[question, task] * unit**2 + 1e-300)
        return steps.clip(-_FURTHEST * deviations, _FURTHEST * deviations) * np.minimum(say, 1)

    def weigh(self, blend: Estimate, twin: Floats, question: int, table: TrainingTable) -> None:
        """Choose the weights by held-out errors in own units and on the modelled scale alike."""
        own = self.labels(table.Y)
        for task, (rows, warp) in enumerate(zip(table.tried.T, self.warps.targets, strict=True)):
            if rows.sum() < 2:
                continue
            centres, truth, other = blend.means[rows, task], table.Y[rows, task], twin[rows, task]
            self.errors[question, task] = np.mean((other - own[rows, task]) ** 2)
            deviations = np.sqrt(blend.variances[rows, task])
            steps = self._steps(question, task, centres, deviations, other)
            moved = centres + np.outer(_WEIGHTS, steps)
            misses = moved - truth, warp.mean(moved, deviations) - warp.back(truth)
            losses = np.log(np.mean(np.square(misses), axis=2) + 1e-300).mean(axis=0)
            prior = _PRIOR_ROWS / len(truth) * (_WEIGHTS - _PRIOR_WEIGHT) ** 2
            self.weights[question, task] = _WEIGHTS[np.argmin(losses + prior)]
