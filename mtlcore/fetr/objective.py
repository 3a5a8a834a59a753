"""The poster's objective: its squared loss, its two precision matrices, and their sum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from mtlcore.base.arrays import Floats, row_chunks
from mtlcore.base.labels import Labels
from mtlcore.base.ridge import RidgePath
from mtlcore.base.solving import Monitor

_MOST_STACKED_CELLS = 2**25


class Grams(ABC):
    """Products with each task's Gram matrix G_t, in the eigenbasis of their mean.

    The penalty does not change when features are rotated, so the solvers stay in this basis,
    where a shared Gram matrix is diagonal.

    Attributes
    ----------
    basis, eigenvalues : the mean Gram matrix is basis · diag(eigenvalues) · basisᵀ.
    cross : (features, tasks) C, the columns X_tᵀ y_t.
    """

    basis: Floats
    eigenvalues: Floats
    cross: Floats
    label_energy: float

    @abstractmethod
    def apply(self, W: Floats) -> Floats:
        """The columns G_t w_t."""

    def loss(self, W: Floats) -> float:
        return self.label_energy + float(np.vdot(W, self.apply(W) - 2 * self.cross))

    def _fill_out(self, basis: Floats, eigenvalues: Floats, cross: Floats) -> None:
        """Complete a basis that leaves out the directions which no row reaches.

        W stays zero along those. They keep their coordinates, since the penalty counts them,
        but their columns of `basis` are left at zero.
        """
        idle = (basis.shape[0] - basis.shape[1], 0)
        self.basis, self.eigenvalues = np.pad(basis, [(0, 0), idle]), np.pad(eigenvalues, idle)
        self.cross = np.pad(cross, [idle, (0, 0)])

    def _diagonalise(self, mean_gram: Floats, cross: Floats, labels: Labels) -> None:
        eigenvalues, self.basis = np.linalg.eigh(mean_gram)
        self.eigenvalues = np.maximum(eigenvalues, 0)
        self.cross = self.basis.T @ cross
        self.label_energy = float(labels.values @ labels.values)


class SharedGrams(Grams):
    """Every task is labelled on every row."""

    def __init__(self, ridge: RidgePath, labels: Labels) -> None:
        self._fill_out(ridge.basis, ridge.eigenvalues, ridge.projected)
        self.label_energy = float(labels.values @ labels.values)

    def apply(self, W: Floats) -> Floats:
        return self.eigenvalues[:, None] * W


class StackedGrams(Grams):
    """A Gram matrix for each task."""

    def __init__(self, X: Floats, labels: Labels, centres: Floats) -> None:
        n_features = X.shape[1]
        stack = np.zeros((labels.n_tasks, n_features, n_features))
        cross = np.zeros((n_features, labels.n_tasks))
        for rows, tasks, values in labels.blocks():
            centred = X[rows] - centres[:, tasks[0]]
            stack[tasks], cross[:, tasks] = centred.T @ centred, centred.T @ values
        self._diagonalise(stack.mean(axis=0), cross, labels)
        self._stack = self.basis.T @ stack @ self.basis

    def apply(self, W: Floats) -> Floats:
        return (self._stack @ W.T[:, :, None])[:, :, 0].T


class RowGrams(Grams):
    """Multiplies by the rows themselves, where they are smaller than a Gram matrix a task."""

    def __init__(self, X: Floats, labels: Labels, centres: Floats) -> None:
        self._labels = labels
        self._starts = np.concatenate([[0], np.cumsum(labels.counts)])
        # Dense products are about this much faster a cell than gathered ones.
        self._is_dense = len(labels) * 20 > labels.shape[0] * labels.n_tasks
        tasks_on_row = np.bincount(labels.rows, minlength=len(X))
        total = (X.T * tasks_on_row) @ X - (centres * labels.counts) @ centres.T
        self._diagonalise(total / labels.n_tasks, self._sum_rows(X, labels.values), labels)
        self._X, self._centres = X @ self.basis, self.basis.T @ centres

    def apply(self, W: Floats) -> Floats:
        offsets = np.einsum("dt,dt->t", self._centres, W)
        # Centred fits sum to zero over a task, so the rows need no centring on the way back.
        return self._sum_rows(self._X, self._fitted(W) - offsets[self._labels.tasks])

    def _fitted(self, W: Floats) -> Floats:
        rows, tasks = self._labels.rows, self._labels.tasks
        if self._is_dense:
            return (self._X @ W)[rows, tasks]
        return np.concatenate(
            [
                np.einsum("kd,kd->k", self._X[rows[cells]], W.T[tasks[cells]])
                for cells in row_chunks(len(rows), len(W))
            ]
        )

    def _sum_rows(self, X: Floats, cell_values: Floats) -> Floats:
        shape = self._labels.shape[::-1]
        by_task = csr_array((cell_values, self._labels.rows, self._starts), shape=shape)
        return ((by_task.toarray() if self._is_dense else by_task) @ X).T


class SpanGrams(Grams):
    """Works in the span of the rows, where they are fewer than the features."""

    def __init__(self, X: Floats, labels: Labels, centres: Floats) -> None:
        span, triangle = np.linalg.qr(X.T)
        self._within = make_grams(triangle.T, labels, span.T @ centres)
        self.label_energy = self._within.label_energy
        self._fill_out(span @ self._within.basis, self._within.eigenvalues, self._within.cross)

    def apply(self, W: Floats) -> Floats:
        n_idle = len(W) - len(self._within.cross)
        return np.pad(self._within.apply(W[n_idle:]), [(n_idle, 0), (0, 0)])


def make_grams(X: Floats, labels: Labels, centres: Floats) -> Grams:
    """The cheapest form for tasks on different rows.

    Task t's rows are X − centres[:, t]. The centres are either all zero, or the means of each
    task's rows, and then each task's labels must be centred too.
    """
    n_features = X.shape[1]
    if len(X) < n_features:
        return SpanGrams(X, labels, centres)
    stacked_cells = labels.n_tasks * n_features**2
    if stacked_cells <= min(_MOST_STACKED_CELLS, max(len(labels) * n_features, 2**17)):
        return StackedGrams(X, labels, centres)
    return RowGrams(X, labels, centres)


# WᵀW's eigenvalues are several times quicker than an SVD, and accurate over this range.
_SAFE_RANGE = 1e6


@dataclass(frozen=True, eq=False)
class Precision:
    """A matrix with eigenvalues `values` on the columns of `vectors`, and `rest` elsewhere."""

    vectors: Floats
    values: Floats
    rest: float

    @classmethod
    def isotropic(cls, size: int, value: float) -> "Precision":
        return cls(np.empty((size, 0)), np.empty(0), value)

    @property
    def size(self) -> int:
        return len(self.vectors)

    @property
    def eigenvalues(self) -> Floats:
        """All of them, in ascending order."""
        return np.sort(np.append(self.values, np.full(self.size - len(self.values), self.rest)))

    @property
    def is_isotropic(self) -> bool:
        """Whether this is a multiple of the identity, which shows no relationship."""
        return bool(self.eigenvalues[-1] <= self.eigenvalues[0] * (1 + 1e-3))

    def log_determinant(self) -> float:
        return float(np.log(self.eigenvalues).sum())

    def inverse(self) -> "Precision":
        return Precision(self.vectors, 1 / self.values, 1 / self.rest)

    def times(self, W: Floats) -> Floats:
        return self.rest * W + (self.vectors * (self.values - self.rest)) @ (self.vectors.T @ W)

    def rotated(self, basis: Floats) -> "Precision":
        return replace(self, vectors=basis @ self.vectors)

    def to_dense(self) -> Floats:
        dense = (self.vectors * (self.values - self.rest)) @ self.vectors.T
        dense[np.diag_indices(self.size)] += self.rest
        return dense


def best_precision(W: Floats, other: Precision, lower: float, upper: float) -> Precision:
    """The poster's Σ step: minimise tr(Σ W other Wᵀ) − m log|Σ| for W with m columns."""
    spread, vectors = np.linalg.eigh(W @ other.times(W.T))
    m = W.shape[1]
    # The floor makes m/ν equal u at ν = 0.
    return Precision(vectors, np.clip(m / np.maximum(spread, m / upper), lower, upper), upper)


def joint_precisions(W: Floats, lower: float, upper: float) -> tuple[Precision, Precision]:
    """Both Σ at once, in closed form: they share W's singular vectors.

    On a singular value s, the two eigenvalues matter to the trace only through their product
    p. The smaller matrix has the larger weight on its log-determinant, so it takes as much of
    p as the bounds allow.
    """
    few, many = sorted(W.shape)
    # Directions with less than this stay at p = u², like those outside W's range.
    U, squares, V = _singular_above(W, few / upper**2)
    product = np.clip(np.clip(lower * upper, few / squares, many / squares), lower**2, upper**2)
    high = np.sqrt(product) if few == many else np.minimum(upper, product / lower)
    low = product / high
    features, tasks = (low, high) if len(W) == many else (high, low)
    return Precision(U, features, upper), Precision(V, tasks, upper)


def _singular_above(W: Floats, least: float) -> tuple[Floats, Floats, Floats]:
    """(U, s², V) for the singular values with s² above `least`."""
    if len(W) < W.shape[1]:
        return _singular_above(W.T, least)[::-1]
    if np.vdot(W, W) > _SAFE_RANGE * least:
        U, s, Vt = np.linalg.svd(W, full_matrices=False)
        kept = s**2 > least
        return U[:, kept], s[kept] ** 2, Vt[kept].T
    squares, V = np.linalg.eigh(W.T @ W)
    squares, V = squares[squares > least], V[:, squares > least]
    return W @ (V / np.sqrt(squares)), squares, V


def flip_flop_precision(W: Floats, other: Precision, epsilon: float = 1e-3) -> Precision:
    """MTFRL's step in place of `best_precision`: Σ = (W other Wᵀ / m + εI)⁻¹."""
    spread, vectors = np.linalg.eigh(W @ other.times(W.T) / W.shape[1])
    return Precision(vectors, 1 / (np.maximum(spread, 0) + epsilon), 1 / epsilon)


@dataclass(frozen=True, eq=False)
class State:
    """W (features × tasks), Σ1 and Σ2."""

    W: Floats
    features: Precision
    tasks: Precision

    def couple(self, W: Floats) -> Floats:
        """Σ1 W Σ2."""
        return self.features.times(self.tasks.times(W.T).T)

    def penalty(self) -> float:
        """tr(Σ1 W Σ2 Wᵀ) − m log|Σ1| − d log|Σ2|."""
        d, m = self.W.shape
        volume = m * self.features.log_determinant() + d * self.tasks.log_determinant()
        return float(np.vdot(self.W, self.couple(self.W))) - volume

    def rotated(self, basis: Floats) -> "State":
        return State(basis @ self.W, self.features.rotated(basis), self.tasks)

    def matrices(self) -> dict[str, Floats]:
        return {
            "W": self.W,
            "feature_covariance": self.features.inverse().to_dense(),
            "task_covariance": self.tasks.inverse().to_dense(),
        }


@dataclass(frozen=True, eq=False)
class Objective:
    """‖Y − XW‖² + η‖W‖² + ρ tr(Σ1 W Σ2 Wᵀ) − ρ(m log|Σ1| + d log|Σ2|), with l ⪯ Σ ⪯ u."""

    grams: Grams
    eta: float
    rho: float
    lower: float
    upper: float

    @property
    def starting_eigenvalue(self) -> float:
        return float(np.clip(1, self.lower, self.upper))

    def value(self, state: State) -> float:
        ridge = self.eta * float(np.vdot(state.W, state.W))
        return self.grams.loss(state.W) + ridge + self.rho * state.penalty()

    def curvature(self, state: State, W: Floats) -> Floats:
        """The left side of the W step's equation (G + ηI) W + ρ Σ1 W Σ2 = C."""
        return self.grams.apply(W) + self.eta * W + self.rho * state.couple(W)

    def gradient(self, state: State) -> Floats:
        return 2 * (self.curvature(state, state.W) - self.grams.cross)

    def residual(self, state: State) -> float:
        """The gradient's norm, as a share of its norm at W = 0."""
        at_zero = 2 * np.linalg.norm(self.grams.cross)
        return float(np.linalg.norm(self.gradient(state)) / at_zero) if at_zero else 0.0

    def record(self, monitor: Monitor, state: State, value: float) -> float:
        """Add an iteration to the history, and return its residual."""
        residual = self.residual(state)
        monitor.record(
            lambda: state.rotated(self.grams.basis).matrices(), objective=value, residual=residual
        )
        return residual
