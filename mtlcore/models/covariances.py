"""What a FETR fit learned about its tasks and its features, under their names."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mtlcore.base.arrays import Floats, Indices, cosines, normalise
from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.stages import Work, stage
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.objective import Precision
from mtlcore.fetr.problem import Problem, RidgeStart
from mtlcore.validation.experiment import Experiment

Side = Literal["task", "feature"]
View = Literal["correlation", "covariance", "precision", "similarity"]

SIDES: tuple[Side, Side] = ("task", "feature")


@dataclass(frozen=True, eq=False)
class Relations:
    """What FETR learned about its tasks or its features; `weights` has a row for each."""

    side: Side
    names: list[str]
    precision: Precision
    weights: Floats

    @property
    def is_blank(self) -> bool:
        return self.precision.size > 1 and self.precision.is_isotropic

    def matrix(self, view: View, rows: Indices | slice = slice(None)) -> Floats:
        """The matrix among these rows, without building the rest."""
        if view == "similarity":
            return cosines(self.weights[rows])
        whole = self.precision if view == "precision" else self.precision.inverse()
        matrix = Precision(whole.vectors[rows], whole.values, whole.rest).to_dense()
        return normalise(matrix) if view == "correlation" else matrix


@dataclass(frozen=True, eq=False)
class Covariances:
    """The two matrices of a model that was fitted on an experiment's training labels."""

    work: Work
    experiment: Experiment
    model: FETR | FETRNetwork

    @classmethod
    def of(cls, work: Work, experiment: Experiment, model: Any) -> "Covariances | None":
        """None for a model that has none."""
        return cls(work, experiment, model) if isinstance(model, FETR | FETRNetwork) else None

    @property
    def is_network(self) -> bool:
        return isinstance(self.model, FETRNetwork)

    @property
    def problem(self) -> Problem:
        pooled = getattr(self.model, "shared_mean", self.experiment.dataset.is_one_quantity)
        return problem(self.work, self.experiment, pooled)

    def names(self, side: Side) -> list[str]:
        if side == "task":
            return self.experiment.dataset.task_names
        if self.is_network:
            return [f"h{unit + 1}" for unit in range(len(self.model.weights_))]
        return self.experiment.encoder.names + ["(intercept)"] * self.problem.has_constant

    def relations(self, side: Side) -> Relations:
        state = self.model.state_
        if side == "task":
            return Relations(side, self.names(side), state.tasks, state.W.T)
        return Relations(side, self.names(side), state.features, state.W)

    def ridge_similarity(self, side: Side, rows: Indices | slice = slice(None)) -> Floats:
        """The weights' similarity before any sharing, which no slider changes."""
        return cosines(self._ridge_weights(side)[rows])

    def heaviest(self, side: Side) -> Indices:
        """The rows that a matrix has room for: of very many, those with the largest weights."""
        sizes = np.linalg.norm(self._ridge_weights(side), axis=1)
        return np.sort(np.argsort(-sizes, kind="stable")[:MOST_TASKS])

    def _ridge_weights(self, side: Side) -> Floats:
        if side == "task":
            return self.problem.ridge_weights.T
        # Hidden units have no meaning before training.
        return self.model.weights_ if self.is_network else self.problem.ridge_weights


@stage
def task_agreement(work: Work, experiment: Experiment) -> float:
    """How well the tasks' similarity repeats between two halves of the training labels.

    It is the correlation of the two halves' off-diagonal entries under ridge, stepped up
    to the whole by the Spearman–Brown formula. NaN if there are too few tasks or labels.
    """
    train, pooled = experiment.train, experiment.dataset.is_one_quantity
    if train.n_tasks < 4 or np.median(train.counts) < 6:
        return np.nan
    # Halving by rows keeps noise that a row's tasks share out of the agreement.
    halves = np.random.default_rng(0).random(train.shape[0])[train.rows] < 0.5
    entries = []
    for half in (train.select(halves), train.select(~halves)):
        start, _ = RidgeStart.fit(experiment.X, half, shared_mean=pooled, progress=work.progress)
        entries.append(cosines(start.ridge_weights.T)[np.triu_indices(train.n_tasks, 1)])
    correlation = max(float(normalise(np.cov(entries))[0, 1]), 0)
    return 2 * correlation / (1 + correlation)


@stage
def problem(work: Work, experiment: Experiment, shared_mean: bool) -> Problem:
    X, labels = experiment.X, experiment.train
    return Problem.prepare(X, labels, shared_mean=shared_mean, progress=work.progress)
