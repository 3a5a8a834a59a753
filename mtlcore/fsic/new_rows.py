"""Refining rows that the solver did not see."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.labels import Scaling
from mtlcore.base.parts import InnerPart, Part
from mtlcore.base.solving import Progress, no_progress
from mtlcore.fsic.criterion import Dependence, Fences, Kernels
from mtlcore.fsic.solvers import Objective

_TOLERANCE = 1e-3
_MOST_STEPS = 200

# Nodes × tasks. Below this, float64 costs little, and keeps results equal to the last digits
# however rows are batched.
_MOST_FOR_FLOAT64 = 100


@dataclass(frozen=True, eq=False)
class RowRefinement:
    """What the objective asks of one row, with the fitted rows' statistics frozen.

    A row s moves to the f that minimises ‖f − s‖² + cᵀAc, where c = K(f) − μ. At the
    objective's minimum, every fitted row is a stationary point of this.
    """

    kernels: Kernels
    coupling: Floats
    kernel_means: Floats

    @classmethod
    def freeze(cls, objective: Objective, point: Dependence, *, converged: bool) -> "RowRefinement":
        n_tasks, n_rows = objective.S.shape
        G = objective.penalty_slope(point.fsic) / (n_tasks - 1)
        strength = n_rows / (n_rows - 1)
        if not converged:
            # The solver stopped short, so move new rows only as far as it moved its own.
            move = point.F - objective.S
            moved, asked = np.vdot(move, move), -n_rows / 2 * np.vdot(move, point.gradient(G))
            strength *= moved / asked if asked > moved else 1
        dtype = objective.dtype if objective.kernels.nodes.size > _MOST_FOR_FLOAT64 else np.float64
        coupling = (strength * point.coupling(G)).astype(dtype)
        return cls(objective.kernels, coupling, point.kernel_means.astype(dtype))

    def refine(self, S: Floats, progress: Progress = no_progress) -> Floats:
        """Refine z-scored predictions (tasks × rows). No row's result depends on another row."""
        F = np.empty_like(S)
        size = self.kernels.nodes.size
        for rows in row_chunks(S.shape[1], size, cells=max(2**17, 256 * size)):
            progress("Refining predictions", rows.start / S.shape[1])
            F[:, rows] = self._minimise(np.ascontiguousarray(S[:, rows]))
        return F

    def _evaluate(self, F: Floats, S: Floats) -> tuple[Floats, Floats]:
        """Each row's value, and its gradient."""
        K, offsets = self.kernels.evaluate(F, self.coupling.dtype)
        slopes = np.multiply(offsets, K, out=offsets)
        K -= self.kernel_means
        B = self.kernels.couple(self.coupling, K)
        move = F - S
        values = _column_dots(move, move) + np.einsum("pik,pik->k", B, K)
        return values, 2 * move + self.kernels.pull(B, slopes)

    def _minimise(self, S: Floats) -> Floats:
        """Barzilai–Borwein steps, each row with its own length and its own line search."""
        F = S.copy()
        values, gradients = self._evaluate(F, S)
        lengths = np.full(len(values), 0.5)
        rounding = 10 * len(S) * np.finfo(self.coupling.dtype).eps
        for _ in range(_MOST_STEPS):
            squares = _column_dots(gradients, gradients)
            rows = np.flatnonzero(squares > 4 * len(S) * _TOLERANCE**2)
            if len(rows) == 0:
                break
            moves = -lengths[rows] * gradients[:, rows]
            new_values, new_gradients = self._evaluate(F[:, rows] + moves, S[:, rows])
            accepted = new_values <= values[rows] - 1e-4 * lengths[rows] * squares[rows] + rounding

            changes = new_gradients - gradients[:, rows]
            curvatures = _column_dots(moves, changes)
            secant = curvatures / np.maximum(_column_dots(changes, changes), 1e-300)
            next_lengths = np.where(curvatures > 0, secant, 2 * lengths[rows])
            lengths[rows] = np.where(accepted, np.minimum(next_lengths, 4), lengths[rows] / 3)

            rows = rows[accepted]
            F[:, rows] += moves[:, accepted]
            values[rows], gradients[:, rows] = new_values[accepted], new_gradients[:, accepted]
        return F


@dataclass(frozen=True, eq=False)
class FrozenRefiner:
    """All that a fitted refiner needs for new rows, as plain arrays that a model file can hold."""

    fences: Fences
    varying: Mask
    scaling: Scaling
    rows: RowRefinement | None

    def refine(self, S: Floats, progress: Progress = no_progress) -> Floats:
        """Refine predictions (rows × tasks) in their own units."""
        refined = S.copy()
        if self.rows is not None:
            cells = np.ix_(~self.fences.outside(S), self.varying)
            Z = self.scaling.apply(S[cells]).T
            refined[cells] += (self.rows.refine(Z, progress) - Z).T * self.scaling.scale
        return refined


class Refined(Part, frozen=True, tag="refined"):
    """Another part's predictions, each task's refined by its own refiner.

    Attributes
    ----------
    refiner_of : each task's position among the refiners, or −1 to leave it as it is.
    """

    inner: InnerPart
    refiners: list[FrozenRefiner]
    refiner_of: Indices

    @property
    def n_tasks(self) -> int:
        return len(self.refiner_of)

    def predict(self, X: Floats, progress: Progress = no_progress) -> Floats:
        return self.refine(self.inner.predict(X), progress)

    def refine(self, S: Floats, progress: Progress = no_progress) -> Floats:
        """Refine the inner part's predictions. A row with a gap stays as it is."""
        F, complete = S.copy(), ~np.isnan(S).any(axis=1)
        for number, refiner in enumerate(self.refiners):
            tasks = self.refiner_of == number
            F[np.ix_(complete, tasks)] = refiner.refine(S[complete], progress)[:, tasks]
        return F


def _column_dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("ik,ik->k", A, B)
