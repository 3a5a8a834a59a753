"""Refining rows that the solver did not see."""

from dataclasses import dataclass, replace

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

# ‖f − s‖² alone has a curvature of 2. Plain steps grow in number with the largest, to hundreds.
_STIFF = 8
_MEMORY = 2


@dataclass(frozen=True, eq=False)
class RowRefinement:
    """What the objective asks of one row, with the fitted rows' statistics frozen.

    A row s moves to the f that minimises ‖f − s‖² + cᵀAc, where c = K(f) − μ. At the
    objective's minimum, every fitted row is a stationary point of this.

    Attributes
    ----------
    is_stiff : whether some tasks are held far more firmly than others, as at a large λ1.
    """

    kernels: Kernels
    coupling: Floats
    kernel_means: Floats
    is_stiff: bool = False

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
        rows = cls(objective.kernels, coupling, point.kernel_means.astype(dtype))
        # On a grid a row has many minima, and the way down decides which one it reaches.
        if objective.kernels.locations == "grid":
            return rows
        usual = np.median(rows._curvatures(point.slopes).max(axis=0))
        return replace(rows, is_stiff=bool(usual > _STIFF))

    def refine(self, S: Floats, progress: Progress = no_progress) -> Floats:
        """Refine z-scored predictions (tasks × rows). No row's result depends on another row."""
        size = self.kernels.nodes.size
        copies: Indices | slice = slice(None)
        if size > _MOST_FOR_FLOAT64:
            # Features with few values make many rows alike, and those are refined once.
            as_bytes = np.ascontiguousarray(S.T).view(f"V{len(S) * S.itemsize}")[:, 0]
            _, firsts, copies = np.unique(as_bytes, return_index=True, return_inverse=True)
            S = S[:, firsts]
        F, minimise = np.empty_like(S), self._minimise_stiff if self.is_stiff else self._minimise
        for rows in row_chunks(S.shape[1], size, cells=max(2**17, 256 * size)):
            progress("Refining predictions", rows.start / S.shape[1])
            F[:, rows] = minimise(np.ascontiguousarray(S[:, rows]))
        return F[:, copies]

    def _evaluate(self, F: Floats, S: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's value, its gradient, and the kernels' slopes."""
        K, offsets = self.kernels.evaluate(F, self.coupling.dtype)
        slopes = np.multiply(offsets, K, out=offsets)
        K -= self.kernel_means
        B = self.kernels.couple(self.coupling, K)
        move = F - S
        values = _column_dots(move, move) + np.einsum("pik,pik->k", B, K)
        return values, 2 * move + self.kernels.pull(B, slopes), slopes

    def _curvatures(self, slopes: Floats) -> Floats:
        """The diagonal of each row's Gauss–Newton Hessian (tasks × rows), at paired locations."""
        own = np.einsum("pii->ip", self.coupling) * (8 / self.kernels.widths[:, None] ** 2)
        pulls = own.astype(slopes.dtype)[:, None, :] @ np.square(slopes).transpose(1, 0, 2)
        return 2 + np.maximum(pulls[:, 0], 0)

    def _rounding(self) -> float:
        """By how much a row's value may seem to rise on a step that lowers it."""
        return float(10 * len(self.kernels.widths) * np.finfo(self.coupling.dtype).eps)

    def _minimise_stiff(self, S: Floats) -> Floats:
        """L-BFGS for each row, which starts from the Hessian's diagonal.

        Beside its diagonal the Hessian has about one direction for each cluster of tasks, so a
        dozen steps do. Rows leave the arrays as they finish.
        """
        refined, rows, F = S.copy(), np.arange(S.shape[1]), S.copy()
        values, gradients, slopes = self._evaluate(F, S)
        curvatures, lengths = self._curvatures(slopes), np.ones(len(rows))
        # Each move with its change of gradient, newest first, scaled to a product of 1 or else 0.
        pairs = np.zeros((_MEMORY, 2, *S.shape))
        for _ in range(_MOST_STEPS):
            if not (goes_on := _are_unfinished(gradients)).all():
                refined[:, rows] = F
                rows, S, F, values, gradients, curvatures, lengths, pairs = (
                    each.compress(goes_on, axis=-1)
                    for each in (rows, S, F, values, gradients, curvatures, lengths, pairs)
                )
            if len(rows) == 0:
                break
            moves = -lengths * _apply_inverse_hessians(gradients, curvatures, pairs)
            new_values, new_gradients, slopes = self._evaluate(F + moves, S)
            fall = 1e-4 * _column_dots(moves, gradients)
            accepted = new_values <= values + fall + self._rounding()

            changes = new_gradients - gradients
            products = _column_dots(moves, changes)
            is_kept = accepted & (products > 0)
            np.copyto(pairs[1:], pairs[:-1], where=is_kept)
            np.divide([moves, changes], np.sqrt(np.abs(products)), out=pairs[0], where=is_kept)

            lengths = np.where(accepted, 1, lengths / 3)
            np.add(F, moves, out=F, where=accepted)
            np.copyto(values, new_values, where=accepted)
            np.copyto(gradients, new_gradients, where=accepted)
            np.copyto(curvatures, self._curvatures(slopes), where=accepted)
        refined[:, rows] = F
        return refined

    def _minimise(self, S: Floats) -> Floats:
        """Barzilai–Borwein steps, each row with its own length and its own line search."""
        F = S.copy()
        values, gradients, _ = self._evaluate(F, S)
        lengths = np.full(len(values), 0.5)
        for _ in range(_MOST_STEPS):
            rows = np.flatnonzero(_are_unfinished(gradients))
            if len(rows) == 0:
                break
            moves = -lengths[rows] * gradients[:, rows]
            new_values, new_gradients, _ = self._evaluate(F[:, rows] + moves, S[:, rows])
            fall = 1e-4 * _column_dots(moves, gradients[:, rows])
            accepted = new_values <= values[rows] + fall + self._rounding()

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


def _are_unfinished(gradients: Floats) -> Mask:
    return _column_dots(gradients, gradients) > 4 * len(gradients) * _TOLERANCE**2


def _apply_inverse_hessians(gradients: Floats, diagonals: Floats, pairs: Floats) -> Floats:
    """L-BFGS's two loops, for all rows at once."""
    result, shares = gradients.copy(), []
    for moves, changes in pairs:
        shares.append(_column_dots(moves, result))
        result -= shares[-1] * changes
    result /= diagonals
    for moves, changes in pairs[::-1]:
        result += (shares.pop() - _column_dots(changes, result)) * moves
    return result


def _column_dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("ik,ik->k", A, B)
