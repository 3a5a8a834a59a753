"""A fitted model of targets in groups, as a model file holds it."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.labels import Scaling
from mtlcore.base.parts import InnerPart, Part
from mtlcore.models.mixed.random_effects import GroupLines
from mtlcore.validation.intervals import Errors


@dataclass(frozen=True, eq=False)
class GroupFit:
    """What predicts one target in groups, on z-scores.

    Attributes
    ----------
    trees : the nonlinear shared part, if there is one.
    errors : on held-out labels, over their predicted standard deviations. They size intervals.
    """

    linear: GroupLines
    trees: InnerPart | None
    errors: Errors

    def curve(self, X: Floats) -> Floats:
        """(rows, 1): the nonlinear shared part."""
        return self.trees.predict(X) if self.trees else np.zeros((len(X), 1))

    def frozen(self) -> "GroupFit":
        return GroupFit(self.linear, self.trees and self.trees.frozen(), self.errors)


class GroupModel(Part, frozen=True, tag="groups"):
    """A model of each target in groups of rows.

    Attributes
    ----------
    features : the scaling of those first features that it uses.
    scalings : each target's, with an entry for each group and a last one for an unseen group.
    fits : None for a target with no label in any group.
    groups_are_tasks : whether the tasks are the groups of one target, or else the targets.
    """

    features: Scaling
    scalings: list[Scaling]
    fits: list[GroupFit | None]
    groups_are_tasks: bool

    @property
    def n_tasks(self) -> int:
        return len(self.scalings[0].mean) - 1 if self.groups_are_tasks else len(self.fits)

    def predict(self, X: Floats) -> Floats:
        """Every group on every row or, of several targets, each in an unseen group."""
        fit, scaling = self.fits[0], self.scalings[0]
        if not self.groups_are_tasks or fit is None:
            return self.predict_in(X, np.full(len(X), -1))[0]
        Z = self._scaled(X)
        return scaling.mean[:-1] + scaling.scale[:-1] * fit.linear.in_every_group(Z, fit.curve(Z))

    def predict_for(self, X: Floats, tasks: Indices) -> Floats:
        if self.groups_are_tasks:
            return self.predict_in(X, tasks)[0][:, 0]
        return super().predict_for(X, tasks)

    def predict_in(self, X: Floats, groups: Indices) -> tuple[Floats, Floats]:
        """Predictions (rows, targets) in each row's group, where −1 is an unseen one.

        Beside them are the standard deviations of their errors, if the model can tell.
        """
        values = np.zeros((len(X), len(self.fits)))
        spreads, Z = np.full_like(values, np.inf), self._scaled(X)
        for target, (fit, scaling) in enumerate(zip(self.fits, self.scalings, strict=True)):
            if fit is not None:
                means, own = fit.linear.predict(Z, groups, fit.curve(Z)[:, 0])
                values[:, target] = scaling.mean[groups] + scaling.scale[groups] * means
                spreads[:, target] = scaling.scale[groups] * own
        return values, spreads

    @property
    def errors(self) -> list[Errors]:
        """Each target's, whose scores are multiples of the spreads of `predict_in`."""
        return [fit.errors if fit else Errors(np.empty(0)) for fit in self.fits]

    def frozen(self) -> "GroupModel":
        fits = [fit and fit.frozen() for fit in self.fits]
        return GroupModel(self.features, self.scalings, fits, self.groups_are_tasks)

    def _scaled(self, X: Floats) -> Floats:
        return self.features.apply(X[:, : len(self.features.mean)])
