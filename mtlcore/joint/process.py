"""The joint Gaussian process of some tasks: cov(y_is, y_jt) = Ω_st k(x_i, x_j) + Ψ_st [i = j]."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtlcore.base.chunks import row_chunks
from mtlcore.base.solving import Progress, part_of
from mtlcore.data.arrays import Floats, Indices, Mask
from mtlcore.fetr.conjugate_gradients import conjugate_gradients
from mtlcore.joint.conditioning import KnownCells, Precisions, condition
from mtlcore.joint.covariances import fit_covariances
from mtlcore.joint.kernel import Kernel, fit_kernel
from mtlcore.joint.rows import Table

MOST_CENTRES = 1000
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
    fitted, held_out : (rows, tasks) each training row's f, with its own labels and without.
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
    held_out: Floats

    @classmethod
    def fit(
        cls, table: Table, shared: bool, rng: np.random.Generator, progress: Progress
    ) -> "Process":
        X, Y, rows = table.X, table.Y, table.sample(MOST_CENTRES, rng)
        kernel, amplitudes, noises = fit_kernel(X, Y, part_of(progress, "", 0, 4))
        K, omega, psi = kernel(X[rows], X[rows]), np.diag(amplitudes), np.diag(noises)
        spectrum, U = np.linalg.eigh(K)
        if shared:
            step = part_of(progress, "", 1, 4)
            omega, psi = fit_covariances(K, spectrum, U, Y[rows], amplitudes, noises, rng, step)
        kept = spectrum > 1e-13 * spectrum[-1]
        projection = U[:, kept] / np.sqrt(spectrum[kept])
        if len(rows) == len(X):
            Z, spectrum = U[:, kept] * np.sqrt(spectrum[kept]), spectrum[kept]
        else:
            step = part_of(progress, "", 2, 4)
            Z, projection, spectrum = _orthogonal_basis(kernel, X, X[rows], projection, step)

        precisions = Precisions(KnownCells(~np.isnan(Y)), psi)
        # Along these axes the mean P is the identity, and Ω is diagonal.
        mean_precision = precisions.total() / len(X) + 1e-9 * np.eye(len(psi))
        root = np.linalg.cholesky(omega)
        gains, turn = np.linalg.eigh(root.T @ mean_precision @ root)
        gains, mixing = np.maximum(gains, 1e-12), root @ turn
        system = _System(Z, spectrum, precisions, np.nan_to_num(Y), mixing, gains)
        weights = system.solve(np.arange(len(X)), is_final=True)
        fitted = Z @ weights
        held_out = fitted.copy()
        for number, (train, rows_out) in enumerate(table.folds):
            progress("", (3 + number / len(table.folds)) / 4)
            held_out[rows_out] = (Z @ system.solve(train))[rows_out]
        return cls(
            kernel, omega, psi, X[rows], projection, weights, mixing / np.sqrt(gains), gains,
            spectrum, fitted, held_out,
        )  # fmt: skip

    def prior(self, X: Floats, seen: Indices) -> tuple[Floats, Floats]:
        """Each row's f, and its variance along the axes, without the row's own labels.

        `seen` has the position of a training row, and −1 for a new one.
        """
        Z, is_seen = self.kernel(X, self.centres) @ self.projection, seen >= 0
        f = np.where(is_seen[:, None], self.held_out[seen], Z @ self.weights)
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

    def given(self, f: Floats, spread: Floats, known: Floats, seen: Indices) -> Estimate:
        """The same, given the rows' known cells."""
        shifts, variances = condition(self.covariances(spread), known - f)
        means, is_seen = f + shifts, seen >= 0
        # A training row's labels have moved f already, and what is left of them is noise.
        fitted, own = self.fitted[seen[is_seen]], known[is_seen]
        noise = KnownCells(~np.isnan(own)).solve(self.psi, own - fitted) @ self.psi
        means[is_seen] = fitted + noise
        return Estimate(means, variances)

    def try_out(self, table: Table, shown: list[Mask]) -> tuple[Estimate, Estimate]:
        """The tried labels, predicted alone and given the cells that are shown for their task."""
        alone, given = (Estimate(*np.full((2, *table.Y.shape), np.nan)) for _ in range(2))
        tried_rows, n_tasks = np.flatnonzero(table.tried.any(axis=1)), len(self.psi)
        for chunk in row_chunks(len(tried_rows), max(n_tasks**2, len(self.centres))):
            rows = tried_rows[chunk]
            f, spread = self.prior(table.X[rows], rows)
            alone.means[rows], alone.variances[rows] = self.alone(f, spread)
            if not shown:
                continue
            covariances, residuals = self.covariances(spread), table.Y[rows] - f
            for task, own in enumerate(table.tried[rows].T):
                visible = np.where(shown[task][rows[own]], residuals[own], np.nan)
                shifts, variances = condition(covariances[own], visible, slice(task, task + 1))
                given.means[rows[own], task] = f[own, task] + shifts[:, 0]
                given.variances[rows[own], task] = variances[:, 0]
        return alone, given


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
        is_exact = is_final and Z.size * len(self.gains) <= _WORK_FOR_EXACT
        V = conjugate_gradients(
            lambda V: gather(Z @ (V @ self.mixing.T)) + V,
            gather(self.Y),
            np.zeros_like(diagonal),
            max_steps=2000 if is_exact else 300,
            reduction=1e-10 if is_exact else 1e-4 if is_final else 1e-3,
            precondition=lambda residual: residual / diagonal,
        )
        return V @ self.mixing.T
