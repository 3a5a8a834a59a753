"""The joint Gaussian process of some tasks: cov(y_is, y_jt) = Ω_st k(x_i, x_j) + Ψ_st [i = j]."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from mtlcore.base.arrays import Floats, Indices, Mask, nonzero_spectrum, row_chunks
from mtlcore.base.conditioning import KnownCells, Precisions, condition, residual_covariance
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.solving import Progress, part_of
from mtlcore.fetr.solvers import conjugate_gradients
from mtlcore.models.joint.kernel import Kernel, fit_kernel
from mtlcore.models.joint.training_rows import TrainingTable
from mtlcore.validation.intervals import Estimate

_ITERATIONS = 75
_PRIOR_ROWS = 2


def fit_covariances(
    K: Floats,
    Y: Floats,
    amplitudes: Floats,
    noises: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """The tasks' covariance and the noise's, starting from those of unrelated tasks."""
    known, n_tasks = ~np.isnan(Y), Y.shape[1]
    spectrum, U = np.linalg.eigh(K)
    spectrum = np.maximum(spectrum, 0)
    priors = omega, psi = np.diag(amplitudes), np.diag(noises)
    cells = KnownCells(known)
    filled = Y if known.all() else _first_draw(K, Y, noises / amplitudes, rng)
    total, n_averaged = np.zeros((2, n_tasks, n_tasks)), 2 * _ITERATIONS // 3
    for iteration in range(_ITERATIONS):
        progress("", iteration / _ITERATIONS)
        rotated = U.T @ filled
        for _ in range(2):
            omega, psi = _update(rotated, spectrum, omega, psi, priors)
        if iteration >= _ITERATIONS - n_averaged:
            total += omega, psi
        if not known.all():
            gains, B = eigh(omega, psi)
            signal = np.outer(spectrum, np.maximum(gains, 0))
            share, back = signal / (signal + 1), B.T @ psi
            F = U @ ((rotated @ B * share + np.sqrt(share) * rng.normal(size=Y.shape)) @ back)
            drawn = F + rng.normal(size=Y.shape) @ back
            filled = drawn + cells.solve(psi, Y - drawn) @ psi
    return total[0] / n_averaged, total[1] / n_averaged


def _first_draw(K: Floats, Y: Floats, ridges: Floats, rng: np.random.Generator) -> Floats:
    """Y with its gaps drawn around each task's own process, as its leave-one-out errors suggest.

    Where noise is small the chain hardly moves the gaps, so they must start out related.
    """
    known, means = ~np.isnan(Y), np.empty_like(Y)
    for task, rows in enumerate(known.T):
        inverse = np.linalg.inv(K[np.ix_(rows, rows)] + ridges[task] * np.eye(rows.sum()))
        weights = inverse @ Y[rows, task]
        means[:, task] = K[:, rows] @ weights
        means[rows, task] = Y[rows, task] - weights / np.diag(inverse)
    covariance = residual_covariance(Y - means)
    drawn = means + rng.normal(size=Y.shape) @ np.linalg.cholesky(covariance).T
    return np.where(known, Y, drawn + KnownCells(known).solve(covariance, Y - drawn) @ covariance)


def _update(
    rotated: Floats, spectrum: Floats, omega: Floats, psi: Floats, priors: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """One step for both, in the basis where Ψ is the identity and Ω is diagonal."""
    gains, B = eigh(omega, psi)
    gains, back = np.maximum(gains, 1e-12), B.T @ psi
    D = 1 / (np.outer(spectrum, gains) + 1)
    A = rotated @ B * D
    roots = np.sqrt(spectrum @ D + _PRIOR_ROWS / gains)
    N = (A * gains).T @ (A * gains * spectrum[:, None]) + _PRIOR_ROWS * B.T @ priors[0] @ B
    values, vectors = np.linalg.eigh(N * np.outer(roots, roots))
    half = (vectors * np.maximum(values, 0) ** 0.25).T / roots @ back
    scatter = back.T @ (A.T @ A + np.diag((1 - D).sum(axis=0))) @ back
    strength = _PRIOR_ROWS + len(psi)
    return half.T @ half, (scatter + strength * priors[1]) / (len(rotated) + strength)


MOST_CENTRES = 1000
_FEW_ROWS, _MOST_ROWS_FOR_OWN_SPREADS = 300, 20_000
_ERROR_LEFT = 1e-4
_MOST_STEPS = 300
# Small problems are solved to rounding, and large ones until more would not show.
_WORK_FOR_EXACT = 10**6


@dataclass(frozen=True, eq=False)
class Process:
    """The posterior, on a Nyström basis z(x) = k(x, centres) · projection.

    The weights are exact for that basis. Their uncertainty is that of a table whose gaps are
    spread evenly, which is exact where there are none.

    Attributes
    ----------
    axes, gains, spectrum : weight (k, t) along column t of `axes` has the posterior variance
        1 / (spectrum_k + 1 / gains_t).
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

    def frozen(self) -> "Process":
        order = np.lexsort(self.centres.T)  # The training rows' order would tell whose they are.
        return replace(self, centres=self.centres[order], projection=self.projection[order])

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

    def given(self, f: Floats, spread: Floats, known: Floats, wanted: slice) -> Estimate:
        """The wanted tasks of new rows, given their known cells."""
        shifts, variances = condition(self.covariances(spread), known - f, wanted)
        return Estimate(f[:, wanted] + shifts, variances)

    def with_noise(self, fitted: Floats, known: Floats) -> Floats:
        """Training rows' cells. Their labels have moved f already, and what is left is noise."""
        return fitted + KnownCells(~np.isnan(known)).solve(self.psi, known - fitted) @ self.psi


def fit_process(
    table: TrainingTable, shown: list[Mask], rng: np.random.Generator, progress: Progress
) -> tuple[Process, Floats, Estimate, Estimate]:
    """The process, its rows' f, and its held-out predictions: alone, and given the shown cells.

    Without `shown` the tasks are unrelated. The kernel, Ω and Ψ have enough entries to flatter
    the rows that chose them, so in a small table each share of the folds has a fit of its own.
    """
    everything, folds = np.arange(len(table.X)), table.folds
    n_shares = min(len(folds), 5 if len(table.X) <= _FEW_ROWS else 3) * table.is_small
    shares = np.array_split(np.arange(len(folds)), n_shares) if n_shares else []
    step = partial(part_of, progress, "", n_parts=len(shares) + 2)
    final, system = _fit(table, everything, bool(shown), rng, step(0))
    fitted = system.Z @ final.weights
    alone, given = (Estimate(fitted.copy(), np.ones_like(table.Y)) for _ in range(2))
    process = final
    for number, share in enumerate(shares or [np.arange(len(folds))], 1):
        if shares:
            rest = reduce(np.intersect1d, (folds[fold][0] for fold in share))
            process, system = _fit(table, rest, bool(shown), rng, step(number), weighs=False)
        for position, (train, held_out) in enumerate(folds[fold] for fold in share):
            step(number)("", 1 if shares else position / len(share))
            alone.means[held_out] = (system.Z @ system.solve(train))[held_out]
            if table.splitter and len(table.X) <= _MOST_ROWS_FOR_OWN_SPREADS:
                # Without its subject or its period, a row is far less sure than without itself.
                spectrum, turn = np.linalg.eigh(system.Z[train].T @ system.Z[train])
                own = replace(
                    process, projection=process.projection @ turn, spectrum=spectrum.clip(0)
                )
                _try_out(own, table, held_out, shown, alone, given, is_seen=False)
            else:
                _try_out(process, table, held_out, shown, alone, given, is_seen=True)
    return final, fitted, alone, given


def _fit(
    table: TrainingTable,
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
    spectrum, U = nonzero_spectrum(kernel(centres, centres))
    projection = U / np.sqrt(spectrum)
    if len(centres) == len(X):
        Z = U * np.sqrt(spectrum)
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
    return Process(kernel, omega, psi, centres, projection, weights, axes, gains, spectrum), system


def _try_out(
    process: Process,
    table: TrainingTable,
    held_out: Indices,
    shown: list[Mask],
    alone: Estimate,
    given: Estimate,
    *,
    is_seen: bool,
) -> None:
    """Fill in these rows' tried cells, from their held-out f in `alone`."""
    held_out = held_out[table.tried[held_out].any(axis=1)]
    for chunk in row_chunks(len(held_out), max(process.psi.size, MOST_CENTRES)):
        rows = held_out[chunk]
        f, spread = alone.means[rows], process.prior(table.X[rows], np.full(len(rows), is_seen))[1]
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
