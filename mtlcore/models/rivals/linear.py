"""What the linear rivals have in common: each task's loss as a function of W, and the fit."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import check_count, check_number
from mtlcore.base.estimator import LinearMultiTaskRegressor, MultiTaskRegressor
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import LossName, calibration, loss_of_each_task, ranked_pairs
from mtlcore.base.solving import Callback, Monitor, ReportsSolver, StopReason
from mtlcore.fetr.problem import Problem
from mtlcore.models.rivals.proximal import Shrink, Smooth, group_norms, on_parts, proximal_descent

# Sorting costs labels × levels, and listing costs one for each pair.
_MOST_SORTED_LEVELS = 32


class ListedPairs:
    """Visits every pair, or a fixed sample of a task's pairs if it has very many."""

    def __init__(self, labels: Labels) -> None:
        pairs = [
            np.array(ranked_pairs(labels.values[cells])) + cells.start
            for cells in labels.task_slices()
        ]
        self.n_pairs = np.array([of_task.shape[1] for of_task in pairs])
        self._higher, self._lower = np.concatenate(pairs, axis=1)

    def hinge_sums(self, scores: Floats) -> tuple[Floats, Floats]:
        hinges = np.maximum(1 - scores[self._higher] + scores[self._lower], 0)
        size = len(scores)
        return np.bincount(self._higher, hinges, size), np.bincount(self._lower, hinges, size)


class SortedPairs:
    """Covers every pair without visiting it, for labels with few distinct values.

    Sorted by score, the labels within the margin of a given one form a run, so running totals
    for each level give their number and the sum of their scores.
    """

    def __init__(self, labels: Labels) -> None:
        slices = labels.task_slices()
        levels = [np.unique(labels.values[cells], return_inverse=True)[1] for cells in slices]
        self.n_pairs = np.array([(len(v) ** 2 - np.sum(np.bincount(v) ** 2)) // 2 for v in levels])
        self._tasks, self._levels = labels.tasks, np.concatenate(levels)
        self._end = np.cumsum(labels.counts)[labels.tasks]
        self._start = self._end - labels.counts[labels.tasks]
        self._thresholds = np.arange(self._levels.max() + 2)[:, None]

    def hinge_sums(self, scores: Floats) -> tuple[Floats, Floats]:
        # Offsets wider than the margin keep the tasks apart in a single sort.
        keys = scores + self._tasks * (np.ptp(scores) + 2)
        order = np.argsort(keys)
        keys, s, level = keys[order], scores[order], self._levels[order]
        # below[k, p]: over the first p labels with a level under k, count + i × sum of scores.
        below = np.zeros((len(self._thresholds), len(s) + 1), dtype=complex)
        np.cumsum((level < self._thresholds) * (1 + 1j * s), axis=1, out=below[:, 1:])
        first, last = np.searchsorted(keys, keys - 1), np.searchsorted(keys, keys + 1)
        lower = below[level, self._end] - below[level, first]
        higher = below[-1, last] - below[level + 1, last]
        higher -= below[-1, self._start] - below[level + 1, self._start]
        as_higher, as_lower = np.empty_like(s), np.empty_like(s)
        as_higher[order] = lower.real * (1 - s) + lower.imag
        as_lower[order] = higher.real * (1 + s) - higher.imag
        return as_higher, as_lower


class RankLoss:
    """A task's number of labels times its pairs' mean h², where h = max(0, 1 − s_high + s_low).

    `hinge_sums` gives each label's sums of h over the pairs in which it is the higher and the
    lower. Those are enough for the loss and its gradient.
    """

    def __init__(self, X: Floats, labels: Labels) -> None:
        rows = labels.labelled_rows
        self._labels = labels = labels.on_rows(rows)
        self._slices = labels.task_slices()
        # One product for all tasks is faster, unless few of its cells are wanted.
        self._is_dense = len(labels) * 20 > len(rows) * labels.n_tasks
        self._X = X[rows] if self._is_dense else X[rows[labels.rows]]
        n_levels = max(len(np.unique(labels.values[cells])) for cells in self._slices)
        self._pairs = (SortedPairs if n_levels <= _MOST_SORTED_LEVELS else ListedPairs)(labels)
        self._weights = (labels.counts / np.maximum(self._pairs.n_pairs, 1))[labels.tasks]

    def evaluate(self, W: Floats) -> tuple[Floats, Floats]:
        """Each task's loss, and its derivative by each label's score."""
        scores = self._scores(W)
        as_higher, as_lower = self._pairs.hinge_sums(scores)
        # Σ h² = Σ h (1 − s_high + s_low)
        shares = self._weights * (as_higher + scores * (as_lower - as_higher))
        losses = np.bincount(self._labels.tasks, shares, self._labels.n_tasks)
        return losses, 2 * self._weights * (as_lower - as_higher)

    def gradient(self, slopes: Floats) -> Floats:
        """The gradient by W, from the derivatives by the scores."""
        if not self._is_dense:
            return np.array([slopes[cells] @ self._X[cells] for cells in self._slices]).T
        table = np.zeros(self._labels.shape[::-1])
        table[self._labels.tasks, self._labels.rows] = slopes
        return (table @ self._X).T

    def _scores(self, W: Floats) -> Floats:
        if self._is_dense:
            return (W.T @ self._X.T)[self._labels.tasks, self._labels.rows]
        by_task = zip(self._slices, W.T, strict=True)
        return np.concatenate([self._X[cells] @ w for cells, w in by_task])


class TaskLosses:
    """Squared or rank losses of W (features × tasks), on z-scored features and labels."""

    def __init__(self, X: Floats, labels: Labels, losses: tuple[LossName, ...]) -> None:
        self.problem = problem = Problem.prepare(X, labels)
        self.varying, self.counts = labels.varying_tasks(), labels.counts
        self.X, self.labels = X, labels
        self._is_ranked = (np.array(losses) == "rank") & self.varying
        self._is_squared = ~self._is_ranked
        scaled = problem.targets.apply_to_labels(labels)
        self._energies = np.bincount(labels.tasks, scaled.values**2, labels.n_tasks)
        ranked = labels.select(self._is_ranked[labels.tasks])
        self._rank = RankLoss(problem.features.apply(X), ranked) if len(ranked) else None
        # What one fit leaves for the next on the same data, under `warm_start`.
        self.kept: dict[str, Any] = {}

    # A unit is the weight at which a penalty pulls on the ridge fit as hard as ridge's own does.

    def squared_trace_norm_unit(self) -> float:
        return self._unit(float(np.linalg.norm(self.problem.ridge_weights, "nuc")) ** 2)

    def trace_norm_unit(self) -> float:
        return 2 * self._unit(float(np.linalg.norm(self.problem.ridge_weights, "nuc")))

    def group_norm_unit(self, axis: tuple[int, ...]) -> float:
        return 2 * self._unit(float(group_norms(self.problem.ridge_weights, axis).sum()))

    def _unit(self, size: float) -> float:
        """For a quadratic penalty of this size there. A norm needs twice as much."""
        weights = self.problem.ridge_weights
        return self.problem.alpha * (float(np.vdot(weights, weights)) / size if size else 1.0)

    def values(self, W: Floats) -> Floats:
        """Each task's loss."""
        return self._evaluate(W, with_gradient=False)[0]

    def total(self, task_weights: Floats | float = 1.0) -> Smooth:
        """Σ_t weight_t L_t, of stacked matrices whose sum is W."""

        def value(parts: Floats) -> float:
            return float(np.sum(task_weights * self.values(parts.sum(axis=0))))

        def value_and_gradient(parts: Floats) -> tuple[float, Floats]:
            values, gradient = self._evaluate(parts.sum(axis=0), with_gradient=True)
            every_part = np.broadcast_to(task_weights * gradient, parts.shape)
            return float(np.sum(task_weights * values)), every_part

        return Smooth(value, value_and_gradient, 1 / max(self.problem.grams.eigenvalues[-1], 1))

    def coefficients(self, W: Floats) -> tuple[Floats, Floats]:
        """`coef_` and `intercept_`. Rank scores get the mean and spread of their labels."""
        coef, intercepts = self.problem.coefficients(W * self.varying)
        slices = self.labels.task_slices()
        for task in np.flatnonzero(self._is_ranked):
            scores = self.X[self.labels.rows[slices[task]]] @ coef[task]
            slope, intercepts[task] = calibration(scores, self.labels.values[slices[task]])
            coef[task] *= slope
        return coef, intercepts

    def _evaluate(self, W: Floats, *, with_gradient: bool) -> tuple[Floats, Floats]:
        values, gradient = np.zeros(W.shape[1]), np.zeros_like(W)
        if self._is_squared.any():
            # ‖y − Xw‖² = yᵀy + wᵀ(Gw − 2c)
            grams = self.problem.grams
            rotated = grams.basis.T @ W
            excess = grams.apply(rotated) - grams.cross
            fit = np.einsum("dt,dt->t", rotated, excess - grams.cross)
            values += self._is_squared * (self._energies + fit)
            if with_gradient:
                gradient += grams.basis @ (excess * (2.0 * self._is_squared))
        if self._rank is not None:
            rank_values, slopes = self._rank.evaluate(W)
            values += rank_values
            if with_gradient:
                gradient += self._rank.gradient(slopes)
        return values, gradient


class ReusesWork:
    """Gives an estimator with `warm_start` a store that lasts while its data stay the same.

    List it before the scikit-learn base class. Copies and pickles leave the store behind, as
    it holds training data.
    """

    warm_start: bool

    def _store_for(self, X: Floats, labels: Labels, *settings: object) -> dict[str, Any]:
        if not self.warm_start:
            return {}
        digest = hashlib.sha256(repr((X.shape, labels.shape, settings)).encode())
        for array in (X, labels.rows, labels.tasks, labels.values):
            digest.update(np.ascontiguousarray(array).data)
        if getattr(self, "_store", {}).get("data") != digest.digest():
            self._store: dict[str, Any] = {"data": digest.digest()}
        return self._store

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_store"}


Grid = dict[str, tuple[Any, ...]]


@dataclass(eq=False, repr=False)
class Rival(ReportsSolver, MultiTaskRegressor):
    """A subclass is a dataclass, whose fields are its parameters, and implements `_fit` or `fit`.

    Attributes
    ----------
    GRID : the values of the hyper-parameters that tuning tries.
    POSITIVE : the parameters that must be above 0. Other numbers may be 0, and counts start at 1.
    REMEDY : what to do if the solver does not converge.
    """

    GRID: ClassVar[Grid]
    POSITIVE: ClassVar[tuple[str, ...]] = ()
    REMEDY: ClassVar[str] = "Raise max_iter."

    def fit(self, X: ArrayLike, Y: Any, *, callback: Callback | None = None) -> Self:
        self._check_parameters()
        monitor = Monitor(callback)
        self.report_ = monitor.report(self._fit(*self._validate_training(X, Y), monitor))
        self.report_.warn_unless_converged(type(self).__name__, self.REMEDY)
        return self

    def _check_parameters(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                check_count(field.name, value)
            elif field.type is float:
                check_number(field.name, value, positive=field.name in self.POSITIVE)

    def _fit(self, X: Floats, labels: Labels, monitor: Monitor) -> StopReason:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRival(ReusesWork, LinearMultiTaskRegressor, Rival):
    """A subclass implements `_solve`. Its loss is squared, unless it has the parameter `loss`.

    Attributes
    ----------
    weights_ : (features, tasks) W, between z-scored features and labels.
    penalties_ : the objective's weights by name, after scaling to the data.
    """

    REMEDY = "Raise max_iter or the penalty."

    max_iter: int = 3000
    tol: float = 0.05
    warm_start: bool = False

    def _fit(self, X: Floats, labels: Labels, monitor: Monitor) -> StopReason:
        names = loss_of_each_task(getattr(self, "loss", "squared"), labels.n_tasks)
        store = self._store_for(X, labels, names)
        if "losses" not in store:
            store["losses"] = TaskLosses(X, labels, names)
        self.weights_, stop_reason = self._solve(store["losses"], monitor)
        self.coef_, self.intercept_ = store["losses"].coefficients(self.weights_)
        return stop_reason

    def _solve(self, losses: TaskLosses, monitor: Monitor) -> tuple[Floats, StopReason]:
        raise NotImplementedError


class ConvexRival(LinearRival):
    """Minimises Σ_t L_t(w_t) plus one convex penalty for each of the parts that sum to W.

    Attributes
    ----------
    parts_ : (parts, features, tasks) those parts.
    """

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        """Set `penalties_`, and return each part's penalty."""
        raise NotImplementedError

    def _solve(self, losses: TaskLosses, monitor: Monitor) -> tuple[Floats, StopReason]:
        def record(parts: Floats, objective: float, residual: float) -> None:
            monitor.record(lambda: {"W": parts.sum(axis=0)}, objective=objective, residual=residual)

        penalties = self._penalise(losses)
        ridge = np.stack([losses.problem.ridge_weights / len(penalties)] * len(penalties))
        self.parts_, _, stop_reason = proximal_descent(
            losses.total(),
            on_parts(*penalties),
            losses.kept.get("parts", ridge),
            max_iter=self.max_iter,
            tol=self.tol,
            record=record,
        )
        losses.kept["parts"] = self.parts_
        return self.parts_.sum(axis=0), stop_reason
