"""The joint Gaussian process of some tasks: cov(y_is, y_jt) = Ω_st k(x_i, x_j) + Ψ_st [i = j]."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mtlcore.base.chunks import fair_rows, row_chunks
from mtlcore.base.solving import Progress, part_of
from mtlcore.data.arrays import Floats, Indices, Mask
from mtlcore.data.labels import Labels
from mtlcore.fetr.conjugate_gradients import conjugate_gradients
from mtlcore.joint.conditioning import KnownCells, Precisions, condition
from mtlcore.joint.covariances import fit_covariances
from mtlcore.joint.kernel import Kernel, fit_kernel
from mtlcore.joint.rows import Table

MOST_CENTRES = 1000
_FEW_ROWS = 300
_ERROR_LEFT = 1e-4
_MOST_STEPS = 300
# Small problems are solved to rounding, and large ones until more would not show.
_WORK_FOR_EXACT = 10**6


class Estimate(NamedTuple):
    """Predictions, and numbers that grow as their squared errors do."""

    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Process:
    """The posterior, on a Nyström basis z(x) = k(x, centres) · projection.

    The weights are exact for that basis. Their uncertainty is that of a table whose gaps are
    spread evenly, which is exact where there are none.

    Attributes
    ----------
    axes, gains, spectrum : weight (k, t) along column t of `axes` has the posterior variance
        1 / (spectrum_k + 1 / gains_t).
    fitted : (rows, tasks) the training rows' f.
    """

    kernel: Kernel
    omega: Floats
    psi: Floats
    centres: Floats
    projection: Floats
    weights: Floats
    axes: Floats
    gains: Floats
    spectrum: Floats
    fitted: Floats

    def prior(self, X: Floats, is_seen: Mask) -> tuple[Floats, Floats]:
        """Each row's f, and its variance along the axes. A seen row's is as if it were new."""
        Z = self.kernel(X, self.centres) @ self.projection
        f = Z @ self.weights
        Z **= 2
        spread = Z @ (1 / (self.spectrum[:, None] + 1 / self.gains))
        spread[is_seen] /= np.maximum(1 - spread[is_seen], 1e-9)
        beyond = np.maximum(self.kernel.diagonal(X) - Z.sum(axis=1), 0)
        return f, spread + beyond[:, None] * self.gains

    def covariances(self, spread: Floats) -> Floats:
        """(rows, tasks, tasks): the covariance of each row's errors."""
        scaled = (spread[:, None, :] * self.axes).reshape(-1, len(self.axes))
        return (scaled @ self.axes.T).reshape(len(spread), *self.psi.shape) + self.psi

    def alone(self, f: Floats, spread: Floats) -> Estimate:
        return Estimate(f, spread @ self.axes.T**2 + np.diag(self.psi))

    def given(
        self, f: Floats, spread: Floats, known: Floats, seen: Indices, wanted: slice
    ) -> Estimate:
        """The wanted tasks, given known cells. `seen` has a training row's position, or −1."""
        shifts, variances = condition(self.covariances(spread), known - f, wanted)
        means, is_seen = f[:, wanted] + shifts, seen >= 0
        # A training row's labels have moved f already, and what is left of them is noise.
        fitted, own = self.fitted[seen[is_seen]], known[is_seen]
        noise = KnownCells(~np.isnan(own)).solve(self.psi, own - fitted) @ self.psi
        means[is_seen] = (fitted + noise)[:, wanted]
        return Estimate(means, variances)


def fit_process(
    table: Table, shown: list[Mask], rng: np.random.Generator, progress: Progress
) -> tuple[Process, Estimate, Estimate]:
    """The process, and its held-out predictions: alone, and given the cells that are shown.

    Without `shown` the tasks are unrelated. The kernel, Ω and Ψ have enough entries to flatter
    the rows that chose them, so in a small table each share of the folds has a fit of its own.
    """
    everything, folds = np.arange(len(table.X)), table.folds
    n_shares = min(len(folds), 5 if len(table.X) <= _FEW_ROWS else 3) * table.is_small
    shares = np.array_split(np.arange(len(folds)), n_shares) if n_shares else []
    step = partial(part_of, progress, "", n_parts=len(shares) + 2)
    final, system = _fit(table, everything, bool(shown), rng, step(0))
    alone, given = (Estimate(final.fitted.copy(), np.ones_like(table.Y)) for _ in range(2))
    process = final
    for number, share in enumerate(shares or [np.arange(len(folds))], 1):
        if shares:
            rest = reduce(np.intersect1d, (folds[fold][0] for fold in share))
            process, system = _fit(table, rest, bool(shown), rng, step(number), weighs=False)
        for position, (train, held_out) in enumerate(folds[fold] for fold in share):
            step(number)("", 1 if shares else position / len(share))
            alone.means[held_out] = (system.Z @ system.solve(train))[held_out]
            _try_out(process, table, held_out, shown, alone, given)
    return final, alone, given


def _fit(
    table: Table,
    rows: Indices,
    shared: bool,
    rng: np.random.Generator,
    progress: Progress,
    weighs: bool = True,
) -> tuple[Process, "_System"]:
    """Choose the kernel, Ω and Ψ on these rows, and prepare the system of all rows."""
    X, Y = table.X, table.Y
    rows = rows[fair_rows(Labels.from_dense(Y[rows]), MOST_CENTRES, rng)]
    kernel, amplitudes, noises = fit_kernel(X[rows], Y[rows], part_of(progress, "", 0, 4))
    centres = X[fair_rows(Labels.from_dense(Y), MOST_CENTRES, rng)]
    omega, psi = np.diag(amplitudes), np.diag(noises)
    if shared:
        K, step = kernel(X[rows], X[rows]), part_of(progress, "", 1, 4)
        omega, psi = fit_covariances(K, Y[rows], amplitudes, noises, rng, step)
    spectrum, U = np.linalg.eigh(kernel(centres, centres))
    kept = spectrum > 1e-13 * spectrum[-1]
    projection = U[:, kept] / np.sqrt(spectrum[kept])
    if len(centres) == len(X):
        Z, spectrum = U[:, kept] * np.sqrt(spectrum[kept]), spectrum[kept]
    else:
        step = part_of(progress, "", 2, 4)
        Z, projection, spectrum = _orthogonal_basis(kernel, X, centres, projection, step)

    precisions = Precisions(KnownCells(~np.isnan(Y)), psi)
    # Along the axes the mean P is the identity, and Ω is diagonal.
    root = np.linalg.cholesky(omega)
    gains, turn = np.linalg.eigh(root.T @ precisions.total() @ root / len(X))
    gains, mixing = np.maximum(gains, 1e-12), root @ turn
    system = _System(Z, spectrum, precisions, np.nan_to_num(Y), mixing, gains)
    weights = np.zeros((len(spectrum), len(psi)))
    if weighs:
        weights = system.solve(np.arange(len(X)), is_final=True)
    axes = mixing / np.sqrt(gains)
    fitted = Z @ weights
    return Process(
        kernel, omega, psi, centres, projection, weights, axes, gains, spectrum, fitted
    ), system


def _try_out(
    process: Process,
    table: Table,
    held_out: Indices,
    shown: list[Mask],
    alone: Estimate,
    given: Estimate,
) -> None:
    """Fill in these rows' tried cells, from their held-out f in `alone`."""
    held_out = held_out[table.tried[held_out].any(axis=1)]
    for chunk in row_chunks(len(held_out), max(process.psi.size, MOST_CENTRES)):
        rows = held_out[chunk]
        f, spread = alone.means[rows], process.prior(table.X[rows], rows >= 0)[1]
        alone.variances[rows] = process.alone(f, spread).variances
        covariances, residuals = process.covariances(spread), table.Y[rows] - f
        for task, cells in enumerate(shown):
            own = table.tried[rows, task]
            visible = np.where(cells[rows[own]], residuals[own], np.nan)
            shifts, variances = condition(covariances[own], visible, slice(task, task + 1))
            given.means[rows[own], task] = f[own, task] + shifts[:, 0]
            given.variances[rows[own], task] = variances[:, 0]


def _orthogonal_basis(
    kernel: Kernel, X: Floats, centres: Floats, projection: Floats, progress: Progress
) -> tuple[Floats, Floats, Floats]:
    """Z, turned so that ZᵀZ is diagonal; the projection that gives it; and that diagonal."""
    Z, chunks = np.empty((len(X), projection.shape[1])), list(row_chunks(len(X), len(centres)))
    for rows in chunks:
        progress("", rows.start / len(X))
        Z[rows] = kernel(X[rows], centres) @ projection
    spectrum, turn = np.linalg.eigh(Z.T @ Z)
    for rows in chunks:
        progress("", 1)
        Z[rows] = Z[rows] @ turn
    return Z, projection @ turn, np.maximum(spectrum, 0)


class _System(NamedTuple):
    """Σ_i z_i z_iᵀ W P_i + W Ω⁻¹ = Σ_i z_i y_iᵀ P_i, for W = V · mixingᵀ, whose V has prior I."""

    Z: Floats
    spectrum: Floats
    precisions: Precisions
    Y: Floats
    mixing: Floats
    gains: Floats

    def solve(self, rows: Indices, is_final: bool = False) -> Floats:
        """W from these rows. It starts from zero, so that it owes nothing to the others."""
        Z, is_used = self.Z, np.zeros((len(self.Z), 1))
        is_used[rows] = 1

        def gather(values: Floats) -> Floats:
            return Z.T @ (self.precisions.times(values) * is_used @ self.mixing)

        diagonal = np.outer(self.spectrum * is_used.mean(), self.gains) + 1
        target = gather(self.Y)
        is_exact = is_final and Z.size * len(self.gains) <= _WORK_FOR_EXACT
        # The error that is left counts in posterior variances, so it suits any level of noise.
        left = 1e-16 if is_exact else _ERROR_LEFT * len(rows)
        V = conjugate_gradients(
            lambda V: gather(Z @ (V @ self.mixing.T)) + V,
            target,
            np.zeros_like(target),
            max_steps=2000 if is_exact else _MOST_STEPS,
            reduction=max(np.sqrt(left / (np.vdot(target, target / diagonal) + left)), 1e-12),
            precondition=lambda residual: residual / diagonal,
        )
        return V @ self.mixing.T
