"""The joint Gaussian process of some tasks: cov(y_is, y_jt) = Ω_st k(x_i, x_j) + Ψ_st [i = j]."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, eigh
from scipy.optimize import minimize

from mtlcore.base.arrays import (
    Floats,
    Indices,
    Mask,
    inverse_from,
    rejecting_singular,
    row_chunks,
    sample_rows,
)
from mtlcore.base.kernels import matern_and_slope, matern_kernel
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.solving import Progress, part_of
from mtlcore.fetr.solvers import conjugate_gradients
from mtlcore.models.joint.conditioning import KnownCells, Precisions, condition, residual_covariance
from mtlcore.models.joint.rows import Table
from mtlcore.validation.intervals import Estimate

_STEPS = 15
_MOST_TASKS = 24
_LABELS = (150, 450)
# Among more features than this, distances say little, so the Matérn term keeps some.
_MOST_FEATURES, _KEPT_FEATURES = 1000, 100
# The normal priors of the logs: mean and standard deviation.
_OWN_SCALE, _LINEAR, _AMPLITUDE, _NOISE = (0.0, 1.0), (-1.0, 3.0), (0.0, 1.5), (-1.5, 2.0)


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(x, x′) = Matérn(‖(x − x′) / scales‖) + linear · xᵀx′ / d + 1, for z-scored features.

    The Matérn term sees only `columns`.
    """

    columns: Indices
    scales: Floats
    linear: float

    def __call__(self, A: Floats, B: Floats) -> Floats:
        K = matern_kernel(self.stretch(A), self.stretch(B))
        return K + self.linear / A.shape[1] * (A @ B.T) + 1

    def most_relevant(self, most: int) -> Indices:
        """The features with the shortest length scales."""
        return np.sort(self.columns[np.argsort(self.scales, kind="stable")[:most]])

    def stretch(self, X: Floats) -> Floats:
        return X[:, self.columns] / self.scales

    def diagonal(self, X: Floats) -> Floats:
        return 2 + self.linear / X.shape[1] * np.einsum("ij,ij->i", X, X)


def fit_kernel(X: Floats, Y: Floats, progress: Progress) -> tuple[Kernel, Floats, Floats]:
    """The kernel that suits the tasks best one by one, and each task's amplitude and noise."""
    n_tasks, columns = Y.shape[1], _screened(X, Y)
    tasks = sample_rows(n_tasks, _MOST_TASKS)
    most = int(np.clip(_LABELS[1] / np.cbrt(len(tasks)), *_LABELS))
    samples = []
    for task in tasks:
        rows = np.flatnonzero(~np.isnan(Y[:, task]))
        rows = rows[sample_rows(len(rows), most, task)]
        samples.append(_Sample(X[rows], Y[rows, task]))
    n_own = len(columns)
    priors = [(np.log(2 * np.sqrt(n_own)), 1.0), _LINEAR, *[_OWN_SCALE] * n_own]
    means, spreads = np.array(priors + [_AMPLITUDE, _NOISE] * len(tasks)).T
    steps = iter(range(_STEPS + 1))

    def unpack(logs: Floats) -> tuple[Kernel, Floats]:
        scales = np.exp(logs[0] + logs[2 : 2 + n_own])
        return Kernel(columns, scales, float(np.exp(logs[1]))), np.exp(logs[2 + n_own :]).reshape(
            -1, 2
        )

    @rejecting_singular
    def evaluate(logs: Floats) -> tuple[float, Floats]:
        kernel, sizes = unpack(logs)
        value, gradient = np.sum(((logs - means) / spreads) ** 2) / 2, (logs - means) / spreads**2
        for number, sample in enumerate(samples):
            own, by_scale, by_rest = sample.evidence(kernel, *sizes[number])
            value += own
            gradient[0] += by_scale.sum()
            gradient[2 : 2 + n_own] += by_scale
            gradient[[1, 2 + n_own + 2 * number, 3 + n_own + 2 * number]] += by_rest
        return value, gradient

    best = minimize(
        evaluate, means, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS},
        bounds=np.column_stack([means - 6 * spreads, means + 6 * spreads]),
        callback=lambda _: progress("", next(steps) / _STEPS),
    )  # fmt: skip
    kernel, fitted = unpack(best.x)
    sizes = np.tile(np.median(fitted, axis=0), (n_tasks, 1))
    sizes[tasks] = fitted
    return kernel, sizes[:, 0], sizes[:, 1]


def _screened(X: Floats, Y: Floats) -> Indices:
    """All features or, among very many, those most correlated with the tasks."""
    if X.shape[1] <= _MOST_FEATURES:
        return np.arange(X.shape[1])
    evidence = (X.T @ np.nan_to_num(Y)) ** 2 / np.maximum(np.sum(~np.isnan(Y), axis=0), 1)
    return np.sort(np.argsort(-np.sum(evidence**2, axis=1), kind="stable")[:_KEPT_FEATURES])


class _Sample:
    """Some labels of one task."""

    def __init__(self, X: Floats, y: Floats) -> None:
        self.X, self.y = X, y
        self.products = X @ X.T / X.shape[1]

    def evidence(
        self, kernel: Kernel, amplitude: float, noise: float
    ) -> tuple[float, Floats, Floats]:
        """−log p(y), and its slopes in the logs: of the scales; of linear, amplitude and noise."""
        if len(self.y) == 0:
            return 0.0, np.zeros_like(kernel.scales), np.zeros(3)
        U = kernel.stretch(self.X)
        K, slopes = matern_and_slope(U, U)
        K += kernel.linear * self.products + 1
        factor = cholesky(amplitude * K + noise * np.eye(len(K)), lower=True, check_finite=False)
        inverse = inverse_from(factor)
        weights = inverse @ self.y
        G = (inverse - np.outer(weights, weights)) / 2
        M = amplitude * G * slopes
        by_scale = 2 * (M.sum(axis=1) @ U**2 - np.einsum("ij,ij->j", U, M @ U))
        by_linear = amplitude * kernel.linear * np.vdot(G, self.products)
        by_rest = np.array([by_linear, amplitude * np.vdot(G, K), noise * np.trace(G)])
        return self.y @ weights / 2 + np.log(np.diag(factor)).sum(), by_scale, by_rest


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
_FEW_ROWS = 300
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
    table: Table, shown: list[Mask], rng: np.random.Generator, progress: Progress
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
            _try_out(process, table, held_out, shown, alone, given)
    return final, fitted, alone, given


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
    return Process(kernel, omega, psi, centres, projection, weights, axes, gains, spectrum), system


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
