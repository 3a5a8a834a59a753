"""The joint process, trees and ridge, weighted for each task on held-out predictions."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import nnls

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.conditioning import condition, residual_covariance
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import LossName
from mtlcore.base.parts import Identity, Linear, Trees
from mtlcore.base.ridge import PENALTIES, RidgePath, best_penalties
from mtlcore.base.solving import Progress, part_of
from mtlcore.fsic.new_rows import Refined
from mtlcore.fsic.refiner import FSICRefiner, refined
from mtlcore.fsic.tuning import Refinement, choose_refiners
from mtlcore.models.joint.forest import grow
from mtlcore.models.joint.training_rows import TrainingTable

# Multiplications for all tasks. Past this, each ridge sees a sample of its rows.
_MOST_WORK = 1e11


def _fit_ridges(
    table: TrainingTable, n_all_tasks: int, progress: Progress
) -> tuple[Linear, Floats]:
    """A ridge for each task, and their held-out predictions (rows × tasks)."""
    X, n_tasks, n_features = table.X, table.Y.shape[1], table.X.shape[1]
    ridges = Linear(np.zeros((n_features, n_tasks)), np.zeros(n_tasks))
    predictions = np.zeros_like(table.Y)
    for rows, tasks, Y in Labels.from_dense(table.Y).blocks():
        progress("", tasks[0] / n_tasks)
        share = _MOST_WORK * len(tasks) / n_all_tasks / n_features
        kept = sample_rows(len(rows), int(max(share / n_features, np.sqrt(share))))
        rows, Y, own = rows[kept], Y[kept], X[rows[kept]]
        path = RidgePath(own, Y, splitter=table.splitter and table.splitter.take(rows))
        penalties = best_penalties(path.loo_errors(PENALTIES), PENALTIES)[0]
        weights, intercepts = path.solve(penalties)
        ridges.weights[:, tasks], ridges.intercepts[tasks] = weights, intercepts
        predictions[:, tasks] = X @ weights + intercepts
        # The folds refit in the rows' own span, which is small where features are many.
        Z = (own - path.x_mean) @ path.basis
        for train, held_out in table.folds:
            is_in, is_out = np.isin(rows, train), np.isin(rows, held_out)
            predicted = np.zeros((is_out.sum(), len(tasks)))
            if is_in.any():
                predicted = _refit(Z[is_in], Y[is_in], penalties, Z[is_out])
            predictions[np.ix_(rows[is_out], tasks)] = predicted
    return ridges, predictions


def _refit(Z: Floats, Y: Floats, penalties: Floats, new: Floats) -> Floats:
    centre = Z.mean(axis=0)
    Z = Z - centre
    gram, cross = Z.T @ Z, Z.T @ Y
    weights = np.empty_like(cross)
    for penalty in np.unique(penalties):
        tasks = penalties == penalty
        weights[:, tasks] = np.linalg.solve(gram + penalty * np.eye(len(gram)), cross[:, tasks])
    return (new - centre) @ weights + Y.mean(axis=0)


# Each member's weight before any label is seen.
FROM_FEATURES = {"process": 0.45, "ridge": 0.1, "trees": 0.3, "corrected": 0.15}
FROM_THE_ROW = {"process": 0.4, "errors": 0.25, "trees": 0.35}
_PRIOR_ROWS = 50
# A member with less weight is not worth its time and its space in a model file.
_LEAST_WEIGHT = 0.03
_REFINEMENTS = (Refinement(0.1, 0.02, "paired"), Refinement(0.3, 0.1, "paired"))
_SAMPLE_ROWS, _JUDGED_ROWS = 500, 2000
_LEAST_GAIN = 0.002
_COVARIANCE_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Blend:
    """Each task's blend from the features.

    Attributes
    ----------
    columns : the features that trees see beside predictions, which more would drown.
    corrections : trees that predict the process's errors, from its predictions of all tasks.
    weights : a row a task, in the order of `FROM_FEATURES`.
    """

    columns: Indices
    ridges: Linear
    forests: list[Trees | None]
    corrections: list[Trees | None]
    weights: Floats

    @classmethod
    def fit(
        cls,
        columns: Indices,
        f: Floats,
        table: TrainingTable,
        shared: bool,
        n_all_tasks: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> tuple["Blend", Floats]:
        """From the process's held-out f: the blend, and its own held-out predictions."""
        Y, n_tasks = table.Y, table.Y.shape[1]
        ridges, from_ridges = _fit_ridges(table, n_all_tasks, part_of(progress, "", 0, 4))
        kinds = [(table.X, table), (np.hstack([table.X[:, columns], f]), replace(table, Y=Y - f))]
        kinds = kinds[: 1 + shared]
        members = np.stack([f, from_ridges, np.zeros_like(Y), f][: 2 + len(kinds)], axis=2)
        excess = np.zeros(members.shape[1:])
        forests: list[list[Trees | None]] = [[None] * n_tasks for _ in range(2)]
        for task, rows in enumerate(~np.isnan(Y.T)):
            progress("", (1 + 3 * task / n_tasks) / 4)
            for kind, (X, targets) in enumerate(kinds):
                grown = grow(X[rows], targets, task, n_all_tasks, rng)
                members[rows, task, 2 + kind] += grown.held_out
                forests[kind][task], excess[task, 2 + kind] = grown.forest, grown.excess
        weights = _weigh(members, excess, Y, table.tried, FROM_FEATURES)
        for (task, rows), (kind, (X, _)) in product(enumerate(np.isnan(Y.T)), enumerate(kinds)):
            progress("", 1)
            if weights[task, 2 + kind] == 0:
                forests[kind][task] = None
            elif forest := forests[kind][task]:
                members[rows, task, 2 + kind] += forest.predict(X[rows])[:, 0]
        held_out = np.einsum("itm,tm->it", members, weights)
        weights = np.pad(weights, [(0, 0), (0, len(FROM_FEATURES) - weights.shape[1])])
        return cls(columns, ridges, forests[0], forests[1], weights), held_out

    def predict(self, X: Floats, f: Floats) -> Floats:
        """From the features and the process's f."""
        process, ridge, _, corrected = self.weights.T
        blended = (process + corrected) * f + ridge * self.ridges.predict(X)
        tables = (self.forests, X), (self.corrections, np.hstack([X[:, self.columns], f]))
        for kind, (forests, inputs) in enumerate(tables):
            for task, forest in enumerate(forests):
                if forest is not None:
                    blended[:, task] += self.weights[task, 2 + kind] * forest.predict(inputs)[:, 0]
        return blended


def choose_refinement(
    held_out: Floats, table: TrainingTable, losses: tuple[LossName, ...], progress: Progress
) -> Refined | None:
    """FSIC for the tasks whose held-out labels gain from it beyond chance."""
    rows = np.flatnonzero(table.tried.any(axis=1))
    rows = rows[sample_rows(len(rows), _JUDGED_ROWS)]
    S, Y = held_out[rows], table.Y[rows]
    if min(S.shape) < 2:
        return None
    labels = Labels.from_dense(Y)
    errors = labels.task_means((labels.values - S[labels.rows, labels.tasks]) ** 2)
    least = _LEAST_GAIN * np.where(np.array(losses) == "rank", 1, errors)
    fit = partial(FSICRefiner.fit, X=S[sample_rows(len(S), _SAMPLE_ROWS)])
    refiners = choose_refiners(_REFINEMENTS, fit, S, labels, losses, progress, least)
    return refined(Identity(len(refiners)), refiners)


@dataclass(frozen=True, eq=False)
class GapBlend:
    """Each task's blend that also sees the row's labels.

    Attributes
    ----------
    columns : the features that the trees see beside the row's other tasks.
    covariance : that of the errors of the blend from the features.
    weights : a row a task, in the order of `FROM_THE_ROW`.
    """

    columns: Indices
    covariance: Floats
    forests: list[Trees | None]
    weights: Floats

    @classmethod
    def fit(
        cls,
        columns: Indices,
        alone: Floats,
        from_process: Floats,
        table: TrainingTable,
        shown: list[Mask],
        n_all_tasks: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> tuple["GapBlend", Floats]:
        """From held-out predictions: the blend, and its own predictions of the tried labels."""
        X, Y, n_tasks = table.X, table.Y, table.Y.shape[1]
        residuals, tried_rows = Y - alone, np.flatnonzero(table.tried.any(axis=1))
        members, excess = np.stack([from_process, alone, alone], axis=2), np.zeros((n_tasks, 3))
        # A covariance has many entries, and would flatter the rows that it was estimated on.
        for fold in range(_COVARIANCE_FOLDS):
            progress("", fold / _COVARIANCE_FOLDS / 5)
            is_out = np.arange(len(tried_rows)) % _COVARIANCE_FOLDS == fold
            covariance = residual_covariance(residuals[tried_rows[~is_out]])
            for task in range(n_tasks):
                rows = tried_rows[is_out & table.tried[tried_rows, task]]
                visible = np.where(shown[task][rows], residuals[rows], np.nan)
                shifts = condition(covariance, visible, slice(task, task + 1))[0]
                members[rows, task, 1] += shifts[:, 0]
        forests: list[Trees | None] = []
        for task, rows in enumerate(~np.isnan(Y.T)):
            progress("", (1 + 4 * task / n_tasks) / 5)
            known = np.where(shown[task], Y, np.nan)[rows]
            inputs = _beside(X[np.ix_(rows, columns)], known, alone[rows])
            grown = grow(inputs, table, task, n_all_tasks, rng)
            forests.append(grown.forest)
            members[rows, task, 2], excess[task, 2] = grown.held_out, grown.excess
        has_help = np.column_stack([each.any(axis=1) for each in shown])
        weights = _weigh(members, excess, Y, table.tried & has_help, FROM_THE_ROW)
        for task in np.flatnonzero(weights[:, 2] == 0).tolist():
            forests[task] = None
        blend = cls(columns, residual_covariance(residuals[tried_rows]), forests, weights)
        return blend, np.einsum("itm,tm->it", members, weights)

    def predict(
        self, X: Floats, alone: Floats, from_process: Floats, known: Floats, wanted: slice
    ) -> Floats:
        """The wanted tasks' gaps, from the features and the known cells."""
        weights, inputs = self.weights[wanted], _beside(X[:, self.columns], known, alone)
        from_errors = alone[:, wanted] + condition(self.covariance, known - alone, wanted)[0]
        means = weights[:, 0] * from_process + weights[:, 1] * from_errors
        is_gap = np.isnan(known[:, wanted])
        for task, forest in enumerate(self.forests[wanted]):
            if forest is not None:
                rows = is_gap[:, task]
                means[rows, task] += weights[task, 2] * forest.predict(inputs[rows])[:, 0]
        return means


def _beside(X: Floats, known: Floats, predicted: Floats) -> Floats:
    return np.hstack([X, np.where(np.isnan(known), predicted, known)])


def _weigh(
    members: Floats, excess: Floats, Y: Floats, cells: Mask, prior: dict[str, float]
) -> Floats:
    """Each task's weights, which sum to 1, shrunk towards those that suit all the tasks."""
    grams, start = [], np.array(list(prior.values()))[: members.shape[2]]
    for task, rows in enumerate(cells.T):
        errors = members[rows, task] - Y[rows, task, None]
        gram = errors.T @ errors
        # The forest's own error is less than that of the few trees that held a row out.
        gram -= np.diag(np.minimum(len(errors) * excess[task], np.diag(gram) / 4))
        grams.append(gram * len(errors) / (np.diag(gram).min() + 1e-12))
    common = _shrunk(np.sum(grams, axis=0), start / start.sum())
    weights = np.array([_shrunk(gram, common) for gram in grams])
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum(axis=1, keepdims=True)


def _shrunk(gram: Floats, prior: Floats) -> Floats:
    """Minimise wᵀ gram w + prior rows · ‖w − prior‖² over the simplex."""
    values, vectors = np.linalg.eigh(gram)
    errors = (vectors * np.sqrt(np.maximum(values, 0))).T
    # On the simplex w − prior is linear in w, so the solution is a non-negative one, rescaled.
    system = np.vstack([errors, np.sqrt(_PRIOR_ROWS) * (np.eye(len(prior)) - prior[:, None])])
    system /= np.sqrt(np.sum(system**2, axis=0).min())
    weights = nnls(np.vstack([system, np.ones(len(prior))]), np.append(np.zeros(len(system)), 1))[0]
    return weights / weights.sum()
